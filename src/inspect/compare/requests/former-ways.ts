// A request that newly reaches a backend has no guard of its own to lose. It must have those of the way that it replaces.
import { equal } from '../../../controller/engine/equal.ts';
import { candidatesOf } from '../../../table/candidate.ts';
import { routeKey } from '../../../table/keys.ts';
import { servesHttp } from '../../../table/listener.ts';
import type { KeyedListener } from '../../model/gateway-ports.ts';
import type { Observed } from '../changes/change.ts';
import { lostGuards } from '../differences/differences.ts';
import { follow, type Outcome } from '../outcomes/outcome.ts';
import type { Entry, Port, Routing } from '../outcomes/routing.ts';
import { exampleOf, type Origin } from './examples.ts';
import { hostFor } from './host-tree.ts';
import type { Extras } from './witnesses.ts';

interface Witness {
  origin: Origin;
  path: string;
  extras: Extras;
}

interface Way {
  port: Port;
  listener: KeyedListener;
  host: string;
  path: string;
  entry?: Entry;
  /** Completes "which it had". */
  place: string;
}

/** The guards that stood on each former way to the backends of `after`, and that it lacks. */
export function guardsLeftBehind(before: Routing, witness: Witness, after: Outcome): Observed[] {
  const { origin, extras } = witness;
  if (!origin.scheme.startsWith('http') || !after.shares.some(({ backend }) => backend)) return [];
  const lossesOf = ({ port, listener, host, path, entry, place }: Way): Observed[][] => {
    const scheme = listener.protocol === 'HTTP' ? 'http' : 'https';
    return follow(before, port, exampleOf({ ...origin, scheme, host }, path, extras), entry).shares.flatMap((old) => {
      const now = after.shares.find(({ to, backend }) => backend && to === old.to);
      return now
        ? [lostGuards(old, now).map((it) => ({ ...it, message: `${it.message}, which it had ${place}` }))]
        : [];
    });
  };
  const onOtherPorts = otherPorts(before, witness).flatMap(lossesOf);
  const losses = onOtherPorts.length > 0 ? onOtherPorts : sameRule(before, witness, after).flatMap(lossesOf);
  return losses.sort((a, b) => a.length - b.length)[0] ?? [];
}

function otherPorts(before: Routing, { origin: { host, portKey }, path }: Witness): Way[] {
  return [...before.ports].flatMap(([key, port]): Way | [] => {
    const listener = port.choice.forServerName(host)?.spec;
    if (key === portKey || !listener || !servesHttp(listener)) return [];
    if (before.routesOn(listener.key).covering(host).length === 0) return [];
    return { port, listener, host, path, place: `on listener ${listener.name} of ${port.gateway}` };
  });
}

/** The rule as it was before its hosts or its matches were edited. */
function sameRule(before: Routing, witness: Witness, { matched: [now] }: Outcome): Way[] {
  const route = now && before.model.table.routes.peek(routeKey(now.route));
  if (!route) return [];
  const alike = route.rules.find(({ matches }) => equal(matches, now.rule.matches));
  const edited = route.rules.find(
    ({ index, matches }) => index === now.rule.index && !now.route.rules.some((it) => equal(it.matches, matches)),
  );
  const rule = alike ?? edited;
  return (rule ? candidatesOf(route, rule, undefined) : []).flatMap((entry) =>
    route.attachments.flatMap(({ listener: key, hostnames }) => {
      const port = [...before.ports.values()].find(({ all }) => all.some((it) => it.key === key));
      const listener = port?.all.find((it) => it.key === key);
      if (!port || !listener) return [];
      const [pattern = ''] = entry.match.hostnames ?? hostnames;
      const host = hostFor(pattern, new Set());
      const path = alike ? witness.path : entry.literalPrefix || entry.key || '/';
      return { port, listener, host, path, entry, place: `at ${pattern}${alike && pattern ? '' : path}` };
    }),
  );
}
