import { Family, LabelSet } from '../../base/telemetry/family.ts';
import { listenerLabel } from '../../table/keys.ts';
import type { InvalidSecretUse } from './last-good-pairs.ts';

export function invalidSecretFamilies(uses: Iterable<InvalidSecretUse>): Family[] {
  const invalid = new Family(
    'headgate_certificate_secret_invalid',
    'gauge',
    "A listener's Secret that holds no usable key pair, by what is served in its place. Valid ones have no series.",
  );
  const expiries = new Family(
    'headgate_last_good_certificate_expiry_timestamp_seconds',
    'gauge',
    'When the certificate that stands in for an invalid Secret expires, in Unix time.',
  );
  const seen = new Set<string>();
  for (const { gateway, listener, secret, expiry } of uses) {
    const labels = new LabelSet({ gateway, listener: listenerLabel(listener), secret });
    // A listener may name a Secret twice.
    if (seen.has(labels.text)) continue;
    seen.add(labels.text);
    invalid.add(labels.with({ serving: expiry === undefined ? 'none' : 'last_good' }), 1);
    if (expiry !== undefined) expiries.add(labels, expiry / 1000);
  }
  return [invalid, expiries];
}
