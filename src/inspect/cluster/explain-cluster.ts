// Explains a request from the part of a cluster that the user may read, and from the status that Headgate wrote there.
import { isWithin } from '../../controller/resources/field-path.ts';
import type { Kind } from '../../controller/resources/kinds.ts';
import { splitKey } from '../../controller/resources/object.ts';
import { statusKey } from '../../controller/resources/status.ts';
import { coversHostname } from '../../table/candidate.ts';
import { routeKey } from '../../table/keys.ts';
import { type AskedRequest, type Question, QuestionError, readQuestion } from '../explain/question.ts';
import { type Cluster, type ClusterOptions, type FromCluster, readCluster } from '../load/from-cluster.ts';
import { gatewayOfUnread } from '../load/unread-parents.ts';
import { pathsOf } from '../model/ingress-paths.ts';
import { routeTitle } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import type { Answer, Explanation } from '../model/views.ts';
import { gatewayFaults, routeConditions } from './reported-conditions.ts';
import { type Corrected, copyOf, withReportedFaults } from './reported-faults.ts';
import { refusalBy } from './reported-problems.ts';
import { describeLag, describeLeftOut, describeUnread, parentTitle, TRUNCATED } from './route-notes.ts';
import { explainWithUnread, isServed } from './unread-listeners.ts';

interface Scope extends Corrected {
  cluster: Cluster;
  compiled: FromCluster;
  request: AskedRequest;
}

export function explainCluster(question: Question, options: ClusterOptions): Promise<Explanation> {
  return readCluster(options, async (cluster) => {
    const compiled = await cluster.compile();
    const request = readQuestion(question);
    const scope = { ...withReportedFaults(compiled.model, cluster), cluster, compiled, request };
    // The model does not serve them, and would blame their class.
    const store = options.ingress ? scope.model.store : withoutIngresses(scope.model);
    const gateway = question.gateway ?? addressedGateway(scope);
    if (gateway && !cluster.covers('Gateway')) requireKnown(scope.model, gateway);
    const explanation = explainWithUnread({ ...scope.model, store }, compiled.unreadParents, { ...question, gateway });
    const answers = explanation.answers.map((answer) => qualify(scope, answer));
    const isBlind = answers.length === 0 && mayMissListeners(cluster);
    const notes = [
      ...(isBlind ? ['no route that was read leads to a listener with this port and protocol'] : explanation.notes),
      ...answers.flatMap((answer) => statusNotes(scope, answer)),
      ...describeScope(cluster),
      ...describeUnread(
        cluster,
        compiled,
        answers.flatMap(({ hit }) => hit?.route ?? []),
      ),
      ...describeLeftOut(cluster),
    ];
    return { ...explanation, answers, notes: [...new Set(notes)] };
  });
}

/** `explain` would say that it does not exist. */
function requireKnown({ store }: Model, wanted: string): void {
  if ([...store.Gateway.entries()].some(([key, { metadata }]) => key === wanted || metadata.name === wanted)) return;
  throw new QuestionError(`no route that you may read names a Gateway ${wanted}`);
}

function mayMissListeners({ covers, objects }: Cluster): boolean {
  const takesSets = [...objects.Gateway.entries()].some(
    ([, { spec }]) => (spec.allowedListeners?.namespaces?.from ?? 'None') !== 'None',
  );
  return !covers('Gateway') || (takesSets && !covers('ListenerSet'));
}

function withoutIngresses({ store }: Model): Model['store'] {
  return { ...store, Ingress: copyOf(store.Ingress, () => false) };
}

/** The one Gateway whose status has the URL's host as an address. */
function addressedGateway({ model, cluster, request }: Scope): string | undefined {
  const host = request.serverName.replace(/^\[|\]$/g, '');
  const addressed = [...model.store.Gateway.entries()]
    .map(([key]) => key)
    .filter((key) => model.statuses.peek(statusKey('Gateway', key)) && cluster.reported.addresses(key).includes(host));
  return addressed.length === 1 ? addressed[0] : undefined;
}

