// Follows a request through a route table as the proxy would, with the proxy's own index, and sends nothing.
import { objectKey } from '../../controller/resources/object.ts';
import { describeProblem } from '../../controller/resources/problem.ts';
import { ownerStatusKey } from '../../controller/resources/status.ts';
import { isClosedListenerKey, parseListenerKey } from '../../table/keys.ts';
import { type GatewayPort, gatewayPortsOf, type KeyedListener } from '../model/gateway-ports.ts';
import type { Model } from '../model/model.ts';
import { policiesAt, precedesListener, runningEntries } from '../model/policy-view.ts';
import { problemsOf } from '../model/problems.ts';
import type { Answer, Explanation } from '../model/views.ts';
import { describeFilter } from '../model/wording.ts';
import { assumeClient, describeClient } from './assumed-client.ts';
import { followRules, passthroughAt } from './follow-rules.ts';
import { unattachedRoutes } from './near-misses.ts';
import { answerOfPolicies, unmatched } from './policy-answers.ts';
import { type AskedRequest, type Question, QuestionError, readQuestion, sentServerName } from './question.ts';
import { unservedIngresses } from './unserved-ingresses.ts';

const MAX_ANSWERS = 8;
const MAX_PORTS_LISTED = 12;
const MAX_NETWORKS_LISTED = 4;

/** Throws `QuestionError`. */
export function explain(model: Model, question: Question): Explanation {
  const request = readQuestion(question);
  const { method, hostname, port, path, query, protocol } = request;
  const gatewayPorts = chooseGatewayPorts(model, question.gateway, request);
  const onPort = gatewayPorts.filter(
    (gatewayPort) => gatewayPort.port === port && gatewayPort.udp === (protocol === 'UDP'),
  );
  const all = onPort.map((gatewayPort) => {
    const settings = gatewayPort.all[0]?.settings;
    const client = assumeClient(settings, question.trustForwardedHost);
    return { answer: answerAt(model, gatewayPort, readQuestion(question, client)), client, settings };
  });
  // A Gateway that has nothing for the request is of interest only if none has.
  const tiers = [all.filter(({ answer }) => answer.hit), all.filter(({ answer }) => answer.listener), all];
  const best = tiers.find((it) => it.length > 0);
  const shown = best?.slice(0, MAX_ANSWERS) ?? [];
  const notes = best ? [] : [noListener(gatewayPorts, request)];
  if (best && best.length > 1) {
    notes.push(`${best.length} Gateways could get this request; the address that the client connects to decides`);
  }
  if (best?.some(({ answer }) => answer.listener?.filters.length)) {
    notes.push("a listener's filters are not run here; they may answer or change the request before rules are tried");
  }
  if (shown.some(({ answer }) => answer.miss?.answer === '404' && answer.chain?.filters.length)) {
    notes.push("policies' plugins, scripts and ExternalAuth are not run here; they may answer ahead of the 404");
  }
  const senders = new Set(request.forwarded ? shown.map(({ client }) => describeClient(client)) : []);
  if (senders.size > 0) {
    const assumed = [...senders].join(' or, by Gateway, ');
    notes.push(`the proxy replaces forwarding headers; this assumes ${assumed}`);
  }
  for (const { answer, settings } of protocol === 'UDP' ? [] : shown) {
    const networks = settings?.clients?.proxyProtocol ?? [];
    if (networks.length === 0) continue;
    const listed =
      networks.slice(0, MAX_NETWORKS_LISTED).join(', ') + (networks.length > MAX_NETWORKS_LISTED ? ', ...' : '');
    notes.push(`${answer.gateway} closes a connection from ${listed} unless it begins with a PROXY protocol header`);
  }
  return {
    request: { method, hostname, port, path, query, protocol },
    answers: shown.map(({ answer }) => answer),
    unattached: protocol.startsWith('HTTP')
      ? [...unattachedRoutes(model, request), ...unservedIngresses(model, request)]
      : [],
    notes,
  };
}

/** The Gateway that was named, else those that have the URL's host as an address, else all. */
function chooseGatewayPorts(model: Model, wanted: string | undefined, { serverName }: AskedRequest): GatewayPort[] {
  const gateways = [...model.statuses.entries()].flatMap(([, { kind, namespace, name, owned }]) =>
    kind === 'Gateway' && owned.shape === 'listeners' ? { key: objectKey({ namespace, name }), name, owned } : [],
  );
  const chosen = gateways.filter(({ key, name, owned }) =>
    wanted ? key === wanted || name === wanted : owned.addresses?.some(({ value }) => value === serverName),
  );
  if (wanted && chosen.length === 0) {
    const known = gateways.map(({ key }) => key).slice(0, MAX_PORTS_LISTED);
    throw new QuestionError(
      `Headgate has no Gateway ${wanted}${known.length > 0 ? `; it has ${known.join(', ')}` : ''}`,
    );
  }
  return gatewayPortsOf(model).filter(
    ({ gateway }) => chosen.length === 0 || chosen.some(({ key }) => key === gateway),
  );
}

