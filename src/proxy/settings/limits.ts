const MIB = 1024 * 1024;

/** Sizes are in bytes and times in milliseconds. */
export interface Limits {
  /** What all threads together may hold for clients and backends. */
  memoryBytes: number;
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
  /** An HTTP/2 backend connection that has streams open and is silent for this long gets a PING. */
  pingAfterTime: number;
  /** How long that PING may go unanswered before the connection is replaced. */
  pingTimeout: number;
  /** CPU time for one run of a script. */
  scriptTime: number;
  /** Requests that wait for one script on one thread. */
  scriptQueue: number;
  /** A sandbox thread between runs. */
  scriptIdleTimeout: number;
}

export const DEFAULT_LIMITS: Readonly<Limits> = {
  memoryBytes: 320 * MIB,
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
  pingAfterTime: 2_000,
  pingTimeout: 4_000,
  scriptTime: 100,
  scriptQueue: 10_000,
  scriptIdleTimeout: 60_000,
};

export function isTimeLimit(name: string): boolean {
  return /Time(out)?$/.test(name);
}

/** Set aside for the process and its route table. */
const PROCESS_BYTES = 256 * MIB;
/** V8 lets about this much of a thread's dead buffers wait for a collection. */
const THREAD_BYTES = 64 * MIB;

/** The memory budget for a container's limit. The other half is for the kernel's socket buffers, plugins and scripts. */
export function memoryBudgetFor(containerBytes: number, threads: number): number {
  return Math.floor(Math.max((containerBytes - PROCESS_BYTES - threads * THREAD_BYTES) / 2, containerBytes / 5));
}