function describeScope({ onlyNamespace, covers }: Cluster): string[] {
  if (onlyNamespace === undefined || covers('HTTPRoute')) return [];
  return [`only the routes of the namespace ${onlyNamespace} were read; another's may take the request first`];
}

function statusNotes({ cluster, unconfirmed, truncated }: Scope, { hit, listener, reported }: Answer): string[] {
  if (!hit) return [];
  const { route, rule } = hit;
  if (route.kind === 'Ingress') {
    return ['an Ingress has no conditions, so this goes by the --ingress-* flags that you gave'];
  }
  const key = routeKey(route);
  const parents = cluster.reported.routes.get(key)?.parents ?? [];
  const refusing = parents.filter((parent) => listener?.assumed && refusalBy(parent));
  const notes = [
    ...parents.map((parent) => describeLag(cluster, parent)),
    ...refusing.map(
      (it) => `the request may instead reach ${parentTitle(it)}, which refuses it (${refusalBy(it)?.reason})`,
    ),
    unconfirmed.get(key)?.some(({ field }) => isWithin(field, ['rules', rule.index])) &&
      'its status does not report this fault, so Headgate may not have seen it yet',
    truncated.has(key) && TRUNCATED,
    reported?.some(({ reason }) => reason === 'PolicyAttached') &&
      'policies that were not read may answer or change the request first',
  ];
  return notes.flatMap((note) => (note ? `${routeTitle(route)}: ${note}` : []));
}

function qualify(scope: Scope, answer: Answer): Answer {
  const { cluster, model, compiled } = scope;
  const { hit } = answer;
  const reported = [
    ...(hit ? routeConditions(cluster, model, compiled.model, answer, hit) : []),
    ...gatewayFaults(cluster, model, answer),
  ];
  const unread = [...compiled.unreadParents.values()].find((it) => gatewayOfUnread(it) === answer.gateway);
  const gateway = unread?.kind === 'ListenerSet' ? `that of ListenerSet ${unread.key}` : answer.gateway;
  const qualified = { ...answer, gateway, ...(reported.length > 0 && { reported }) };
  if (!findsNothing(answer) || !(unread || mayBeTaken(scope, answer))) return qualified;
  const message = 'no rule that was read matches, but one that was not may take the request';
  return { ...qualified, hit: undefined, miss: { answer: 'unknown', message } };
}

function findsNothing(answer: Answer): boolean {
  const { hit, miss, listener } = answer;
  if (hit) return !isServed(answer);
  return (
    miss?.message === 'no rule matches' || (!listener && (miss?.answer === '404' || miss?.answer === 'TLS refused'))
  );
}

/** Whether a route, an Ingress or a ListenerSet that was not read could change the answer. */
function mayBeTaken({ cluster, request }: Scope, { gateway, listener }: Answer): boolean {
  const { covers, objects, options } = cluster;
  const spec = objects.Gateway.peek(gateway)?.spec;
  const scopeOf = (from: string) => (from === 'Same' ? splitKey(gateway).namespace : undefined);
  const { from: setsFrom = 'None' } = spec?.allowedListeners?.namespaces ?? {};
  if (setsFrom !== 'None' && !covers('ListenerSet', scopeOf(setsFrom))) return true;
  if (!listener) return false;

  const own = spec?.listeners.find(({ name }) => name === listener.name);
  const namespace = own && scopeOf(own.allowedRoutes?.namespaces?.from ?? 'Same');
  if (!listener.protocol.startsWith('HTTP')) return !covers(`${listener.protocol}Route` as Kind, namespace);
  if (!covers('HTTPRoute', namespace) || (request.isGrpc && !covers('GRPCRoute', namespace))) return true;
  if (options.ingress) return gateway === options.ingress.gateway && !covers('Ingress', namespace);
  const hasHost = [...objects.Ingress.entries()].some(([, ingress]) =>
    pathsOf(ingress).some(({ host }) => coversHostname(host, request.hostname)),
  );
  return hasHost || (gateway.endsWith('/ingress') && !covers('Ingress', namespace));
}
