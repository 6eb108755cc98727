import { joinCapped, type Problem } from '../../resources/problem.ts';
import type { Assignment } from '../exposure/addresses.ts';
import type { Placement } from '../exposure/placement.ts';
import { allowsUnverifiedClients } from '../gateways/gateway-tls.ts';
import type { Plan } from '../gateways/plans.ts';
import {
  conditionFor,
  type DraftCondition,
  falseCondition,
  resolvedRefs,
  trueCondition,
  warningCondition,
  withReason,
} from '../status/conditions.ts';
import type { ListenerResult } from './listener-result.ts';

type Listeners = readonly ListenerResult[];

const INSECURE = warningCondition('InsecureFrontendValidationMode', {
  reason: 'ConfigurationChanged',
  field: ['tls', 'frontend'],
  cause: 'clients are served without a valid certificate; set mode to AllowValidOnly to refuse them',
});

/** `all` includes the listeners of ListenerSets. They can keep a Gateway in service, but their problems never show on it. */
export function gatewayConditions(plan: Plan, placement: Placement, own: Listeners, all: Listeners): DraftCondition[] {
  const { parametersProblem } = plan.gateway;
  const rejections = [...(parametersProblem ? [parametersProblem] : []), ...plan.gateway.rejections];
  const { backendProblem } = plan.tls;
  const usable = all.some(({ accepted }) => accepted);
  const unresolved = own.filter(({ resolved }) => !resolved);
  const accepted = 'The Gateway is accepted';
  return [
    rejections.length > 0 ? conditionFor('Accepted', rejections, accepted) : acceptedCondition(own, usable, accepted),
    conditionFor('Programmed', programmingProblems(plan, placement, own, all), 'The Gateway is being served'),
    resolvedRefs([
      ...(backendProblem ? [backendProblem] : []),
      ...(unresolved.length > 0 ? [summaryOf(unresolved, 'ListenersNotResolved', 'have unresolved references')] : []),
    ]),
    addressesAssigned(placement.assignment),
    ...(allowsUnverifiedClients(plan.tls) ? [INSECURE] : []),
  ];
}

export function listenerSetConditions(plan: Plan, assignment: Assignment, listeners: Listeners): DraftCondition[] {
  if (plan.gateway.rejections.length > 0) {
    return rejectedListenerSet({
      reason: 'ParentNotAccepted',
      cause: 'The Gateway is not accepted; fix what its status names',
    });
  }
  if (listeners.every(isInvalid)) return rejectedListenerSet(listenersNotValid(listeners));
  const noAddress = { reason: 'ParentNotProgrammed', cause: 'The Gateway has no address; fix what its status names' };
  const problems = assignment.addresses.length > 0 ? listenersPending(listeners) : [noAddress];
  return [
    acceptedCondition(listeners, true, 'The ListenerSet is accepted'),
    conditionFor('Programmed', problems, 'Its listeners are served'),
  ];
}

/** The conditions of a ListenerSet that is not merged into its Gateway. */
export function rejectedListenerSet(problem: Problem): DraftCondition[] {
  return [falseCondition('Accepted', problem), falseCondition('Programmed', problem)];
}

function acceptedCondition(listeners: Listeners, usable: boolean, text: string): DraftCondition {
  if (!listeners.some(isInvalid)) return trueCondition('Accepted', text);
  return { ...falseCondition('Accepted', listenersNotValid(listeners)), status: usable ? 'True' : 'False' };
}

function programmingProblems(plan: Plan, placement: Placement, own: Listeners, all: Listeners): Problem[] {
  const { addresses, unmet } = placement.assignment;
  if (plan.gateway.rejections.length > 0) return withReason('Invalid', plan.gateway.rejections);
  if (all.every(isInvalid)) return withReason('Invalid', [listenersNotValid(own)]);
  const unusable = unmet.filter(({ reason }) => reason === 'AddressNotUsable');
  const missing = unusable.length > 0 || addresses.length > 0 ? unusable : unmet;
  const problems = [...missing, ...(placement.problems ?? [])];
  return problems.length > 0 ? problems : listenersPending(own);
}

function addressesAssigned({ addresses, unmet }: Assignment): DraftCondition {
  const reason = addresses.length > 0 ? 'PartiallyAssigned' : 'NotAssigned';
  return conditionFor('AddressesAssigned', withReason(reason, unmet), 'All addresses are assigned');
}

function isInvalid({ state }: ListenerResult): boolean {
  return state === 'invalid';
}

function listenersNotValid(listeners: Listeners): Problem {
  return summaryOf(listeners.filter(isInvalid), 'ListenersNotValid', 'are not valid');
}

function listenersPending(listeners: Listeners): Problem[] {
  const pending = listeners.filter(({ state }) => state === 'pending');
  return pending.length > 0 ? [summaryOf(pending, 'Pending', 'have no port yet')] : [];
}

function summaryOf(listeners: Listeners, reason: string, predicate: string): Problem {
  const names = listeners.map(({ name }) => name);
  return {
    reason,
    cause: `These listeners ${predicate}: ${joinCapped(names, ', ')}; see their conditions`,
    summary: true,
  };
}
