import type { FieldPath } from '../../resources/field-path.ts';
import { HEADGATE_GROUP } from '../../resources/names.ts';
import { type Problem, quote } from '../../resources/problem.ts';

const ISTIO_MODE = 'gateway.istio.io/tls-terminate-mode';
const ISTIO_MODES_WITHOUT_CLIENT_CERTIFICATES: ReadonlySet<string> = new Set(['SIMPLE', 'ISTIO_SIMPLE']);
/**
 * Names that ask for a peer to be authenticated, such as kgateway's `verify-certificate-hash` and
 * `verify-subject-alt-names`. It matches by wording, so that it also catches implementations that we do not know.
 */
const AUTHENTICATES_PEER =
  /mtls|mutual|one-way|verif|trust|client[-_.]?(?:auth|ca|cert|valid)|(?:^|[-_.])(?:ca|cacerts?|crl|spki)(?:$|[-_.])/i;

export interface TlsOptions {
  /** The keys that cannot be ignored safely. */
  rejections: Problem[];
  ignored: Problem[];
}

/**
 * Checks the `options` of a listener or a BackendTLSPolicy. We define none. Another implementation's key is ignored,
 * unless that would let in a peer that the key keeps out. `alternative` says how to authenticate peers here.
 */
export function checkTlsOptions(
  options: Readonly<Record<string, string>> | undefined,
  field: FieldPath,
  reason: string,
  alternative: string,
): TlsOptions {
  const found: TlsOptions = { rejections: [], ignored: [] };
  for (const key of Object.keys(options ?? {}).sort()) {
    const [domain, ...path] = key.split('/');
    // Keys without a domain are reserved for the Gateway API, and a later version may give them any meaning.
    if (path.length === 0 || domain === HEADGATE_GROUP) {
      found.rejections.push({ reason, field, cause: `${quote(key)} is not supported; Headgate defines no options` });
    } else if (authenticatesPeer(key, path.join('-'), options?.[key] ?? '')) {
      const cause = `${quote(key)} is about authenticating the peer, so it cannot be ignored; ${alternative} instead`;
      found.rejections.push({ reason, field, cause });
    } else {
      const cause = `${quote(key)} belongs to another implementation, and has no effect; remove it unless that one needs it`;
      found.ignored.push({ reason: 'UnsupportedOption', field, cause });
    }
  }
  return found;
}

function authenticatesPeer(key: string, name: string, value: string): boolean {
  if (key === ISTIO_MODE) return !ISTIO_MODES_WITHOUT_CLIENT_CERTIFICATES.has(value);
  return AUTHENTICATES_PEER.test(name) || /mutual/i.test(value);
}
