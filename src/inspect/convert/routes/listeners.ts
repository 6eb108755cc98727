// Which listeners a converted name is served on. One with a certificate of its own gets a ListenerSet.
import { wildcardOver } from '../../../controller/reconciler/ingress/model/listeners.ts';
import type { ParsedIngress } from '../../../controller/reconciler/ingress/model/parse-ingress.ts';
import { parseListenerKey, parseNamespacedKey } from '../../../table/keys.ts';
import type { Listener } from '../../../table/listener.ts';
import { nameOfHost, Unconvertible } from '../model/output.ts';
import { type HostScope, type Scheme, unconvertible } from '../rules/scope.ts';

export interface Parent {
  kind?: 'ListenerSet';
  name: string;
  namespace: string;
  sectionName?: string;
}

export interface Parents extends Record<Scheme, Parent[]> {
  /** The one that was made for this name. */
  listenerSet?: Parent;
  /** Whether the proxy in front may have ended TLS. */
  trustsProxies: boolean;
}

type Chosen = Listener & { key: string };

export function parentsOf(scope: HostScope, members: readonly ParsedIngress[], name: string): Parents {
  const chosen = chosenListeners(scope, members, name);
  const certificate = certificateOf(scope, scope.hostname, name) ?? wildcardCertificate(scope, name);
  const secure = chosen.filter(({ protocol }) => protocol === 'HTTPS');
  const replaced = certificate ? secure.filter(({ hostname }) => hostname !== name) : [];
  if (certificate && replaced.length < secure.length) {
    scope.output.notes.add(`${name} has an HTTPS listener already. Its certificate replaces that of the Ingress.`);
  }
  const listenerSet =
    certificate && replaced.length > 0 ? addListenerSet(scope, name, certificate, replaced) : undefined;
  const kept = secure.filter((it) => !replaced.includes(it)).map(parentOf);
  return {
    http: chosen.filter(({ protocol }) => protocol === 'HTTP').map(parentOf),
    https: listenerSet ? [...kept, listenerSet] : kept,
    listenerSet,
    trustsProxies: chosen.some(
      ({ settings }) => settings?.clients?.trustedProxies?.length || settings?.clients?.proxiedHttps,
    ),
  };
}

function parentOf({ key }: Chosen): Parent {
  const { gateway, listenerSet, name: sectionName } = parseListenerKey(key);
  const { name, namespace } = parseNamespacedKey(listenerSet ?? gateway);
  return { kind: listenerSet ? 'ListenerSet' : undefined, name, namespace, sectionName };
}

/** On each port, the one with the most specific hostname gets the requests. */
function chosenListeners({ input }: HostScope, members: readonly ParsedIngress[], name: string): Chosen[] {
  const lists = members.flatMap(({ names }) => names.filter((it) => it.name === name).map((it) => it.listeners));
  if (new Set(lists.map((it) => JSON.stringify(it))).size > 1) {
    throw new Unconvertible('its Ingresses are allowed on different listeners; allow all their namespaces on each');
  }
  const all = (lists[0] ?? []).flatMap(({ key }) => {
    const listener = input.model.table.listeners.peek(key);
    return listener ? { ...listener, key } : [];
  });
  if (all.length === 0) throw new Unconvertible(`no listener of Gateway ${input.options.gateway} serves it`);
  const covers = ({ hostname }: Listener): boolean =>
    hostname === '' || hostname === name || (hostname.startsWith('*') && name.endsWith(hostname.slice(1)));
  const rank = ({ hostname }: Listener): number => (hostname === name ? Infinity : hostname.length);
  return all.filter(
    (it) => !covers(it) || !all.some((other) => other.port === it.port && covers(other) && rank(other) > rank(it)),
  );
}

