/**
 * Names are matched in any case, and one character of a value is one byte. A name or a value that HTTP does not allow
 * throws. The fields that frame a message (`Content-Length`, `Transfer-Encoding`, `Connection`, `Upgrade`, `TE` and
 * their kin) belong to the proxy: they are never seen here, and writing one does nothing.
 */
export interface Headers {
    /** The values of a repeated field are joined. */
    get(name: string): string | undefined;
    set(name: string, value: string): void;
    append(name: string, value: string): void;
    delete(name: string): void;
    /** A copy, in order, with names in lower case. */
    entries(): [name: string, value: string][];
}
/**
 * Turns a body into another as it streams. A chunk is read only when asked for, and each one that is yielded is sent
 * at once, so neither side can outrun the other. Do not reuse a chunk's memory.
 */
export type BodyTransform = (body: AsyncIterable<Buffer>) => AsyncIterable<Uint8Array | string>;
export interface Message {
    readonly headers: Headers;
    readonly hasBody: boolean;
    /** The declared length, which the proxy holds the body to. */
    readonly contentLength: number | undefined;
    /** Call it within the message's own hook. It drops the declared length, and does nothing if there is no body. */
    transformBody(transform: BodyTransform): void;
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
    /** Aborts when the request is over, however it ended. */
    readonly signal: AbortSignal;
    /** This filter's own, to carry something from `onRequest` to `onResponse`. */
    state: State | undefined;
    /** The first `maxBytes` (up to 16 MiB), or all of a shorter body. The backend still gets all of it. */
    readBody(maxBytes: number): Promise<Buffer>;
    /** Answers from outside a hook, as from a transform. If a response has begun, that one is cut short instead. */
    abort(reply: Reply): void;
}
export interface Response extends Message {
    readonly status: number;
}
/** An answer that a filter makes itself. A gRPC client gets one of 400 or above as a gRPC status. */
export interface Reply {
    /** From 200 to 599. */
    status: number;
    headers?: Readonly<Record<string, string | readonly string[]>>;
    body?: string | Uint8Array;
}