function noListener(gatewayPorts: readonly GatewayPort[], { protocol, port }: AskedRequest): string {
  if (gatewayPorts.length === 0) return "no Gateway of Headgate's has a working listener; see the Gateways' conditions";
  const open = new Set(gatewayPorts.map((gatewayPort) => `${gatewayPort.port} (${gatewayPort.all[0]?.protocol})`));
  const listed = [...open].slice(0, MAX_PORTS_LISTED).join(', ');
  return `no listener has ${protocol === 'UDP' ? 'UDP ' : ''}port ${port}; put one of these in the URL: ${listed}`;
}

function answerAt(model: Model, gatewayPort: GatewayPort, request: AskedRequest): Answer {
  const { listener, miss, hit } = pickListener(model, gatewayPort, request);
  const answer: Answer = { gateway: gatewayPort.gateway, miss, losers: [], closest: [] };
  if (!listener) {
    if (miss?.answer !== '404') return answer;
    const policies = gatewayPort.all.findLast((it) => it.policies)?.policies?.filter((it) => it.level === 'Gateway');
    return { ...answer, ...unmatched(model, { policies: policies ?? [] }, request, miss) };
  }
  // Field by field, because the table's listener holds private keys.
  const { name, protocol, port, hostname } = listener;
  if (hit) return { ...answer, listener: { name, protocol, port, hostname, filters: [] }, hit };
  const filters = listener.filters ?? [];
  answer.listener = { name, protocol, port, hostname, filters: filters.map((it) => describeFilter(model, it)) };
  if (miss && miss.answer !== '404') return answer;
  const ofListener = policiesAt(model, listener.key);
  if (filters.some(({ type }) => type === 'invalid')) {
    const failure = { answer: '500', message: invalidity(model, listener) };
    const early = runningEntries(ofListener, request.path).filter((entry) => precedesListener(ofListener, entry));
    return { ...answer, miss: answerOfPolicies(model, early, request, failure) };
  }
  if (miss) return { ...answer, ...unmatched(model, ofListener, request, miss) };
  return { ...answer, ...followRules(model, listener, request) };
}

/** A TLS port picks by server name and then, for HTTPS, again by Host. */
export function pickListener(
  model: Model,
  gatewayPort: GatewayPort,
  request: AskedRequest,
): { listener?: KeyedListener } & Pick<Answer, 'miss' | 'hit'> {
  const missing = (answer: string, message: string, listener?: KeyedListener) => ({
    listener,
    miss: { answer, message },
  });
  const served = gatewayPort.all
    .map(({ hostname }) => hostname)
    .slice(0, MAX_PORTS_LISTED)
    .join(', ');
  const noneFor = (host: string): string =>
    `no listener on port ${gatewayPort.port} has the host ${host}; they have ${served}`;
  const { opening, choice } = gatewayPort;
  if (opening === 'raw') return { listener: choice.forServerName('')?.spec };

  const secure = opening === 'tls';
  if (request.protocol === 'TCP' || secure === (request.protocol === 'HTTP')) {
    const protocol = gatewayPort.all[0]?.protocol;
    const advice = `use ${protocol?.toLowerCase()}:// in the URL`;
    return missing('failed', `port ${gatewayPort.port} speaks ${protocol}; ${advice}`);
  }
  const serverName = secure ? sentServerName(request) : undefined;
  const named = serverName === undefined ? undefined : choice.forServerName(serverName)?.spec;
  if (serverName !== undefined && !choice.forHandshake(serverName)) {
    return missing('TLS refused', named ? invalidity(model, named) : noneFor(request.serverName), named);
  }
  if (named?.protocol === 'TLS') return { listener: named };
  const hit = named && serverName ? passthroughAt(model, named, serverName) : undefined;
  if (hit) return { listener: named, hit };

  const { refusal, loop } = request;
  if (refusal) return missing(String(refusal.status), refusal.message, named);
  const chosen = choice.forRequest(request.hostname, serverName);
  if (chosen === 'misdirected') {
    const owner = choice.forServerName(request.hostname)?.spec.name;
    return missing('421', `the Host belongs to listener ${owner}, but the TLS name to ${named?.name}`, named);
  }
  const listener = chosen?.spec;
  if (loop) return missing(String(loop.status), loop.message, listener);
  if (!listener) return missing('404', noneFor(request.hostname));
  return isClosedListenerKey(listener.key) ? missing('404', invalidity(model, listener), listener) : { listener };
}

function invalidity({ statuses }: Model, { key, name }: KeyedListener): string {
  const status = statuses.peek(ownerStatusKey(parseListenerKey(key)));
  const causes = problemsOf(status).filter(({ listener }) => listener === name);
  return `the listener is not valid: ${causes.map(describeProblem).join('. ')}`;
}