/** The Secret that a name of `hostname` is served with. */
function certificateOf({ input }: HostScope, hostname: string, name: string): Parent | undefined {
  const keyPair = input.model.table.tlsHosts.peek(name)?.keyPair;
  const owner = input.ingressesOf(hostname).find(({ tls, annotations }) => tls.length > 0 && !annotations.canary);
  if (!keyPair || !owner) return undefined;
  const { namespace } = owner.metadata;
  const listing = (wanted: string | undefined) =>
    owner.tls.find(({ hosts }) => hosts?.some((it) => it.toLowerCase() === wanted));
  const holdsPair = ({ secretName }: (typeof owner.tls)[number]): boolean => {
    const certificate = input.model.store.Secret.peek(`${namespace}/${secretName}`)?.data?.['tls.crt'];
    return certificate !== undefined && Buffer.from(certificate, 'base64').toString() === keyPair.certificate;
  };
  const isSeen = keyPair.certificate !== '';
  const entry = isSeen
    ? [listing(hostname) ?? [], owner.tls].flat().find(holdsPair)
    : (listing(name) ?? listing(wildcardOver(name)));
  if (entry?.secretName) return { namespace, name: entry.secretName };
  return unconvertible(
    { ingress: owner },
    `its Secrets may or may not cover ${name}; list it in tls.hosts, or pass them too`,
  );
}

/** The name gets a listener of its own, so that it keeps the certificate when the wildcard's Ingress goes. */
function wildcardCertificate(scope: HostScope, name: string): Parent | undefined {
  const wildcard = wildcardOver(name);
  const hostname = wildcard && scope.input.hostByName.get(wildcard);
  return wildcard && hostname ? certificateOf(scope, hostname, wildcard) : undefined;
}

/** It goes beside the Secret, which then needs no grant. */
function addListenerSet(scope: HostScope, hostname: string, secret: Parent, replaced: readonly Chosen[]): Parent {
  const { input, output } = scope;
  for (const listener of replaced) requireNothingLost(scope, hostname, listener);
  const covered = hostname.startsWith('*')
    ? [...input.hostByName.keys()].filter((it) => it !== hostname && it.endsWith(hostname.slice(1)))
    : [];
  const deeper = covered.find((it) => wildcardOver(it) !== hostname);
  if (deeper) throw new Unconvertible(`its listener would take ${deeper} away from that host's Ingresses`);
  const users = [scope.hostname, ...covered].flatMap((it) => input.ingressesOf(input.hostByName.get(it) ?? it));
  const values = [...new Set([secret.namespace, ...users.map(({ metadata }) => metadata.namespace)])].sort();
  const selector = { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }] };
  const listeners = replaced.map(({ port }) => ({
    name: port === 443 ? 'https' : `https-${port}`,
    protocol: 'HTTPS',
    port,
    hostname,
    tls: { certificateRefs: [{ name: secret.name }] },
    allowedRoutes: values.length > 1 ? { namespaces: { from: 'Selector', selector } } : undefined,
  }));
  const { name, namespace } = parseNamespacedKey(input.options.gateway);
  const parentRef = { name, namespace: namespace === secret.namespace ? undefined : namespace };
  const notes = [
    !input.has('Secret', `${secret.namespace}/${secret.name}`) &&
      `Check that Secret ${secret.name} exists. Without it, handshakes fail and no longer get the default certificate.`,
    hostname.startsWith('*') &&
      'Every name under the wildcard now comes here, unless it has a listener of its own. Its routes must name this ListenerSet, and its namespace must be allowed.',
    covered.length > 0 &&
      `Convert ${covered.join(', ')} before you delete the wildcard's Ingress, which may be what turns on the redirect to HTTPS there.`,
  ].flatMap((it) => it || []);
  const added = output.add('ListenerSet', secret.namespace, nameOfHost(hostname), { parentRef, listeners }, notes);
  return { kind: 'ListenerSet', name: added, namespace: secret.namespace };
}

/** The new listener has neither the guards nor the routes of the one from which it takes the name. */
function requireNothingLost({ input }: HostScope, name: string, { key, filters, policies }: Chosen): void {
  if (filters?.length || policies?.some(({ level }) => level !== 'Gateway')) {
    throw new Unconvertible(
      `a listener of its own would lack the filters and policies of ${key}; put them on the Gateway`,
    );
  }
  const isTaken = (it: string): boolean => it === name || (name.startsWith('*') && it.endsWith(name.slice(1)));
  const route = input.routes.find(({ attachments }) =>
    attachments.some(({ listener, hostnames }) => listener === key && hostnames.some(isTaken)),
  );
  if (!route) return;
  const fix = 'give the host a ListenerSet by hand, and name that in its parentRefs';
  throw new Unconvertible(
    `a listener of its own would take HTTPS from ${route.kind} ${route.namespace}/${route.name}; ${fix}`,
  );
}
