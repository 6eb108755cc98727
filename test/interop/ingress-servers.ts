// The virtual servers that ingress-nginx makes of Ingresses. This is the reference, so it shares no code with Headgate.
import type { IngressCase } from './ingress-cases.ts';

export interface Location {
  modifier: '=' | '' | '~*';
  path: string;
  /** Without one, the default backend for all Ingresses. */
  service?: string;
  target?: string;
  /** Its `allow` and `deny` directives. */
  guard: string;
  namespace?: string;
}

export interface Server {
  /** Empty for the catch-all. */
  host: string;
  aliases: string[];
  appRoot?: string;
  locations: Location[];
}

const descending = (a: string, b: string) => Buffer.compare(Buffer.from(b), Buffer.from(a));

export function serversOf(unordered: IngressCase[]): Server[] {
  const ingresses = unordered.toSorted((a, b) => b.age - a.age || descending(a.id, b.id));
  const hosts = [...new Set(['', ...ingresses.flatMap(({ rules }) => rules.map(({ host }) => host))])];
  const membersOf = (host: string) => ingresses.filter(({ rules }) => rules.some((rule) => rule.host === host));
  const catchAll = ingresses.find(({ rules }) => rules.length === 0);

  const aliasHosts = new Map<string, string>();
  for (const ingress of ingresses) {
    for (const { host } of ingress.rules.filter(({ host }) => host)) {
      if (membersOf(host).find(({ annotations }) => annotations['server-alias']) !== ingress) continue;
      for (const alias of ingress.annotations['server-alias'].split(',')) {
        if (!hosts.includes(alias) && !aliasHosts.has(alias)) aliasHosts.set(alias, host);
      }
    }
  }

  return hosts.map((host) => {
    const members = host
      ? membersOf(host)
      : ingresses.filter((it) => it.rules.length === 0 || membersOf('').includes(it));
    return {
      host,
      aliases: [...aliasHosts].flatMap(([alias, owner]) => (owner === host ? alias : [])),
      appRoot: members.map(({ annotations }) => annotations['app-root']).find(Boolean),
      locations: locationsOf(host, members, host ? members[0] : catchAll),
    };
  });
}

function locationsOf(host: string, members: IngressCase[], fallback: IngressCase | undefined): Location[] {
  const paths = [];
  for (const { id, rules, annotations } of members) {
    for (const { path, type, service } of rules.flatMap((rule) => (rule.host === host ? rule.paths : []))) {
      const exact = type === 'Exact';
      if (paths.some((it) => it.path === path && it.exact === exact)) continue;
      const target = targetOf(annotations, path);
      const isPattern = annotations['use-regex'] === 'true' || target !== undefined;
      paths.push({ path, exact, isPattern, service, target, guard: guardOf(annotations), id });
    }
  }
  const regexMode = paths.some(({ isPattern }) => isPattern);
  if (!paths.some(({ path, exact }) => path === '/' && !exact)) {
    const { id, annotations = {}, defaultBackend: service } = fallback ?? {};
    // An Ingress without rules has no path to rewrite.
    const target = host ? targetOf(annotations, '/') : undefined;
    paths.push({ path: '/', exact: false, service, target, guard: guardOf(annotations), id });
  }
  paths.sort((a, b) => Buffer.byteLength(b.path) - Buffer.byteLength(a.path) || descending(a.path, b.path));

  const entries = paths.flatMap((entry) => {
    if (entry.exact || entry.isPattern || entry.path === '/') return entry;
    const below = { ...entry, path: entry.path.replace(/\/?$/, '/') };
    return paths.some(({ path, exact }) => exact && path === entry.path) ? below : [below, { ...entry, exact: true }];
  });
  const locations = entries.map(({ exact, path, service, target, guard, id }): Location => {
    return {
      modifier: regexMode ? '~*' : exact ? '=' : '',
      path,
      service,
      target,
      guard,
      namespace: id?.split('/')[0],
    };
  });
  return locations.filter(
    (it) => locations.find(({ modifier, path }) => modifier === it.modifier && path === it.path) === it,
  );
}

function targetOf({ 'rewrite-target': target }: IngressCase['annotations'], path: string) {
  return target === path ? undefined : target;
}

function guardOf(annotations: IngressCase['annotations']): string {
  const allowed = annotations['allowlist-source-range'] ?? annotations['whitelist-source-range'];
  const denied = annotations['denylist-source-range'];
  return (denied ? `deny ${denied};` : '') + (allowed ? `allow ${allowed}; deny all;` : '');
}

/** Each Service is the upstream of its name. Answers have their server's place in `x-server`, and `x-climbs` if a rewrite made a `..`. */
export function serverBlocks(servers: Server[], port: number, defaultUpstream: string): string {
  const quoted = (text: string) => `"${text.replaceAll('\\', '\\\\')}"`;
  const locationBlock = ({ modifier, path, service = defaultUpstream, target, guard }: Location) => `
    location ${modifier} ${quoted(modifier === '~*' ? `^${path}` : path)} {
      ${guard}
      ${target ? `set $rewrites yes; rewrite ${quoted(`(?i)${path}`)} ${target} break;` : ''}
      proxy_pass http://${service};
    }`;
  const nameOf = (host: string) =>
    host.startsWith('*') ? quoted(`~^[\\w-]+${host.slice(1).replaceAll('.', '\\.')}$`) : host || '_';
  const serverBlock = ({ host, aliases, appRoot, locations }: Server, index: number) => `
    server {
      listen 127.0.0.1:${port} ${host ? '' : 'default_server'};
      server_name ${nameOf(host)} ${aliases.join(' ')};
      set $rewrites '';
      add_header x-server ${index} always;
      add_header x-climbs $climbs always;
      ${appRoot ? `if ($uri = /) { return 302 $scheme://$http_host${appRoot}; }` : ''}
      ${host ? '' : 'location = /healthz { return 200; }'}
      ${locations.map(locationBlock).join('')}
    }`;
  const climbs = String.raw`map $rewrites$uri $climbs { "~(?s)^yes.*[/\x5c]\.\.([/\x5c;]|$)" yes; }`;
  return climbs + servers.map(serverBlock).join('');
}

/** Where nginx would put a path if it took it as it is. */
export function locationFor({ locations }: Server, path: string): Location {
  const bytes = (text: string) => Buffer.from(text).toString('latin1');
  const asPcre = (source: string) => new RegExp(`^${bytes(source).replaceAll('$', '\\n?$$')}`, 'i');
  const longestFirst = locations.toSorted((a, b) => b.path.length - a.path.length);
  return (
    locations.find((it) => it.modifier === '=' && bytes(it.path) === path) ??
    locations.find((it) => it.modifier === '~*' && asPcre(it.path).test(path)) ??
    longestFirst.find((it) => it.modifier === '' && path.startsWith(bytes(it.path)))
  );
}
