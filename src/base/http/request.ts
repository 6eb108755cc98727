import { ProtocolError } from '../../proxy/http/message/protocol-error.ts';
import type { RequestFacts } from '../../table/candidate.ts';
import { hostnameOf, isGrpcContentType, refusalOf } from '../../table/request-facts.ts';
import type { Headers } from './headers.ts';
import { type Message, UNKNOWN_LENGTH } from './message.ts';
import { resolveDotSegments } from './path.ts';

const IDEMPOTENT_METHODS: ReadonlySet<string> = new Set(['GET', 'HEAD', 'OPTIONS', 'TRACE', 'PUT', 'DELETE', 'QUERY']);

export type HttpVersion = '1.0' | '1.1' | '2';

/** A request as filters see and change it, and as it is then sent. */
export class Request implements Message, RequestFacts {
  length = UNKNOWN_LENGTH;
  hasBody = false;
  upgrade: string | undefined = undefined;
  /** Whether the client sent `te: trailers`. */
  acceptsTrailers = false;
  /** Of the authority that the client asked for; a rewrite does not change it. */
  readonly hostname: string;
  path: string;
  /** Empty, or starting with `?`. */
  query: string;
  /** Many matches may ask for parameters, and the query may be long. */
  #parsed: { query: string; parameters: URLSearchParams } | undefined = undefined;

  /** Throws a `ProtocolError` for what no protocol version should carry. */
  constructor(
    readonly version: HttpVersion,
    readonly method: string,
    /** `Host` or `:authority`, which is not among the headers. */
    public authority: string,
    target: string,
    readonly headers: Headers,
  ) {
    const refusal = refusalOf(method, authority, target);
    if (refusal) throw new ProtocolError(refusal.message, refusal.status);
    const mark = target.indexOf('?');
    this.hostname = hostnameOf(authority);
    this.path = resolveDotSegments(mark < 0 ? target : target.slice(0, mark));
    this.query = mark < 0 ? '' : target.slice(mark);
  }

  get isGrpc(): boolean {
    return this.version === '2' && isGrpcContentType(this.headers.get('content-type'));
  }

  get idempotent(): boolean {
    return IDEMPOTENT_METHODS.has(this.method);
  }

  header(name: string): string | undefined {
    if (name === 'host') return this.authority;
    // Routes commonly send WebSockets elsewhere by this field.
    return name === 'upgrade' ? this.upgrade : this.headers.get(name);
  }

  queryParameter(name: string): string | undefined {
    const { query } = this;
    if (this.#parsed?.query !== query) this.#parsed = { query, parameters: new URLSearchParams(query) };
    return this.#parsed.parameters.get(name) ?? undefined;
  }

  cookie(name: string): string | undefined {
    for (const pair of this.headers.get('cookie')?.split(';') ?? []) {
      const mark = pair.indexOf('=');
      if (mark > 0 && pair.slice(0, mark).trim() === name) return pair.slice(mark + 1).trim();
    }
    return undefined;
  }
}
