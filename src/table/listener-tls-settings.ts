// The TLS versions and ciphers that a listener accepts.

/** From the oldest. */
export const TLS_VERSIONS = ['1.2', '1.3'] as const;

export type TlsVersion = (typeof TLS_VERSIONS)[number];

export interface TlsSettings {
  minVersion?: TlsVersion;
  maxVersion?: TlsVersion;
  /** OpenSSL's names, best first. */
  ciphers?: string[];
}

const TLS13_CIPHERS = ['TLS_AES_256_GCM_SHA384', 'TLS_CHACHA20_POLY1305_SHA256', 'TLS_AES_128_GCM_SHA256'];

/** Each has forward secrecy and authenticated encryption. */
const DEFAULT_TLS12_CIPHERS = [
  'ECDHE-RSA-AES128-GCM-SHA256',
  'ECDHE-ECDSA-AES128-GCM-SHA256',
  'ECDHE-RSA-AES256-GCM-SHA384',
  'ECDHE-ECDSA-AES256-GCM-SHA384',
  'ECDHE-RSA-CHACHA20-POLY1305',
  'ECDHE-ECDSA-CHACHA20-POLY1305',
];

/** CBC, or RSA key exchange. They are accepted only where they are named. */
const LEGACY_CIPHERS = [
  'ECDHE-RSA-AES128-SHA256',
  'ECDHE-ECDSA-AES128-SHA256',
  'ECDHE-RSA-AES256-SHA384',
  'ECDHE-ECDSA-AES256-SHA384',
  'ECDHE-RSA-AES128-SHA',
  'ECDHE-ECDSA-AES128-SHA',
  'ECDHE-RSA-AES256-SHA',
  'ECDHE-ECDSA-AES256-SHA',
  'AES128-GCM-SHA256',
  'AES256-GCM-SHA384',
  'AES128-SHA256',
  'AES256-SHA256',
  'AES128-SHA',
  'AES256-SHA',
];

/** Not `tls.getCiphers()`, which depends on the Node that asks, and lists some that no listener can negotiate. */
export const CIPHERS: readonly string[] = [...TLS13_CIPHERS, ...DEFAULT_TLS12_CIPHERS, ...LEGACY_CIPHERS];

/** A version with none of its ciphers named keeps its defaults, so only `minVersion` and `maxVersion` turn one off. */
export function withTlsDefaults(settings: TlsSettings = {}): Required<TlsSettings> {
  const { minVersion = '1.2', maxVersion = '1.3', ciphers = [] } = settings;
  const tls13 = ciphers.filter((name) => name.startsWith('TLS_'));
  const tls12 = ciphers.filter((name) => !name.startsWith('TLS_'));
  return {
    minVersion,
    maxVersion,
    ciphers: [...(tls13.length > 0 ? tls13 : TLS13_CIPHERS), ...(tls12.length > 0 ? tls12 : DEFAULT_TLS12_CIPHERS)],
  };
}
