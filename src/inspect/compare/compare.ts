// Lists the changes in traffic between two compiled sets of objects.
import { upstreamsOf } from '../../controller/reconciler/routes/references.ts';
import { isAnyHostKey, namespacedKey } from '../../table/keys.ts';
import { byPlace } from '../check/check.ts';
import { type Finding, LEVELS, placeOf } from '../check/finding.ts';
import { fieldOfRule, nameRule } from '../model/ingress-paths.ts';
import { routeTitle, ruleTitle } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import type { Change, Handling, Scope } from './changes/change.ts';
import { withoutCredentials } from './changes/credentials.ts';
import type { Outcome } from './outcomes/outcome.ts';
import { type Port, Routing, remember } from './outcomes/routing.ts';
import type { Origin } from './requests/examples.ts';
import { type Comparison, HostComparison } from './requests/host-comparison.ts';
import { fewestHosts, hostFor, isWide, treeOf } from './requests/host-tree.ts';
import { distinct, isBetterExample, messagesOf, type Region, shownBy, type Trial } from './requests/regions.ts';
import { Touched } from './requests/touched.ts';
import { Witnesses } from './requests/witnesses.ts';
import type { Sides } from './sides/sides.ts';

/** The regions that have the same two rules and the same differences. */
interface Group {
  trial: Trial;
  scopes: Scope[];
}

export function compare(sides: Sides): Change[] {
  const comparison: Comparison = {
    before: new Routing(sides.before, sides.ignoredGateways),
    after: new Routing(sides.after, sides.ignoredGateways),
    touched: new Touched(sides.before, sides.after),
    witnesses: new Witnesses(),
    doubt: sides.doubt,
  };
  const named = [sides.before, sides.after].flatMap(hostsOutsideRoutes);
  const groups = new Map<string, Group>();
  for (const portKey of [...new Set([...comparison.before.ports.keys(), ...comparison.after.ports.keys()])].sort()) {
    for (const { trial, scope } of comparePort(comparison, portKey, named)) {
      const group = remember(groups, idOf(comparison, trial), () => ({ trial, scopes: [] }));
      if (isBetterExample(trial, group.trial)) group.trial = trial;
      group.scopes.push(scope);
    }
  }
  const changes = [...groups.values()].map((group) => withoutCredentials(changeOf(sides, group)));
  const rank = ({ level, before, after }: Change): number =>
    2 * LEVELS.indexOf(level) + Number(!before.rule && !after.rule);
  return changes.sort((a, b) => rank(a) - rank(b) || byPlace(a, b));
}

function comparePort(
  comparison: Comparison,
  portKey: string,
  named: readonly string[],
): { trial: Trial; scope: Scope }[] {
  const sides = [comparison.before, comparison.after].flatMap((routing) => {
    const port = routing.ports.get(portKey);
    return port ? { routing, port } : [];
  });
  const ports = sides.map(({ port }) => port);
  const [{ gateway, port: number, assumed }] = ports as [Port];
  const port = assumed ? undefined : number;
  const name = assumed ? ports[0]?.section : undefined;
  const ofListeners = sides.flatMap(({ routing, port }) =>
    port.all.flatMap(({ key, hostname }) => [hostname, ...routing.routesOn(key).hostnames]),
  );
  const known = new Set(
    ['', ...(ports.every(({ opening }) => opening === 'raw') ? [] : [...ofListeners, ...named])].sort(),
  );

  const tree = treeOf(known);
  const found = new Map<string, Region & { scheme: string; hosts: Set<string> }>();
  // An exact host makes the best example.
  for (const pattern of [...tree.keys()].sort((a, b) => Number(isWide(a)) - Number(isWide(b)))) {
    const host = hostFor(pattern, known);
    for (const scheme of schemesOf(ports, host)) {
      for (const region of new HostComparison(comparison, { portKey, scheme, port, host }).run()) {
        const id = JSON.stringify([idOf(comparison, region.trial), scheme, region.matches, region.except]);
        remember(found, id, () => ({ ...region, scheme, hosts: new Set<string>() })).hosts.add(pattern);
      }
    }
  }
  return [...found.values()].map(({ trial, scheme, hosts, matches, except }) => ({
    trial,
    scope: { gateway, listeners: [{ scheme, port, name }], ...fewestHosts(hosts, tree), matches, except },
  }));
}

/** The hosts that a certificate, a script, or an Upstream behind `*` sets apart. */
function hostsOutsideRoutes({ table, store }: Model): string[] {
  const byHost = [...table.routes.entries()].some(([, { rules }]) => rules.flatMap(upstreamsOf).some(isAnyHostKey));
  return [
    ...[...table.tlsHosts.entries()].map(([hostname]) => hostname),
    ...[...table.scripts.entries()].flatMap(([, { hostnames }]) => hostnames),
    ...(byHost ? [...store.Upstream.entries()].map(([, { metadata }]) => metadata.name) : []),
  ];
}

function schemesOf(ports: readonly Port[], host: string): Origin['scheme'][] {
  const schemes = new Set(
    ports.flatMap(({ opening, udp, choice }): Origin['scheme'] | [] => {
      if (opening !== 'tls') return opening === 'http' ? 'http' : udp ? 'udp' : 'tcp';
      const protocol = choice.forServerName(host)?.spec.protocol;
      return protocol ? (protocol === 'TLS' ? 'tls' : 'https') : [];
    }),
  );
  if (schemes.has('https')) schemes.delete('tls');
  return [...schemes];
}

function idOf({ before, after }: Comparison, trial: Trial): string {
  return JSON.stringify([
    handlingOf(before.model, trial.before),
    handlingOf(after.model, trial.after),
    messagesOf(trial),
  ]);
}

function changeOf(sides: Sides, { trial, scopes }: Group): Change {
  const differences = trial.differences.map(({ kind, level, message, detail }) => ({ kind, level, message, detail }));
  const merged = new Map<string, Scope>();
  for (const { listeners, ...scope } of scopes) {
    const same = remember(merged, JSON.stringify(scope), () => ({ ...scope, listeners }));
    same.listeners = distinct([...same.listeners, ...listeners]).sort((a, b) => (a.port ?? 0) - (b.port ?? 0));
  }
  return {
    level: LEVELS.find((level) => differences.some((it) => it.level === level)) ?? 'note',
    differences: differences.sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level)),
    scopes: [...merged.values()],
    before: handlingOf(sides.before, trial.before),
    after: handlingOf(sides.after, trial.after),
    example: shownBy(trial) > 0 ? trial.example : undefined,
    ...(locate(sides, trial.after, true) ?? locate(sides, trial.before, false)),
  };
}

function handlingOf(model: Model, { route, rule, shares }: Outcome): Handling {
  return {
    rule: route && rule && `${routeTitle(route)} ${ruleTitle(nameRule(model, route, rule))}`,
    shares: shares.map(({ to, share, fault }) => ({ to, share, failure: fault?.answer })),
  };
}

/** Only a rule of the new side has a line in the manifests. */
function locate(
  { after, manifests }: Sides,
  { route, rule }: Outcome,
  isNew: boolean,
): Pick<Finding, 'file' | 'line'> | undefined {
  const manifest = route && manifests.find(route.kind, namespacedKey(route));
  if (!manifest || !rule) return undefined;
  const { file, line } = placeOf(manifest, isNew ? fieldOfRule(after, route, rule) : []);
  return { file, line };
}
