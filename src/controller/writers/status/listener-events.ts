import type { Condition, ListenerStatus } from '../../resources/status.ts';

export interface EventContent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/**
 * The Event for a change in a Gateway's or ListenerSet's status. A listener on a last good key pair loses no traffic,
 * so nothing else would draw attention to it before that certificate expires.
 */
export function listenerEventOf(before: unknown, after: unknown): EventContent | undefined {
  const [known, current] = [unresolvedListeners(before), unresolvedListeners(after)];
  const added = [...current].filter(([name, { reason }]) => known.get(name)?.reason !== reason);
  const reason = added[0]?.[1].reason;
  if (reason !== undefined) {
    const message = added.map(([name, { message }]) => `Listener ${name}: ${message}`).join('. ');
    return { type: 'Warning', reason, message };
  }
  // An object that is no longer served has not recovered.
  if (known.size === 0 || current.size > 0 || listenersOf(after).length === 0) return undefined;
  return { type: 'Normal', reason: 'Recovered', message: 'The references of all listeners are resolved.' };
}

function unresolvedListeners(status: unknown): Map<string, Condition> {
  return new Map(
    listenersOf(status).flatMap(({ name, conditions = [] }) => {
      const fault = conditions.find((it) => it.type === 'ResolvedRefs' && it.status === 'False');
      return fault ? [[name, fault]] : [];
    }),
  );
}

function listenersOf(status: unknown): ListenerStatus[] {
  return (status as { listeners?: ListenerStatus[] } | undefined)?.listeners ?? [];
}
