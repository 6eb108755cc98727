// What holds for a whole host, whichever of its Ingresses asked for it.
import type { Filter } from '../../../../table/filter.ts';
import { routeKey } from '../../../../table/keys.ts';
import type { Listener } from '../../../../table/listener.ts';
import type { Template } from '../../../../table/template.ts';
import type { TlsHost } from '../../../../table/tls-host.ts';
import type { Collection } from '../../../engine/collection.ts';
import type { Fetch } from '../../../engine/derived.ts';
import type { IngressOptions } from '../../../resources/ingress.ts';
import type { Inputs } from '../../inputs/inputs.ts';
import { filtersOfListener } from '../../listeners/listener-filters.ts';
import { type Annotations, guardsAmong } from '../settings/annotations.ts';
import type { IngressConfig } from '../settings/config.ts';
import type { Snippet } from '../snippets/snippet.ts';
import { type Findings, noFindings, Report } from '../syntax/findings.ts';
import { literalOf } from '../syntax/variables.ts';
import type { Claims } from './claims.ts';
import { asksForClientCertificates, chooseKeyPair, clientCertificateFilter, covers } from './host-tls.ts';
import type { ParsedIngress, ServedName } from './parse-ingress.ts';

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

const MAY_REFUSE: ReadonlySet<Filter['type']> = new Set(['plugin', 'script', 'externalAuth', 'invalid']);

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
  const { inputs, options, claims } = from;
  const all = claims.ofHost(fetch, hostname);
  const [first] = all;
  if (!first) return undefined;
  const owner = options.hostOwnership ? first.metadata.namespace : undefined;
  const members = all.filter(({ metadata }) => owner === undefined || metadata.namespace === owner);
  const findings = new Map<string, Findings>();
  const reportOf = ({ key }: ParsedIngress): Report => {
    const found = findings.get(key) ?? noFindings();
    findings.set(key, found);
    return new Report(found);
  };
  /** The first that has the annotation decides. */
  const deciding = (name: keyof Annotations, has = (it: ParsedIngress) => it.annotations[name] !== undefined) => {
    const [winner, ...others] = members.filter(has);
    for (const other of others.filter((it) => `${it.annotations[name]}` !== `${winner?.annotations[name]}`)) {
      reportOf(other).on(name).ignore(`Ingress ${winner?.key} is older, and decides this for the host`);
    }
    return winner;
  };
  const extraNames = (ingress: ParsedIngress | undefined, role: ServedName['role']): string[] =>
    (ingress?.names ?? []).flatMap(({ name, ...wanted }) => {
      if (wanted.role !== role || wanted.host !== hostname) return [];
      const winner = claims.ofExtraName(fetch, name);
      return winner?.host === hostname && winner.role === role ? name : [];
    });

  const paths = winningPaths(members, hostname);
  const regexMode = paths.some(({ ingress, entry }) => usesRegex(ingress.annotations, entry.path));
  const aliases = extraNames(deciding('server-alias'), 'alias');
  const withTwin = members.find(({ annotations }) => annotations['from-to-www-redirect']);
  const [twin] = extraNames(withTwin, 'twin');
  const withSnippet = deciding('server-snippet');
  const snippet = withSnippet?.snippets.server;
  const prefixes = [snippet, config.snippets.server]
    .flatMap((it) => it?.locations ?? [])
    .filter((it) => it.path.startsWith('/'));

  const reader = { inputs, fetch };
  const withTls = hostname ? members.find(({ tls }) => tls.length > 0) : undefined;
  const keyPair = withTls && chooseKeyPair(reader, withTls, hostname, reportOf(withTls));
  const verifying = deciding('auth-tls-secret', asksForClientCertificates);
  const filter = verifying && clientCertificateFilter(reader, verifying, hostname, config, reportOf(verifying));
  const root = paths.find(({ entry }) => entry.path === '/');
  const relaying = members.find(({ annotations }) => annotations['ssl-passthrough']);
  const listeners = httpsListeners(members, hostname);
  const obstacle =
    relaying &&
    (root && hostname
      ? passthroughObstacle(from, config, members, listeners, fetch)
      : 'it needs a host with the path /');
  if (relaying && obstacle) {
    const report = reportOf(relaying).on('ssl-passthrough');
    const cause = `Headgate terminates TLS for this host, because ${obstacle}`;
    if (options.sslPassthrough && root && hostname) report.differs(cause);
    else report.ignore(cause);
  }
  const passthrough =
    relaying && root && !obstacle
      ? { route: routeKey({ kind: 'Ingress', ...root.ingress.metadata }), rule: root.entry.index }
      : undefined;

  const handshake = {
    clientAuthorities: filter?.type === 'clientCertificate' ? filter.authorities : undefined,
    ciphers: deciding('ssl-ciphers')?.annotations['ssl-ciphers'],
    clientCipherOrder:
      deciding('ssl-prefer-server-ciphers')?.annotations['ssl-prefer-server-ciphers'] === false || undefined,
  };
  const pairFor = (name: string) => (keyPair && (name === hostname || covers(keyPair, name)) ? keyPair : undefined);
  const tls = [
    { hostname, keyPair, ...handshake, passthrough },
    ...aliases.map((name) => ({ hostname: name, keyPair: pairFor(name), ...handshake })),
    ...(twin ? [{ hostname: twin, keyPair: pairFor(twin) }] : []),
  ].filter(({ hostname: name, ...settings }) => name && Object.values(settings).some(Boolean));

  return {
    tls: tls.map((it) => ({ gateway: options.gateway, listeners: httpsListeners(members, it.hostname), ...it })),
    host: {
      owner,
      first: first.key,
      fallback: (hostname ? first : members.find(({ isCatchAll }) => isCatchAll))?.key,
      regexMode,
      aliases,
      twin: twin && withTwin ? { name: twin, ingress: withTwin.key } : undefined,
      hasTls: withTls !== undefined,
      plainAliases: keyPair ? aliases.filter((name) => !pairFor(name)) : [],
      appRoot: deciding('app-root')?.annotations['app-root'],
      snippet: snippet &&
        withSnippet && { ingress: withSnippet.key, snippet, usesConstants: withSnippet.usesConstants },
      pathsInLocations: paths.flatMap(({ entry: { path, exact } }) =>
        prefixes.some((it) => path !== it.path && path.startsWith(it.path)) ? { path, exact } : [],
      ),
      clientCertificate: filter && {
        filter,
        sendsCertificate: verifying?.annotations['auth-tls-pass-certificate-to-upstream'] === true,
      },
      passthrough: passthrough !== undefined,
      findings: [...findings].filter(([, it]) => it.refusals.length + it.unresolved.length + it.notes.length > 0),
    },
  };
}

