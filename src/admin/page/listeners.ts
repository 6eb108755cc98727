// What a route takes from its listeners: their hostnames, ports and faults.
import { describeProblem } from '../../controller/resources/problem.ts';
import { ownerStatusKey } from '../../controller/resources/status.ts';
import { coveringPattern } from '../../inspect/model/gateway-ports.ts';
import type { Model } from '../../inspect/model/model.ts';
import { problemsOf } from '../../inspect/model/problems.ts';
import { isListenerOf, listenerLabel, parseListenerKey } from '../../table/keys.ts';
import type { Attachment, Route } from '../../table/route.ts';
import type { Issue } from './data.ts';

interface ListenerFacts {
  hostname: string;
  port: number | undefined;
  /** Set if it serves none of its routes. A warning is only its Gateway's problem. */
  fault: Issue | undefined;
}

/** Reads each listener once, from its owner, since the table lacks some that are broken. */
export class Listeners {
  readonly #facts = new Map<string, ListenerFacts>();

  constructor(private readonly model: Model) {}

  /** The hostnames that a route serves on a Gateway: exact, `*.suffix`, or empty for any. */
  hostnames(route: Route, gateway: string): string[] {
    return [...new Set(attachmentsOn(route, gateway).flatMap((attachment) => this.#hostnamesAt(route, attachment)))];
  }

  ports(route: Route, gateway: string): number[] {
    return attachmentsOn(route, gateway).flatMap(({ listener }) => this.#factsOf(listener).port ?? []);
  }

  /** One for each broken listener of the Gateway that would otherwise send the route traffic. */
  issues(route: Route, gateway: string): Issue[] {
    return attachmentsOn(route, gateway).flatMap((attachment) => {
      const { fault } = this.#factsOf(attachment.listener);
      return fault && this.#hostnamesAt(route, attachment).length > 0 ? fault : [];
    });
  }

  #hostnamesAt({ rules }: Route, { listener, hostnames }: Attachment): string[] {
    const { hostname } = this.#factsOf(listener);
    const ofMatches = rules.flatMap(({ matches }) => matches.flatMap((match) => match.hostnames ?? []));
    const own = [ofMatches, hostnames].find((list) => list.length > 0) ?? [''];
    return own.flatMap((it) => (covers(hostname, it) ? it : covers(it, hostname) ? hostname : []));
  }

  #factsOf(key: string): ListenerFacts {
    const facts = this.#facts.get(key) ?? readListener(this.model, key);
    this.#facts.set(key, facts);
    return facts;
  }
}

export function covers(pattern: string, hostname: string): boolean {
  return coveringPattern([pattern], hostname) !== undefined;
}

function attachmentsOn({ attachments }: Route, gateway: string): Attachment[] {
  return attachments.filter(({ listener }) => isListenerOf(listener, gateway));
}

function readListener({ store, statuses, table }: Model, key: string): ListenerFacts {
  const id = parseListenerKey(key);
  const owner = id.listenerSet ? store.ListenerSet.peek(id.listenerSet) : store.Gateway.peek(id.gateway);
  const spec = owner?.spec.listeners.find(({ name }) => name === id.name);
  const { hostname = '', port } = spec ?? {};

  const status = statuses.peek(ownerStatusKey(id));
  const reported = status?.owned.shape === 'listeners' ? status.owned.listeners : [];
  const conditions = reported.find(({ name }) => name === id.name)?.conditions ?? [];
  const served = table.listeners.peek(key);
  const answers500 = served?.filters?.some(({ type }) => type === 'invalid');
  const broken =
    !served ||
    // Running proxies may still have a last good key pair.
    (served.tls?.mode === 'refuse' && !served.tls.withLastGood) ||
    answers500 ||
    conditions.some(({ type, status }) => type === 'Accepted' && status === 'False');
  if (!broken) return { hostname, port, fault: undefined };

  const problems = problemsOf(status);
  const problem = problems.find(({ listener }) => listener === id.name) ?? problems.find(({ listener }) => !listener);
  const cause = problem ? describeProblem(problem) : "see its Gateway's conditions";
  const message = `listener ${listenerLabel(key)} is broken: ${cause}`;
  const reason = problem?.condition.reason ?? 'Invalid';
  return { hostname, port, fault: { reason: answers500 ? `500 ${reason}` : reason, message } };
}
