import type { Collection } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import type { Leadership } from '../../kube/leader.ts';
import { objectKey } from '../../resources/object.ts';
import {
  type Condition,
  DEGRADED,
  type DesiredStatus,
  isHealthyCondition,
  isRouteFault,
} from '../../resources/status.ts';
import type { StatusEvents } from './events.ts';
import type { EventContent } from './listener-events.ts';

export interface IngressEventOptions {
  events: Pick<StatusEvents, 'record'>;
  graph: Graph;
  leadership: Leadership;
  statuses: Collection<DesiredStatus>;
}

/**
 * Records an Event for each new problem of an Ingress, or of the ConfigMap for all of them. Neither has conditions to say
 * what was reported before, so an Event is identified by its content: a new leader sends them all, and the API server
 * refuses those that it has.
 */
export function recordIngressEvents({ events, graph, leadership, statuses }: IngressEventOptions): void {
  const unhealthy = new Map<string, DesiredStatus>();

  function record(status: DesiredStatus, content: EventContent, isNew: boolean): void {
    const subject = { kind: status.kind, key: objectKey(status), uid: status.uid, version: 'v1' };
    events.record(subject, content, `${content.reason} ${content.message}`, isNew);
  }

  const changes = statuses.feed();
  graph.onSettled(() => {
    for (const [id, status] of changes()) {
      const last = unhealthy.get(id);
      const [before, after] = [last?.uid === status?.uid ? problemsOf(last) : [], problemsOf(status)];
      if (status && after.length > 0) unhealthy.set(id, status);
      else unhealthy.delete(id);
      if (!status || !leadership.held()) continue;
      for (const problem of after) {
        const known = before.some(({ reason, message }) => reason === problem.reason && message === problem.message);
        if (!known) record(status, warning(problem), true);
      }
      if (before.some(isRouteFault) && !after.some(isRouteFault)) record(status, recovered(status), true);
    }
  });
  leadership.onAcquired(() => {
    for (const status of unhealthy.values()) {
      for (const problem of problemsOf(status)) record(status, warning(problem), false);
    }
  });
}

/** `Degraded` comes and goes with Pods, and one listener gives it to thousands of Ingresses, so it makes no Event. */
function problemsOf(status: DesiredStatus | undefined): Condition[] {
  const conditions = status?.owned.shape === 'ingress' ? status.owned.conditions : [];
  return conditions.filter((it) => !isHealthyCondition(it) && it.type !== DEGRADED);
}

function warning({ reason, message }: Condition): EventContent {
  return { type: 'Warning', reason, message };
}

function recovered({ kind }: DesiredStatus): EventContent {
  const message = `The ${kind} is accepted, and all of its references are resolved.`;
  return { type: 'Normal', reason: 'Recovered', message };
}
