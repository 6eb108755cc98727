import { CidrSet } from '../../base/addresses/cidr-set.ts';
import { clientSettingsOf, type ListenerSettings } from '../../table/listener-settings.ts';
import { type TlsSettings, withTlsDefaults } from '../../table/listener-tls-settings.ts';
import type { ClientTrust } from '../network/client-connection.ts';
import type { AccessLog } from '../observation/access-log.ts';
import { customizeLog } from '../observation/custom-log.ts';
import type { ExchangeObserver } from '../observation/observer.ts';
import type { ProxySettings } from '../settings/settings.ts';

/** What a thread has for every Gateway. */
export interface SettingsScope {
  flags: ProxySettings;
  accessLog: AccessLog;
  /** All but the access log. */
  observers: readonly ExchangeObserver[];
}

/** A Gateway's settings over the flags. They are compiled on a change, so that no request has to consult both. */
export class LiveSettings implements ClientTrust {
  readonly trustedProxies: CidrSet;
  readonly trustForwardedHost: boolean;
  readonly proxyProtocol: CidrSet;
  readonly proxiedHttps: boolean;
  readonly tls: Required<TlsSettings>;
  readonly observers: readonly ExchangeObserver[];

  /** Throws for a network that is not valid. */
  constructor(
    readonly spec: ListenerSettings | undefined,
    { flags, accessLog, observers }: SettingsScope,
  ) {
    const clients = clientSettingsOf(spec, flags);
    this.trustedProxies = new CidrSet(clients.trustedProxies);
    this.trustForwardedHost = clients.trustForwardedHost ?? false;
    this.proxyProtocol = new CidrSet(clients.proxyProtocol);
    this.proxiedHttps = spec?.clients?.proxiedHttps ?? false;
    this.tls = withTlsDefaults(spec?.tls);
    const logs = spec?.accessLog?.enabled ?? flags.accessLog;
    this.observers = logs ? [...observers, customizeLog(accessLog, spec?.accessLog)] : observers;
  }
}
