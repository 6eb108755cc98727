/** Sizes are in bytes and times in milliseconds. */
export interface Limits {
  /** A request's or response's first line and headers, and likewise its trailers. */
  headBytes: number;
  headerCount: number;
  /** Client connections on one thread. */
  connections: number;
  /** Streams at once on one HTTP/2 connection from a client. */
  streams: number;
  /** UDP flows on one port. */
  flows: number;
  /** How much of a request body is kept so that it can be sent again. */
  retryBufferBytes: number;
  /** How far a mirror may fall behind the real request before it is dropped. */
  mirrorBufferBytes: number;
  /** In-flight requests for one mirror filter. */
  mirrorRequests: number;
  /** From a connection's start to the end of its TLS handshake, and from a request's first byte to its last header. */
  headTimeout: number;
  /** A client connection between requests. Above the 60 s of common load balancers, which should close first. */
  keepAliveTimeout: number;
  /** A request on which no byte moves either way. */
  idleTimeout: number;
  /** The same for WebSockets and for TCP and TLS routes. */
  tunnelIdleTimeout: number;
  flowIdleTimeout: number;
  connectTimeout: number;
  /** A pooled backend connection between requests. */
  poolIdleTimeout: number;
  /** CPU time for one run of a script. */
  scriptTime: number;
  /** Requests that wait for one script on one thread. */
  scriptQueue: number;
  /** A sandbox thread between runs. */
  scriptIdleTimeout: number;
}

export const DEFAULT_LIMITS: Readonly<Limits> = {
  headBytes: 128 * 1024,
  headerCount: 256,
  connections: 50_000,
  streams: 256,
  flows: 10_000,
  retryBufferBytes: 256 * 1024,
  mirrorBufferBytes: 1024 * 1024,
  mirrorRequests: 1024,
  headTimeout: 30_000,
  keepAliveTimeout: 75_000,
  idleTimeout: 300_000,
  tunnelIdleTimeout: 3_600_000,
  flowIdleTimeout: 60_000,
  connectTimeout: 5_000,
  poolIdleTimeout: 30_000,
  scriptTime: 100,
  scriptQueue: 10_000,
  scriptIdleTimeout: 60_000,
};
