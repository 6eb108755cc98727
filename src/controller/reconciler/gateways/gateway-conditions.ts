import type { Assignment } from '../exposure/addresses.ts';
import type { ListenerOutcome } from '../listeners/listener-outcome.ts';
import { fails, holds, resolvedRefs, summarize, unless, type Verdict } from '../status/conditions.ts';
import { joinCapped } from '../status/messages.ts';
import type { Problem } from '../status/problem.ts';
import { allowsUnverifiedClients } from './gateway-tls.ts';
import type { Plan } from './plans.ts';

type Listeners = readonly ListenerOutcome[];

const INSECURE = holds(
  'InsecureFrontendValidationMode',
  'tls.frontend: clients are served without a valid certificate; set mode to AllowValidOnly to refuse them',
  'ConfigurationChanged',
);

/** A ListenerSet can keep a Gateway in service, but its faults never show on the Gateway. */
export function gatewayVerdicts(plan: Plan, assignment: Assignment, own: Listeners, all: Listeners): Verdict[] {
  const { rejection } = plan.gateway;
  const usable = all.some(({ accepted }) => accepted);
  const unresolved = own.filter(({ resolved }) => !resolved);
  const refProblems = [
    plan.tls.backendProblem,
    unresolved.length > 0 ? about(unresolved, 'ListenersNotResolved', 'have unresolved references') : undefined,
  ];
  return [
    rejection ? fails('Accepted', rejection) : acceptance(own, usable, 'The Gateway is accepted'),
    unless('Programmed', gatewayObstacle(plan, assignment, own, all), 'The Gateway is being served'),
    resolvedRefs(refProblems.filter((problem) => problem !== undefined)),
    addressesAssigned(assignment),
    ...(allowsUnverifiedClients(plan.tls) ? [INSECURE] : []),
  ];
}

export function listenerSetVerdicts(plan: Plan, assignment: Assignment, listeners: Listeners): Verdict[] {
  if (plan.gateway.rejection) {
    return refusal({ reason: 'ParentNotAccepted', message: 'The Gateway is not accepted; mend what its status names' });
  }
  if (listeners.every(isInvalid)) return refusal(notValid(listeners));
  const unplaced = {
    reason: 'ParentNotProgrammed',
    message: 'The Gateway has no address; mend what its status names',
  };
  return [
    acceptance(listeners, true, 'The ListenerSet is accepted'),
    unless('Programmed', assignment.addresses.length > 0 ? waiting(listeners) : unplaced, 'Its listeners are served'),
  ];
}

/** The conditions of a ListenerSet that takes no part in its Gateway. */
export function refusal(problem: Problem): Verdict[] {
  return [fails('Accepted', problem), fails('Programmed', problem)];
}

function acceptance(listeners: Listeners, usable: boolean, message: string): Verdict {
  if (!listeners.some(isInvalid)) return holds('Accepted', message);
  return { ...fails('Accepted', notValid(listeners)), status: usable ? 'True' : 'False' };
}

function gatewayObstacle(plan: Plan, assignment: Assignment, own: Listeners, all: Listeners): Problem | undefined {
  const invalid = plan.gateway.rejection ?? (all.every(isInvalid) ? notValid(own) : undefined);
  if (invalid) return { reason: 'Invalid', message: invalid.message };
  const { addresses, unmet } = assignment;
  const unusable = unmet.filter(({ reason }) => reason === 'AddressNotUsable');
  return summarize(unusable) ?? (addresses.length === 0 ? summarize(unmet) : waiting(own));
}

function addressesAssigned({ addresses, unmet }: Assignment): Verdict {
  const problem = summarize(unmet);
  const reason = addresses.length > 0 ? 'PartiallyAssigned' : 'NotAssigned';
  return unless('AddressesAssigned', problem && { ...problem, reason }, 'All addresses are assigned');
}

function isInvalid({ state }: ListenerOutcome): boolean {
  return state === 'invalid';
}

function notValid(listeners: Listeners): Problem {
  return about(listeners.filter(isInvalid), 'ListenersNotValid', 'are not valid');
}

function waiting(listeners: Listeners): Problem | undefined {
  const pending = listeners.filter(({ state }) => state === 'pending');
  return pending.length > 0 ? about(pending, 'Pending', 'have no port yet') : undefined;
}

function about(listeners: Listeners, reason: string, predicate: string): Problem {
  const names = listeners.map(({ name }) => name);
  return { reason, message: `These listeners ${predicate}: ${joinCapped(names, ', ')}; see their conditions` };
}
