// Replicas ask each other for their readings over HTTPS. Both ends present the certificate of one Secret, and trust
// nothing else. An address proves nothing, since a tenant's route can reach any Pod's port.
import type { SecureContextOptions } from 'node:tls';

/** A POST of `{upstreams: [[gateway, keys]]}`, answered with `{readings}`. Unknown fields are ignored. */
export const READINGS_PATH = '/v1/readings';

/** All are PEM. */
export interface PeerCredentials {
  cert: string;
  key: string;
  ca: string;
}

export function tlsOptions({ cert, key, ca }: PeerCredentials): SecureContextOptions {
  return { cert, key, ca, minVersion: 'TLSv1.3' };
}
