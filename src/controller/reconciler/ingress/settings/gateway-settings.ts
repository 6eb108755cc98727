// The ConfigMap's keys that are about connections, and so hold for the whole Gateway.
import type { ListenerSettings } from '../../../../table/listener-settings.ts';
import { CIPHERS, type TlsSettings } from '../../../../table/listener-tls-settings.ts';
import type { Report } from '../syntax/findings.ts';
import { EVERYWHERE } from '../syntax/values.ts';
import type { ConfigValues } from './config-map.ts';

export function gatewaySettings(values: ConfigValues, report: Report): ListenerSettings | undefined {
  const clients = clientSettings(values, report);
  const protocols = values['ssl-protocols'];
  const named = values['ssl-ciphers'];
  const ciphers = named?.filter((name) => CIPHERS.includes(name));
  if (ciphers?.length !== named?.length) {
    report
      .at(['data', 'ssl-ciphers'])
      .differs('only the ciphers that are named in full, and that Headgate offers, are used');
  }
  const tls = {
    ...(protocols && tlsVersions(protocols, report.at(['data', 'ssl-protocols']))),
    ...(ciphers?.length && { ciphers }),
  };
  const hasTls = Object.keys(tls).length > 0;
  return clients || hasTls ? { ...(clients && { clients }), ...(hasTls && { tls }) } : undefined;
}

export function tlsVersions(protocols: readonly string[], report: Report): Omit<TlsSettings, 'ciphers'> {
  if (protocols.some((it) => !/^TLSv1\.[23]$/.test(it))) report.differs('versions before TLS 1.2 are never used');
  if (!protocols.includes('TLSv1.3')) return { maxVersion: '1.2' };
  return protocols.includes('TLSv1.2') ? {} : { minVersion: '1.3' };
}

function clientSettings(values: ConfigValues, report: Report): ListenerSettings['clients'] {
  const networks = values['proxy-real-ip-cidr'];
  const forwarded = (['use-forwarded-headers', 'enable-real-ip'] as const).find((key) => values[key]);
  const trusted = networks?.filter((network) => !network.endsWith('/0')) ?? [];
  if (forwarded && trusted.length === 0) {
    const cause =
      "Headgate never believes every peer's forwarding headers; list your load balancers in proxy-real-ip-cidr";
    report.at(['data', forwarded]).differs(cause);
  }
  const trusts = forwarded && trusted.length > 0;
  if (trusts && forwarded === 'enable-real-ip')
    report.at(['data', forwarded]).differs("those peers' X-Forwarded-Proto and X-Forwarded-Port are believed too");
  const proxyProtocol = values['use-proxy-protocol'] && (networks ?? EVERYWHERE);
  if (!trusts && !proxyProtocol) return undefined;
  return {
    ...(trusts && { trustedProxies: trusted, trustForwardedHost: forwarded === 'use-forwarded-headers' }),
    ...(proxyProtocol && { proxyProtocol, proxiedHttps: true }),
  };
}
