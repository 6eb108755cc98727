import { createHash, randomUUID } from 'node:crypto';
import type { Logger } from '../../../base/telemetry/logger.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode, messageOf } from '../../kube/errors.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import { KINDS } from '../../resources/kinds.ts';
import { splitKey } from '../../resources/object.ts';
import { type Condition, isRouteFault } from '../../resources/status.ts';
import { type EventContent, listenerEventOf } from './listener-events.ts';
import type { StatusWrite } from './writer.ts';

const EVENTS = { group: '', version: 'v1', plural: 'events' };
const CONCURRENCY = 2;
const MAX_PENDING = 5000;
const MAX_TRIES = 4;
const MAX_MESSAGE = 1024;
const MAX_NAME_STEM = 200;

type Subject = Pick<StatusWrite, 'kind' | 'key' | 'uid' | 'version'>;

/**
 * Records one Event when a route or a listener becomes invalid, and one when it recovers, each after a stored status
 * change. Only the leader writes status, and a new leader finds nothing to write, so no Event is repeated.
 */
export class StatusEvents {
  readonly #pending = new Map<string, { namespace: string | undefined; body: object; spareName: string | undefined }>();
  readonly #queue: WorkQueue;

  constructor(
    client: KubeClient,
    private readonly identity: string,
    private readonly controllerName: string,
    log: Logger,
  ) {
    let lastCause: string | undefined;
    this.#queue = new WorkQueue({
      concurrency: CONCURRENCY,
      work: async (name) => {
        const event = this.#pending.get(name);
        if (!event) return;
        const { namespace, body, spareName } = event;
        const create = (name: string): Promise<unknown> =>
          client.call('create', { ...EVENTS, namespace }, { body: { metadata: { name }, ...body } });
        await create(name)
          .catch((error) => (spareName && hasCode(error, 409) ? create(spareName) : Promise.reject(error)))
          .catch((error) => {
            // An earlier try was stored after all, or the namespace has gone.
            if (!hasCode(error, 404, 409)) throw error;
          });
        this.#pending.delete(name);
      },
      failed: (name, error, failures) => {
        if (failures < MAX_TRIES && !hasCode(error, 403, 422)) return;
        this.#pending.delete(name);
        const cause = messageOf(error);
        log[cause === lastCause ? 'debug' : 'warn']({ event: name, cause }, 'cannot record an Event');
        lastCause = cause;
      },
    });
  }

  onWrite({ resourceVersion, result, before, after, ...subject }: StatusWrite): void {
    if (result !== 'stored') return;
    const content = routeEventOf(before, after, this.controllerName) ?? listenerEventOf(before, after);
    if (content) this.record(subject, content, resourceVersion);
  }

  /**
   * `occasion` decides the Event's name, so neither a retry nor another replica can create a second one for it. With
   * `mayRecur`, an Event that has the name is taken for an earlier occurrence, and this one gets another name.
   */
  record({ kind, key, uid, version }: Subject, content: EventContent, occasion: string, mayRecur = false): void {
    if (this.#pending.size >= MAX_PENDING) return;
    const { namespace, name } = splitKey(key);
    const eventName = nameOf(name, `${uid} ${occasion}`);
    const now = new Date().toISOString();
    const body = {
      involvedObject: {
        apiVersion: [KINDS[kind].group, version].filter(Boolean).join('/'),
        kind,
        namespace,
        name,
        uid,
      },
      ...content,
      message: content.message.slice(0, MAX_MESSAGE),
      source: { component: 'headgate' },
      reportingComponent: this.controllerName,
      reportingInstance: this.identity,
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.#pending.set(eventName, { namespace, body, spareName: mayRecur ? nameOf(name, randomUUID()) : undefined });
    this.#queue.add(eventName);
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }
}

function nameOf(objectName: string, identity: string): string {
  const suffix = createHash('sha256').update(identity).digest('hex').slice(0, 16);
  return `${objectName.slice(0, MAX_NAME_STEM).replace(/[.-]+$/, '')}.${suffix}`;
}

function routeEventOf(before: unknown, after: unknown, controllerName: string): EventContent | undefined {
  const wasBad = ourConditions(before, controllerName).some(isRouteFault);
  const conditions = ourConditions(after, controllerName);
  const fault = conditions.find(isRouteFault);
  if (fault) return wasBad ? undefined : { type: 'Warning', reason: fault.reason, message: fault.message };
  // A route that is no longer ours has not recovered.
  if (!wasBad || conditions.length === 0) return undefined;
  return {
    type: 'Normal',
    reason: 'Recovered',
    message: 'The route is accepted, and all of its references are resolved.',
  };
}

function ourConditions(status: unknown, controllerName: string): Condition[] {
  const { parents } = (status ?? {}) as { parents?: { controllerName?: string; conditions?: Condition[] }[] };
  return (parents ?? []).flatMap((parent) => (parent.controllerName === controllerName && parent.conditions) || []);
}
