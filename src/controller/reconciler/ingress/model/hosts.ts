// What holds for a whole host, whichever of its Ingresses asked for it.
import type { Filter } from '../../../../table/filter.ts';
import type { Listener } from '../../../../table/listener.ts';
import type { Template } from '../../../../table/template.ts';
import type { TlsHost } from '../../../../table/tls-host.ts';
import type { Collection } from '../../../engine/collection.ts';
import type { Fetch } from '../../../engine/derived.ts';
import { isWithin } from '../../../resources/field-path.ts';
import type { IngressOptions } from '../../../resources/ingress.ts';
import type { Inputs } from '../../inputs/inputs.ts';
import type { Annotations } from '../settings/annotations.ts';
import type { IngressConfig } from '../settings/config.ts';
import type { Snippet } from '../snippets/snippet.ts';
import { annotationField, type Findings } from '../syntax/findings.ts';
import { literalOf } from '../syntax/variables.ts';
import {
  asksForClientCertificates,
  chooseKeyPair,
  clientCertificateFilter,
  covers,
  validatesClients,
} from './certificates.ts';
import type { Claims } from './claims.ts';
import { wildcardOver } from './listeners.ts';
import { HostMembers } from './members.ts';
import type { ParsedIngress, ServedName } from './parse-ingress.ts';
import { passthroughOf } from './passthrough.ts';

/** It leaves out the certificate and most paths, so that those recompile no other Ingress. Ingresses are named by key. */
export interface Host {
  /** The only namespace that may use it, if hosts have owners. */
  owner?: string;
  first: string;
  /** Whose annotations and default backend serve the requests that no path takes. */
  fallback?: string;
  regexMode: boolean;
  aliases: string[];
  twin?: { name: string; ingress: string };
  /** Whether it was given a certificate, even the default one. */
  hasTls: boolean;
  /** The aliases that its certificate does not cover. */
  plainAliases: string[];
  appRoot?: Template;
  snippet?: { ingress: string; snippet: Snippet; usesConstants: boolean };
  /** Its paths that a `location` with a prefix must leave alone. */
  pathsInLocations: { path: string; exact: boolean }[];
  clientCertificate?: { filter: Filter; sendsCertificate: boolean };
  passthrough: boolean;
  findings: [ingress: string, findings: Findings][];
}

export interface HostInputs {
  inputs: Inputs;
  options: IngressOptions;
  claims: Claims;
  listeners: Collection<Listener>;
}

export interface HostResult {
  host: Host;
  tls: TlsHost[];
}

export function usesRegex(annotations: Annotations, path: string): boolean {
  return annotations['use-regex'] === true || rewrites(annotations, path);
}

export function rewrites({ 'rewrite-target': target }: Annotations, path: string): boolean {
  return target !== undefined && literalOf(target) !== path;
}

export function resolveHost(
  from: HostInputs,
  config: IngressConfig,
  hostname: string,
  fetch: Fetch,
): HostResult | undefined {
  const claimants = from.claims.ofHost(fetch, hostname);
  const [first] = claimants;
  if (!first) return undefined;
  const owner = from.claims.ownerOf(fetch, hostname);
  const members = new HostMembers(
    hostname,
    claimants.filter(({ metadata }) => owner === undefined || metadata.namespace === owner),
  );
  /** Those that `ingress` asks for, and that no other host has. */
  const extraNames = (ingress: ParsedIngress | undefined, role: ServedName['role']): string[] =>
    (ingress?.names ?? []).flatMap(({ name, ...wanted }) => {
      const winner =
        wanted.role === role && wanted.host === hostname ? from.claims.ofExtraName(fetch, name) : undefined;
      return winner?.host === hostname && winner.role === role ? name : [];
    });

  const aliases = extraNames(members.deciding('server-alias'), 'alias');
  const withTwin = members.all.find(({ annotations }) => annotations['from-to-www-redirect']);
  const [twin] = extraNames(withTwin, 'twin');
  const { tls, ...secured } = resolveTls(from, config, members, { aliases, twin }, fetch);
  const host: Host = {
    owner,
    first: first.key,
    fallback: (hostname ? first : members.all.find(({ isCatchAll }) => isCatchAll))?.key,
    regexMode: members.paths.some(({ ingress, entry }) => usesRegex(ingress.annotations, entry.path)),
    aliases,
    twin: twin && withTwin ? { name: twin, ingress: withTwin.key } : undefined,
    appRoot: members.decided('app-root'),
    ...resolveSnippet(members, config),
    ...secured,
    findings: members.findings,
  };
  // Without members, the name is an alias of another host, which has its TLS settings.
  return { host, tls: members.all.length > 0 ? tls : [] };
}

