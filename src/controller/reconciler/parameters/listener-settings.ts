// The chart's defaults pass through no schema, so every value is checked here, its type included.
import { parseSubnet } from '../../../base/addresses/cidr-set.ts';
import { isToken } from '../../../base/http/syntax.ts';
import {
  type AccessLogField,
  type AccessLogSettings,
  type ClientSettings,
  isCredentialHeader,
  type ListenerSettings,
  LOG_FIELDS,
} from '../../../table/listener-settings.ts';
import { CIPHERS, TLS_VERSIONS, type TlsSettings, type TlsVersion } from '../../../table/listener-tls-settings.ts';
import type { FieldPath } from '../../resources/field-path.ts';
import type { ListenerParameters } from '../../resources/gateway-parameters.ts';
import { type Problem, quote } from '../../resources/problem.ts';

type Refuse = (field: FieldPath, cause: string) => undefined;
type Reader<T> = (value: unknown, field: FieldPath, refuse: Refuse) => T | undefined;

const readSettings = objectOf<ListenerSettings>({
  clients: objectOf<Partial<Omit<ClientSettings, 'proxiedHttps'>>>({
    trustedProxies: listOf(readNetwork),
    trustForwardedHost: readBoolean,
    proxyProtocol: listOf(readNetwork),
  }),
  tls: objectOf<TlsSettings>({
    minVersion: readVersion,
    maxVersion: readVersion,
    ciphers: nonEmpty(listOf(readCipher)),
  }),
  accessLog: objectOf<AccessLogSettings>({
    enabled: readBoolean,
    fields: nonEmpty(listOf(readLogField)),
    requestHeaders: listOf(readHeaderName),
    responseHeaders: listOf(readHeaderName),
  }),
});

/**
 * Each problem's field starts at `clients`, `tls` or `accessLog`. `settings` is absent if nothing is set, or if there is
 * a problem. It takes one layer of parameters as well as all of them merged, so no field requires another.
 */
export function compileListenerSettings({ clients, tls, accessLog }: ListenerParameters): {
  settings: ListenerSettings | undefined;
  problems: Problem[];
} {
  const problems: Problem[] = [];
  const refuse: Refuse = (field, cause) => void problems.push({ reason: 'InvalidParameters', field, cause });
  const settings = readSettings({ clients, tls, accessLog }, [], refuse);
  const { minVersion, maxVersion } = settings?.tls ?? {};
  if (minVersion && maxVersion && TLS_VERSIONS.indexOf(minVersion) > TLS_VERSIONS.indexOf(maxVersion)) {
    refuse(['tls', 'minVersion'], `${minVersion} is above maxVersion ${maxVersion}; lower it, or raise maxVersion`);
  }
  return { settings: problems.length > 0 ? undefined : settings, problems };
}

/** A null field is unset, as it is in Helm. An object with no field set is absent. */
function objectOf<T>(readers: { [K in keyof T]-?: Reader<T[K]> }): Reader<T> {
  const known = new Map<string, Reader<unknown>>(Object.entries(readers));
  const names = [...known.keys()].join(', ');
  return (value, field, refuse) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) {
      return refuse(field, `${shown(value)} is not an object; write one with any of ${names}`);
    }
    const entries = Object.entries(value).flatMap(([name, given]) => {
      if (given === undefined || given === null) return [];
      const path = [...field, name];
      const read = known.get(name);
      const result = read ? read(given, path, refuse) : refuse(path, `there is no such field; use one of ${names}`);
      return result === undefined ? [] : [[name, result]];
    });
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
}

/** A repeated item is kept once. */
function listOf<T>(readItem: Reader<T>): Reader<T[]> {
  return (value, field, refuse) => {
    if (!Array.isArray(value)) return refuse(field, `${shown(value)} is not a list; write it in square brackets`);
    const items = value.map((item, index) => readItem(item, [...field, index], refuse));
    return [...new Set(items.filter((item) => item !== undefined))];
  };
}

function nonEmpty<T>(readList: Reader<T[]>): Reader<T[]> {
  return (value, field, refuse) =>
    Array.isArray(value) && value.length === 0
      ? refuse(field, 'the list is empty; name at least one, or remove it for the defaults')
      : readList(value, field, refuse);
}

function readBoolean(value: unknown, field: FieldPath, refuse: Refuse): boolean | undefined {
  if (typeof value === 'boolean') return value;
  return refuse(field, `${shown(value)} is not a boolean; write true or false, without quotes`);
}

function readNetwork(value: unknown, field: FieldPath, refuse: Refuse): string | undefined {
  if (typeof value === 'string' && !value.includes('%') && parseSubnet(value)) return value;
  return refuse(field, `${shown(value)} is not an IP address or a CIDR range; write one such as 10.0.0.0/8`);
}

function readVersion(value: unknown, field: FieldPath, refuse: Refuse): TlsVersion | undefined {
  return (
    TLS_VERSIONS.find((version) => version === value) ??
    refuse(field, `${shown(value)} is not supported; use ${TLS_VERSIONS.map(quote).join(' or ')}, in quotes`)
  );
}

function readCipher(value: unknown, field: FieldPath, refuse: Refuse): string | undefined {
  return (
    CIPHERS.find((name) => name === value) ??
    refuse(field, `${shown(value)} is not a supported cipher; use one of ${CIPHERS.join(', ')}`)
  );
}

function readLogField(value: unknown, field: FieldPath, refuse: Refuse): AccessLogField | undefined {
  return (
    LOG_FIELDS.find((name) => name === value) ??
    refuse(field, `${shown(value)} is not a field of the access log; use one of ${LOG_FIELDS.join(', ')}`)
  );
}

function readHeaderName(value: unknown, field: FieldPath, refuse: Refuse): string | undefined {
  if (typeof value !== 'string' || !isToken(value)) {
    return refuse(field, `${shown(value)} is not a header name; write one such as X-Tenant`);
  }
  const name = value.toLowerCase();
  if (!isCredentialHeader(name)) return name;
  return refuse(field, `${shown(value)} carries credentials, which are never logged; remove it`);
}

function shown(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value !== 'object' || value === null) return String(value);
  return Array.isArray(value) ? 'a list' : 'an object';
}
