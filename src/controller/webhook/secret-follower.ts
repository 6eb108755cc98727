import type { Logger } from '../../base/telemetry/logger.ts';
import type { ApiObject, Target } from '../kube/api.ts';
import type { KubeClient } from '../kube/client.ts';
import { messageOf } from '../kube/errors.ts';
import { Informer } from '../kube/informer.ts';
import { decode, type KeyPair, readPair, type SecretData } from './key-pair.ts';

export interface SecretObject extends ApiObject {
  data?: SecretData;
}

export interface SecretSettings {
  client: KubeClient;
  log: Logger;
  namespace: string;
  secret: string;
  /** The name that clients dial. */
  host: string;
  /** For the log: what presents the certificate, if not the webhook. */
  user?: string;
}

export function secretTarget({ namespace, secret }: SecretSettings): Target {
  return { group: '', version: 'v1', plural: 'secrets', namespace, name: secret };
}

/** Watches one object, in the way that an RBAC rule with `resourceNames` allows. */
export function followObject<T extends ApiObject>(
  { client, log }: Pick<SecretSettings, 'client' | 'log'>,
  { name, ...resource }: Target,
  onChange: (object: T | undefined) => void,
): Informer {
  let exists = false;
  const notify = (object?: ApiObject): void => {
    exists = object !== undefined;
    onChange(object as T | undefined);
  };
  const mirror = {
    put: (_key: string, object: ApiObject) => notify(object),
    remove: () => notify(),
    listed: () => exists || notify(),
  };
  const informer = new Informer(client, mirror, log, { fieldSelector: `metadata.name=${name}` });
  informer.follow(resource);
  return informer;
}

/**
 * Presents each usable certificate that the Secret holds, whoever wrote it. An unusable one leaves the last in place.
 * `trust` gets the CA bundle that comes with a usable one, before that is presented.
 */
export function followCertificate(
  settings: SecretSettings,
  present: (pair: KeyPair) => void,
  trust?: (bundle: string) => void,
): Informer {
  const { log, secret, host, user = 'the webhook' } = settings;
  let presented: string | undefined;
  const warn = (cause?: string) => log.warn({ secret, cause }, `waiting for a certificate in ${user}'s Secret`);
  return followObject<SecretObject>(settings, secretTarget(settings), (object) => {
    if (!object) return warn('it does not exist');
    const { pair, problem } = readPair(object.data ?? {}, 'tls', host);
    if (!pair) return warn(problem);
    const bundle = decode(object.data?.['ca.crt']);
    if (bundle) trust?.(bundle);
    if (pair.cert === presented) return;
    try {
      present(pair);
      presented = pair.cert;
      log.info({ secret, expires: new Date(pair.expiresAt) }, `${user} has a new certificate`);
    } catch (error) {
      warn(messageOf(error));
    }
  });
}
