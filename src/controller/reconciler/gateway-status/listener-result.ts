import type { RouteKind } from '../../../table/route.ts';
import type { Problem } from '../../resources/problem.ts';
import type { Binding } from '../exposure/placement.ts';
import type { PlannedListener } from '../gateways/plans.ts';
import { portKey } from '../listeners/conflicts.ts';
import { isServable } from '../listeners/listener.ts';
import {
  conditionFor,
  type DraftCondition,
  ignoredOptions,
  resolvedRefs,
  warningCondition,
  withReason,
} from '../status/conditions.ts';
import { type GatewayFields, type TableEntry, tableEntry } from './table-entry.ts';

/** A listener's table entry and status, except for the number of its routes. */
export interface ListenerResult {
  key: string;
  name: string;
  kinds: RouteKind[];
  state: 'programmed' | 'pending' | 'invalid';
  accepted: boolean;
  resolved: boolean;
  conditions: DraftCondition[];
  /** Its key and value in the table, if it has a socket. */
  entry?: TableEntry;
}

/** What a listener takes from its Gateway. */
export interface GatewayContext extends GatewayFields {
  bindings: Record<string, Binding>;
}

const NO_CONFLICTS: DraftCondition = {
  type: 'Conflicted',
  status: 'False',
  reason: 'NoConflicts',
  text: 'The listener is distinct',
};

const OVERLAP = warningCondition('OverlappingTLSConfig', {
  reason: 'OverlappingHostnames',
  cause:
    'Its hostname overlaps that of another listener on the port, so a client that reuses a connection may be told to open another (421); use separate ports to avoid it',
});

export function listenerResult(listener: PlannedListener, context: GatewayContext): ListenerResult {
  const { key, name, kinds, protocol, port, conflict, unresolved } = listener;
  const binding = protocol && listener.needsSocket ? context.bindings[portKey(protocol.transport, port)] : undefined;
  const entry = binding?.bindPort ? tableEntry(listener, binding.bindPort, context) : undefined;
  const portProblem = portProblemOf(binding);
  const rejections = portProblem ? [...listener.rejections, portProblem] : listener.rejections;
  const blocking = conflict ?? portProblem;
  const invalid = blocking ? [blocking] : invalidProblems(listener);
  const pending = binding?.state === 'bound' ? [] : [pendingProblem(binding)];
  return {
    key,
    name,
    kinds,
    state: invalid.length > 0 ? 'invalid' : pending.length > 0 ? 'pending' : 'programmed',
    accepted: rejections.length === 0,
    resolved: unresolved.length === 0,
    conditions: [
      conditionFor('Accepted', rejections, 'The listener is accepted'),
      conditionFor('Programmed', invalid.length > 0 ? invalid : pending, 'The listener is in the route table'),
      resolvedRefs(unresolved),
      conflict ? warningCondition('Conflicted', conflict) : NO_CONFLICTS,
      ...(listener.overlapping ? [OVERLAP] : []),
      ...ignoredOptions(listener.ignoredOptions),
    ],
    entry,
  };
}

function portProblemOf(binding: Binding | undefined): Problem | undefined {
  return binding?.state === 'unavailable'
    ? { reason: 'PortUnavailable', field: ['port'], cause: binding.cause }
    : undefined;
}

function invalidProblems(listener: PlannedListener): Problem[] {
  if (isServable(listener)) return [];
  const problems = listener.rejections.length > 0 ? listener.rejections : listener.unresolved;
  return problems.length > 0
    ? withReason('Invalid', problems)
    : [{ reason: 'Invalid', cause: 'The listener is not valid' }];
}

function pendingProblem(binding: Exclude<Binding, { state: 'bound' }> | undefined): Problem {
  const cause = binding?.cause ?? "The Gateway is not being served; fix what the Gateway's conditions name";
  return { reason: 'Pending', cause };
}
