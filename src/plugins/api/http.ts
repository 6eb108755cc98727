/**
 * Names are case-insensitive, and one character of a value is one byte. A name or a value that HTTP does not allow
 * throws. Framing and hop-by-hop headers (such as `Content-Length`, `Transfer-Encoding`, `Connection`, `Upgrade` and
 * `TE`) belong to the proxy: they can be read as it will send them over HTTP/1.1, and writing one does nothing.
 * On a request, `set` and `delete` also remove the client's aliases of the name, such as `X_User` for `X-User`.
 * A name is sent as it is written, except that a common one in lower case is capitalized.
 */
export interface Headers {
  /** The values of a repeated header are joined. */
  get(name: string): string | undefined;
  set(name: string, value: string): void;
  append(name: string, value: string): void;
  delete(name: string): void;
  /** A copy, in order, with names in lower case. */
  entries(): [name: string, value: string][];
}

/**
 * Transforms a body as it streams. A chunk is read only when asked for, and each yielded chunk is sent at once, so
 * backpressure is kept. Do not reuse a chunk's memory.
 */
export type BodyTransform = (body: AsyncIterable<Buffer>) => AsyncIterable<Uint8Array | string>;

/** Transforms a whole body in one step, during which the thread serves nobody else. */
export type WholeBodyTransform = (body: Buffer) => Uint8Array | string;

export interface TransformOptions {
  /** The declared length stays, and the transform must yield exactly that many bytes. */
  keepsLength?: boolean;
  /**
   * Runs in place of the transform, and at far less cost, if the body has at most 32 KiB and arrives all at once. Nothing
   * waits for that: any other body goes to the transform, which then starts with the first chunk.
   */
  whole?: WholeBodyTransform;
}

export interface Message {
  readonly headers: Headers;
  readonly hasBody: boolean;
  /** The declared length, which the proxy enforces. */
  readonly contentLength: number | undefined;
  /** Call it within the message's own hook. It drops the declared length, and does nothing if there is no body. */
  transformBody(transform: BodyTransform): void;
}

/** The rule that a request has matched. */
export interface MatchedRoute {
  /** Such as `HTTPRoute` or `GRPCRoute`. */
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  /** The rule's place in the route's `spec.rules`, from 0. */
  readonly rule: number;
  readonly ruleName: string | undefined;
}

export interface Request<State = unknown> extends Message {
  readonly method: string;
  readonly scheme: 'http' | 'https';
  readonly httpVersion: '1.0' | '1.1' | '2';
  /** With its port, if the client gave one. A rule's filter can set the `Host` header; a listener's is ignored. */
  readonly host: string;
  /** Percent-encoded. Setting one that does not start with `/`, or holds `?`, `#` or anything unencoded, throws. */
  path: string;
  /** Percent-encoded; empty, or starting with `?`. */
  query: string;
  /** The client's IP address: the peer's, unless a trusted proxy has named another. */
  readonly clientAddress: string;
  /** Whether it is a gRPC call, which gRPC-Web is not. */
  readonly isGrpc: boolean;
  /** Absent if no route matches, and in the `onRequest` of a listener's own filters, which run before matching. */
  readonly route: MatchedRoute | undefined;
  /** As in the access log, such as `shop/cart:80`. Absent until it is picked, which follows a rule's filters. */
  readonly backend: string | undefined;
  /** Aborts when the request is over, however it ended. */
  readonly signal: AbortSignal;
  /** Private to this filter, for passing data from `onRequest` to `onResponse`. */
  state: State | undefined;
  /**
   * Who the client has proved to be, such as a token's payload. A filter that authenticates sets it, and every filter
   * of the request sees it. Nothing that a client sends can set it. Setting anything but an object or `undefined` throws.
   */
  claims: Readonly<Record<string, unknown>> | undefined;
  /**
   * The first `maxBytes` (up to 16 MiB), or all of a shorter body. They count against the memory budget. The backend
   * still gets the whole body.
   */
  readBody(maxBytes: number): Promise<Buffer>;
  /**
   * Waits for the whole body, which the proxy holds within its memory budget, and declares its length, so that the
   * backend gets a `Content-Length`. Resolves to false, and declares nothing, once the body is longer than `maxBytes`
   * (up to 256 MiB). Call it within `onRequest`. A later `transformBody` drops the length again.
   */
  bufferBody(maxBytes: number): Promise<boolean>;
  /**
   * Asks the proxy's memory budget for room for optional work, such as an encoder, until this request ends. If it
   * returns false, memory is short: serve the request without that work.
   */
  reserveMemory(bytes: number): boolean;
  /**
   * Sends a reply from outside a hook, such as from a transform. If a response has begun, that response is aborted
   * instead.
   */
  abort(reply: Reply): void;
}

export interface Response extends Message {
  readonly status: number;
  /** Who made it. The proxy's own errors stay `proxy` when a filter replaces them. */
  readonly source: 'backend' | 'proxy' | 'filter';
  /** Why the proxy failed the request: an error type of RFC 9209, such as `connection_refused`. */
  readonly cause: string | undefined;
  transformBody(transform: BodyTransform, options?: TransformOptions): void;
}

/** A response that a filter generates. For a gRPC client, a status of 400 or above becomes a gRPC status. */
export interface Reply {
  /** From 200 to 599. */
  status: number;
  headers?: Readonly<Record<string, string | readonly string[]>>;
  body?: string | Uint8Array;
}
