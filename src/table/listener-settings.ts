/** What a Gateway's parameters set for all its listeners. An absent field leaves the proxy's own setting in force. */
export interface ListenerSettings {
  clients?: { trustedProxies?: string[]; trustForwardedHost?: boolean; proxyProtocol?: string[] };
  tls?: { minVersion?: string; maxVersion?: string; ciphers?: string[] };
  accessLog?: { enabled?: boolean; fields?: string[]; requestHeaders?: string[]; responseHeaders?: string[] };
}
