export interface Endpoint {
  /** An IP address, or a DNS name. */
  host: string;
  port: number;
}

export type UpstreamTls =
  | {
      state: 'valid';
      /** Sent as SNI, and checked against the certificate unless `subjectAltNames` has entries. */
      hostname: string;
      /** PEM bundles, or the system's store. */
      authorities: string[] | 'system';
      subjectAltNames: { type: 'Hostname' | 'URI'; value: string }[];
    }
  /** Connections fail: an invalid policy never falls back to plaintext. */
  | { state: 'invalid' };

/** Where one port of one Service leads. */
export interface Upstream {
  /** Those that may take new traffic, in a fixed order. With none, requests get 503. */
  endpoints: Endpoint[];
  /** From a BackendTLSPolicy. It applies wherever the proxy sees plaintext: HTTP, gRPC, and TLS that it terminated. */
  tls?: UpstreamTls;
}
