// Runs the filters that need nothing but the request, with the code that the proxy runs.
import { compileSteps, type StepsAnswer } from '../../table/compile-steps.ts';
import { compileCondition, compileTemplate } from '../../table/compile-template.ts';
import type { ClientCertificate, Filter, HeaderTemplates } from '../../table/filter.ts';
import { editUrl, type Matched, redirectOrigin } from '../../table/url-edit.ts';
import type { VariableSource } from '../../table/variables.ts';
import { withoutUser } from '../model/step-wording.ts';
import type { Hit } from '../model/views.ts';
import type { AskedRequest } from './question.ts';

type FilterAnswer = Pick<Hit, 'redirect' | 'reply'>;

export interface Followed extends FilterAnswer {
  /** The filter that answered, or had the route chosen again. */
  last?: Filter;
  rematch?: true;
  /** Whether a filter rewrote the host, the path or the query. */
  edited: boolean;
}

export interface Position {
  /** That of the rule's match. */
  matchedPrefix?: string;
  rematched?: boolean;
  /** Whether the rule's `requireEndpoints` fails. */
  lacksEndpoints?: boolean;
}

/** nginx's status for closing the connection without a response. */
const NO_RESPONSE = 444;

/** `filters` are in the order in which they run. They change `asked.source`. */
export function followFilters(filters: readonly Filter[], asked: AskedRequest, position: Position = {}): Followed {
  const { source } = asked;
  if (!source) return { edited: false };
  const { request } = source;
  const matched = { matchedPath: request.path, matchedPrefix: position.matchedPrefix ?? '' };
  const urlOf = (): string => request.authority + request.rawPath + request.query;
  const before = urlOf();
  let edited = false;
  for (const filter of filters) {
    if (filter.type === 'invalid' || (filter.type === 'requireEndpoints' && position.lacksEndpoints)) break;
    if (filter.type === 'steps' && filter.once && position.rematched) continue;
    const result = runFilter(filter, source, matched, asked.serverName);
    if (result === 'rematch') return { last: filter, rematch: true, edited: true };
    if (result) return { ...result, last: filter, edited: false };
    edited ||= filter.type === 'rewrite' || urlOf() !== before;
  }
  const fails = position.lacksEndpoints || filters.some(({ type }) => type === 'invalid');
  return { edited: edited && !fails };
}

function runFilter(
  filter: Filter,
  source: VariableSource,
  matched: Matched,
  serverName: string,
): FilterAnswer | 'rematch' | undefined {
  const { request, client, port } = source;
  switch (filter.type) {
    case 'rewrite': {
      const { path, query } = editUrl(matched, request, filter.path);
      Object.assign(request, { path, query, authority: filter.hostname ?? request.authority });
      return undefined;
    }
    case 'redirect': {
      const { path, query, fragment } = editUrl(matched, request, filter.path);
      const origin = redirectOrigin(filter, { scheme: client.scheme, hostname: request.hostname, port });
      return { redirect: { status: filter.status, location: origin + path + query + fragment } };
    }
    case 'steps': {
      const result = compileSteps(filter.steps)(source);
      return typeof result === 'object' ? answerOfSteps(result) : result;
    }
    case 'requestTemplates':
      return setHeaders(filter, source);
    case 'bodyLimit':
      return request.length > filter.maxBytes
        ? reply(413, `the body is longer than ${filter.maxBytes} bytes`)
        : undefined;
    case 'clientCertificate':
      return checkCertificate(filter, source, serverName);
    default:
      return undefined;
  }
}

function reply(status: number | string, message: string): FilterAnswer {
  return { reply: { answer: String(status), message } };
}

function answerOfSteps({ status, location, problem }: StepsAnswer): FilterAnswer {
  if (location) return { redirect: { status, location: withoutUser(location) } };
  if (status === NO_RESPONSE) return reply('reset', 'the rule closes the connection');
  return reply(status, problem ?? 'the rule answers this request itself');
}

/** Later conditions may read them. */
function setHeaders({ condition, set }: HeaderTemplates, source: VariableSource): undefined {
  if (condition && !compileCondition(condition)(source)) return;
  const { request } = source;
  const values = set.map(([name, value]) => [name.toLowerCase(), compileTemplate(value, 'header')(source)] as const);
  for (const [name, value] of values) {
    if (name === 'host') request.authority = value || request.authority;
    else if (value === '') request.headers.remove(name);
    else request.headers.set(name, value);
  }
}

/** A client that uses TLS is taken to have a valid certificate. */
function checkCertificate(
  { mode, subject, errorPage }: ClientCertificate,
  { client, request }: VariableSource,
  serverName: string,
): FilterAnswer | undefined {
  if (client.scheme === 'https') {
    if (serverName === request.hostname) return undefined;
    return reply(421, 'the host has client certificates, and the TLS name is another');
  }
  if (mode !== 'required')
    return subject === undefined ? undefined : reply(403, 'plain HTTP has no client certificate');
  if (errorPage === undefined) return reply(400, 'a client certificate is required');
  return { redirect: { status: 302, location: withoutUser(errorPage) } };
}