function resolveSnippet(members: HostMembers, config: IngressConfig): Pick<Host, 'snippet' | 'pathsInLocations'> {
  const deciding = members.deciding('server-snippet');
  const snippet = deciding?.snippets.server;
  warnOfRefusedSnippet(members);
  const locations = [snippet, config.snippets.server].flatMap((it) => it?.locations ?? []);
  return {
    snippet: snippet && deciding && { ingress: deciding.key, snippet, usesConstants: deciding.usesConstants },
    pathsInLocations: members.paths.flatMap(({ entry: { path, exact } }) =>
      locations.some((it) => path !== it.path && path.startsWith(it.path)) ? { path, exact } : [],
    ),
  };
}

/** It fails only its own Ingress's paths, or one tenant could close the host for all. So the others must be told. */
function warnOfRefusedSnippet(members: HostMembers): void {
  const field = annotationField('server-snippet');
  const refused = members.all.find(({ findings }) => findings.refusals.some((it) => isWithin(it.field, field)));
  for (const other of refused ? members.all.filter((it) => it !== refused) : []) {
    const cause = `the server-snippet of Ingress ${refused?.key} is refused, so it may not guard these paths of ${members.hostname || 'any host'} as it did; have its owner fix it`;
    members.reportOf(other).at(['spec', 'rules']).differs(cause);
  }
}

function resolveTls(
  { inputs, options, claims, listeners }: HostInputs,
  config: IngressConfig,
  members: HostMembers,
  { aliases, twin }: { aliases: string[]; twin: string | undefined },
  fetch: Fetch,
): Pick<Host, 'hasTls' | 'plainAliases' | 'clientCertificate' | 'passthrough'> & Pick<HostResult, 'tls'> {
  const { hostname } = members;
  const reader = { inputs, fetch };
  const withTls = hostname ? members.all.find(({ tls }) => tls.length > 0) : undefined;
  const keyPair = withTls && chooseKeyPair(reader, withTls, hostname, members.reportOf(withTls));
  const pairFor = (name: string) => (keyPair && covers(keyPair, name) ? keyPair : undefined);
  const verifying = members.deciding('auth-tls-secret', asksForClientCertificates);
  const filter = verifying && clientCertificateFilter(reader, verifying, hostname, config, members.reportOf(verifying));
  const clashing =
    filter && members.httpsListeners(hostname).find((key) => validatesClients(fetch.get(listeners, key)));
  if (verifying && clashing) {
    const cause = `listener ${clashing} verifies clients itself; remove this, or the Gateway's tls.frontend`;
    members.reportOf(verifying).on('auth-tls-secret').refuse(cause, 'the host answers 421 there');
  }
  const sendsCertificate = verifying?.annotations['auth-tls-pass-certificate-to-upstream'] === true;
  const passthrough = passthroughOf(members, options, config, (key) => fetch.get(listeners, key));
  const handshake = {
    clientAuthorities: filter?.type === 'clientCertificate' ? filter.authorities : undefined,
    ciphers: members.decided('ssl-ciphers'),
    clientCipherOrder: members.decided('ssl-prefer-server-ciphers') === false || undefined,
  };
  // Without an entry of its own, a name would get the client CAs and the ciphers of the wildcard host over it.
  const isUnderWildcard = (name: string) => claims.isHost(fetch, wildcardOver(name) ?? '*');
  const named = [
    { hostname, keyPair, ...handshake, passthrough },
    ...aliases.map((name) => ({ hostname: name, keyPair: pairFor(name), ...handshake })),
    ...(twin ? [{ hostname: twin, keyPair: pairFor(twin) }] : []),
  ];
  return {
    tls: named
      .filter(
        ({ hostname: name, ...settings }) => name && (Object.values(settings).some(Boolean) || isUnderWildcard(name)),
      )
      .map((it) => ({ gateway: options.gateway, listeners: members.httpsListeners(it.hostname), ...it })),
    hasTls: withTls !== undefined,
    plainAliases: keyPair ? aliases.filter((name) => !pairFor(name)) : [],
    clientCertificate: filter && { filter, sendsCertificate },
    passthrough: passthrough !== undefined,
  };
}
