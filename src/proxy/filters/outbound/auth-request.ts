import { isFramingHeader } from '../../../base/http/syntax.ts';
import { MAX_ANSWER_BYTES, setCookies } from '../../../plugins/auth/decision.ts';
import { unverifiedHeaders } from '../../../plugins/auth/identity.ts';
import { absoluteLocation } from '../../../table/compile-steps.ts';
import { compileTemplate, type Expand } from '../../../table/compile-template.ts';
import type { Cause } from '../../../table/failure.ts';
import type { AuthRequest } from '../../../table/filter.ts';
import { FORWARDING_LOOP } from '../../../table/forwarded.ts';
import { setVariable } from '../../../table/variables.ts';
import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import type { FilterExchange, FilterResult, FilterScope, LiveFilter } from '../filter.ts';
import { HeaderWriter } from '../header-writer.ts';
import { HeadersView } from '../headers-view.ts';
import { sendToFirstReachable } from '../plugins/outbound.ts';
import { answerReply } from '../standard/steps.ts';
import { type AuthAnswer, AuthCache } from './auth-cache.ts';
import { compileDestination, copyRequest, type Destination, loops } from './destination.ts';
import { Origins } from './origins.ts';

const TIMEOUT = 60_000;
/** A service takes these, under any alias, for the proxy's account of the request. */
const DESCRIBES_REQUEST = /^x[^a-z\d](?:forwarded|original)[^a-z\d]/;

/** Asks a service about each request, as nginx's `auth_request` does. Only a 2xx lets one through. */
export function authRequestFilter(spec: AuthRequest, scope: FilterScope): LiveFilter {
  const check = new AuthCheck(spec, scope);
  const unverified = unverifiedHeaders(spec.responseHeaders);
  return {
    onRequest: (exchange) => check.run(exchange),
    onSkip({ request }) {
      for (const name of unverified) request.headers.removeClients(name);
      return undefined;
    },
    onResponse(exchange, response) {
      const cookies = check.cookies.get(exchange);
      if (cookies && (spec.alwaysSetCookie || response.status < 400)) setCookies(new HeadersView(response), cookies);
    },
  };
}

class AuthCheck {
  /** What the service set for each request. */
  readonly cookies = new WeakMap<FilterExchange, string[]>();
  readonly #destination: (exchange: FilterExchange) => Destination | undefined;
  readonly #writer: HeaderWriter;
  readonly #signIn: Expand | undefined;
  readonly #origins: Origins;
  readonly #cache: AuthCache | undefined;
  /** The headers that go on to the backend, each in lower case and as written. */
  readonly #copied: ReadonlyMap<string, string>;
  readonly #used: ReadonlySet<string>;

  constructor(
    private readonly spec: AuthRequest,
    scope: FilterScope,
  ) {
    const { url, headers, signIn, cache, responseHeaders, variables = [] } = spec;
    this.#destination = compileDestination(url);
    this.#writer = new HeaderWriter({ set: headers });
    this.#signIn = signIn && compileTemplate(signIn, 'url');
    this.#origins = new Origins(scope);
    this.#cache = cache && new AuthCache(cache, scope);
    const names = responseHeaders.map((written): [string, string] => [written.toLowerCase(), written]);
    this.#copied = new Map(names.filter(([name]) => name !== 'host' && !isFramingHeader(name)));
    this.#used = new Set([
      ...this.#copied.keys(),
      ...variables.map(([, name]) => name),
      'set-cookie',
      'www-authenticate',
    ]);
  }

  run(exchange: FilterExchange): FilterResult | Promise<FilterResult> {
    const destination = this.#destination(exchange);
    if (!destination) return errorReply(400, 'http_request_error', "the auth service's URL would have a dot segment");
    const key = this.#cache?.keyOf(exchange);
    const cached = key === undefined ? undefined : this.#cache?.get(key);
    return cached ? this.#apply(exchange, cached) : this.#ask(exchange, destination, key);
  }

  async #ask(exchange: FilterExchange, destination: Destination, key: string | undefined): Promise<FilterResult> {
    const request = copyRequest(exchange.request, this.spec.method, destination, isShownToService);
    const invalid = this.#writer.writeRequest(request, exchange);
    if (invalid) return invalid;
    if (loops(request)) return undecidedReply(FORWARDING_LOOP.cause, FORWARDING_LOOP.detail);
    const subrequest = { request, body: undefined, maxBytes: MAX_ANSWER_BYTES, deadline: performance.now() + TIMEOUT };
    const result = await this.#origins
      // A check is safe to repeat, whatever its method.
      .withPools(destination, TIMEOUT, (pools) => sendToFirstReachable(pools, subrequest, exchange.account, true))
      .catch((error: unknown) => ({ failure: { cause: 'dns_error' as const, detail: String(error) } }));
    if (result.failure) return undecidedReply(result.failure.cause, result.failure.detail);
    const { status, headers } = result.answer;
    const answer = { status, headers: headers.filter(([name]) => this.#used.has(name)) };
    if (key !== undefined) this.#cache?.set(key, answer);
    return this.#apply(exchange, answer);
  }

  #apply(exchange: FilterExchange, answer: AuthAnswer): FilterResult {
    const { status } = answer;
    const cookies = valuesOf(answer, 'set-cookie');
    if (cookies.length > 0) this.cookies.set(exchange, cookies);
    for (const [variable, name] of this.spec.variables ?? []) {
      setVariable(exchange, variable, valuesOf(answer, name).join(', '));
    }
    if (status === 401 || status === 403) return this.#refusal(exchange, answer);
    if (status < 200 || status > 299) return undecidedReply('http_protocol_error', `it answered ${status}`);
    const { headers } = exchange.request;
    for (const [name, written] of this.#copied) {
      const value = valuesOf(answer, name).join(name === 'cookie' ? '; ' : ', ');
      headers.remove(name);
      if (value !== '') headers.append(name, value, written);
    }
    return undefined;
  }

  #refusal(exchange: FilterExchange, answer: AuthAnswer): LocalReply {
    const detail = `the auth service answered ${answer.status}`;
    if (answer.status === 401 && this.#signIn) {
      return { ...answerReply({ status: 302, location: absoluteLocation(this.#signIn(exchange), exchange) }), detail };
    }
    const reply = errorReply(answer.status, 'http_request_denied', detail);
    const challenges = answer.status === 401 ? valuesOf(answer, 'www-authenticate') : [];
    for (const challenge of challenges) reply.headers?.append('www-authenticate', challenge);
    return reply;
  }
}

function isShownToService(name: string): boolean {
  return name !== 'trailer' && !DESCRIBES_REQUEST.test(name);
}

function valuesOf({ headers }: AuthAnswer, wanted: string): string[] {
  return headers.flatMap(([name, value]) => (name === wanted ? value : []));
}

function undecidedReply(cause: Cause, detail: string): LocalReply {
  return errorReply(500, cause, `the auth service: ${detail}`, 'the request could not be authorized');
}
