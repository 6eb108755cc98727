import { decodePath, encodePath } from './decoded-path.ts';
import type { Headers } from './headers.ts';
import { type Message, ProtocolError, UNKNOWN_LENGTH } from './message.ts';
import { escapeNonAscii, resolveDotSegments } from './path.ts';
import { visibleHeader } from './visible-headers.ts';

/** A token without lower case. Many frameworks read `delete` as DELETE, which would slip past a match on the method. */
const METHOD = /^[A-Z\d_!#$%&'*+.^`|~-]+$/;
const IDEMPOTENT_METHODS: ReadonlySet<string> = new Set(['GET', 'HEAD', 'OPTIONS', 'TRACE', 'PUT', 'DELETE', 'QUERY']);
/** A name has no empty label but the first: a backend may keep each site in a folder that is named by its host. */
const AUTHORITY = /^(?:(?!\.(?::|$))[\w~-]*(?:\.[\w~-]+)*\.?|\[[0-9a-f:.]{2,45}\])(?::\d{0,5})?$/i;
/** Visible ASCII, without a fragment. */
const ORIGIN_FORM = /^\/[!"$-~]*$/;
const NON_ASCII_ORIGIN_FORM = /^\/[!"$-~\x80-\xff]*$/;
/**
 * Latin-1's two blanks, where they cannot be part of a UTF-8 character. Python trims them, and so reads `/admin\xa0` as
 * `/admin`, although no rule for `/admin` matches it.
 */
const BLANK_IN_PATH = /^[^?]*(?<![\x80-\xff])[\x85\xa0]/;
/** Backends refuse an empty Host. This name is reserved (RFC 6761), so it reveals no address and earns no trust. */
const NO_HOST = 'unknown.invalid';
const MAX_HOSTNAME = 255;
const GRPC_CONTENT_TYPE = /^application\/grpc(?:$|[+;])/i;

type HttpVersion = '1.0' | '1.1' | '2';

/** A request as rules match it, as filters change it, and as it is then sent. */
export class Request implements Message {
  length = UNKNOWN_LENGTH;
  hasBody = false;
  upgrade: string | undefined = undefined;
  /** Whether the client sent `te: trailers`. */
  acceptsTrailers = false;
  /** Whether the client sent `Expect: 100-continue`, and has not been sent its 100 yet. */
  awaitsContinue = false;
  /** From the authority that the client sent. A rewrite does not change it. */
  readonly hostname: string;
  path: string;
  /** Empty, or starting with `?`. */
  query: string;
  /** These two are as the client sent them, whatever filters do. */
  readonly sentAuthority: string;
  readonly sentTarget: string;
  /** The forwarding headers that arrived and were replaced, if any did. */
  sentForwarding: Headers | undefined = undefined;
  readonly #sentPath: string;
  /** What `path` began as. Unset once a rewrite has replaced it, even with the same text. */
  #firstPath: string | undefined;
  /** A cache of `decodedPath`, which holds while `path` is `#decodedFrom`. */
  #decoded = '';
  #decodedFrom: string | undefined = undefined;
  /** A cache: many matches may ask for parameters, and the query may be long. */
  #parsed: { query: string; parameters: URLSearchParams } | undefined = undefined;

  /** Throws a `ProtocolError` for a method, host or target that no protocol version should carry. */
  constructor(
    readonly version: HttpVersion,
    readonly method: string,
    /** `Host` or `:authority`, which is not among the headers. */
    public authority: string,
    target: string,
    readonly headers: Headers,
  ) {
    if (!isSupportedMethod(method)) throw new ProtocolError('the method is not supported', 501);
    this.hostname = hostnameOf(authority);
    if (this.hostname.length > MAX_HOSTNAME || !AUTHORITY.test(authority))
      throw new ProtocolError('the host is not valid');
    if (!isTarget(target, method)) throw new ProtocolError('the request target is not valid');
    headers.markAsClients();
    const separator = target.indexOf('?');
    this.#sentPath = separator < 0 ? target : target.slice(0, separator);
    this.path = resolveDotSegments(this.#sentPath);
    this.query = separator < 0 ? '' : target.slice(separator);
    this.#firstPath = this.path;
    this.sentAuthority = authority;
    this.sentTarget = target;
  }

  /** `path` with its dot segments, as the client sent it. If a filter has changed the path, it is that. */
  get rawPath(): string {
    return this.path === this.#firstPath ? this.#sentPath : this.path;
  }

  /** See `decodePath`. */
  get decodedPath(): string {
    if (this.#decodedFrom !== this.path) {
      this.#decoded = decodePath(this.rawPath);
      this.#decodedFrom = this.path;
    }
    return this.#decoded;
  }

  /** Takes the new `decodedPath`, whose slashes are not merged again. */
  rewritePath(decoded: string): void {
    this.path = encodePath(decoded);
    this.#firstPath = undefined;
    this.#decoded = decoded;
    this.#decodedFrom = this.path;
  }

  get isGrpc(): boolean {
    return this.version === '2' && isGrpcContentType(this.headers.get('content-type'));
  }

  /** An HTTP/1.0 client may have named no host. */
  get authorityToSend(): string {
    return this.authority || NO_HOST;
  }

  get idempotent(): boolean {
    return IDEMPOTENT_METHODS.has(this.method);
  }

  /** As the backend will get it. */
  header(name: string): string | undefined {
    return name === 'host' ? this.authority : visibleHeader(this, name);
  }

  /** The first value, decoded. */
  queryParameter(name: string): string | undefined {
    const { query } = this;
    if (this.#parsed?.query !== query) this.#parsed = { query, parameters: new URLSearchParams(escapeNonAscii(query)) };
    return this.#parsed.parameters.get(name) ?? undefined;
  }

  cookie(name: string): string | undefined {
    for (const pair of this.headers.get('cookie')?.split(';') ?? []) {
      const separator = pair.indexOf('=');
      if (separator > 0 && pair.slice(0, separator).trim() === name) return pair.slice(separator + 1).trim();
    }
    return undefined;
  }
}

/** PRI begins HTTP/2's preface, and a backend may switch protocols on seeing it. */
export function isSupportedMethod(method: string): boolean {
  return METHOD.test(method) && method !== 'CONNECT' && method !== 'PRI';
}

function isTarget(target: string, method: string): boolean {
  if (ORIGIN_FORM.test(target)) return true;
  return target === '*' ? method === 'OPTIONS' : NON_ASCII_ORIGIN_FORM.test(target) && !BLANK_IN_PATH.test(target);
}

/** In lower case, without the port or a final dot. */
export function hostnameOf(authority: string): string {
  const colon = authority.indexOf(':', authority.startsWith('[') ? authority.indexOf(']') : 0);
  const host = colon < 0 ? authority : authority.slice(0, colon);
  return (host.endsWith('.') ? host.slice(0, -1) : host).toLowerCase();
}

export function isGrpcContentType(contentType: string | undefined): boolean {
  return GRPC_CONTENT_TYPE.test(contentType ?? '');
}