function winningPaths(members: readonly ParsedIngress[], hostname: string) {
  const taken = new Set<string>();
  return members.flatMap((ingress) =>
    ingress.paths.flatMap((entry) => {
      const id = `${entry.exact} ${entry.path}`;
      return entry.host !== hostname || taken.has(id) ? [] : taken.add(id) && { ingress, entry };
    }),
  );
}

function httpsListeners(members: readonly ParsedIngress[], name: string): string[] {
  const all = members.flatMap(({ names }) => names.flatMap((it) => (it.name === name ? it.listeners : [])));
  return [...new Set(all.flatMap(({ key, protocol }) => (protocol === 'HTTPS' ? key : [])))];
}

/** No guard can see the requests of a connection that is not decrypted. */
function passthroughObstacle(
  { options, listeners }: HostInputs,
  { defaults, globalAuth, snippets, values, refusal }: IngressConfig,
  members: readonly ParsedIngress[],
  listenerKeys: readonly string[],
  fetch: Fetch,
): string | undefined {
  if (!options.sslPassthrough) return 'it runs without --ingress-ssl-passthrough';
  for (const { key, annotations, findings } of members) {
    const [guard] = guardsAmong(annotations);
    if (guard) return `${guard} of Ingress ${key} would be skipped; remove one of the two`;
    if (findings.failsAll) return `Ingress ${key} is refused`;
  }
  const blocks = Object.keys(values).some((key) => key.startsWith('block-'));
  if (
    refusal ||
    blocks ||
    snippets.server ||
    snippets.location ||
    guardsAmong({ ...defaults, ...globalAuth }).length > 0
  ) {
    return 'a guard in the ConfigMap would be skipped';
  }
  const guarded = listenerKeys.find((key) => {
    const listener = fetch.get(listeners, key);
    const validates = listener?.tls?.mode === 'terminate' && listener.tls.clientValidation;
    return listener && (validates || filtersOfListener(listener).some(({ type }) => MAY_REFUSE.has(type)));
  });
  return guarded && `a guard of listener ${guarded} or its policies would be skipped`;
}
