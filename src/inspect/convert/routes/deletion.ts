// Beside a route, an Ingress's path wins if its fixed start is longer. So an Ingress that is deleted too early can leave
// the requests of its pattern to another one, which may have no guard.
import { RE2JS } from 're2js';
import { trimPrefix } from '../../../base/http/path.ts';
import { literalPrefix, mayMatchSameText, type Program } from '../../../base/regex/program.ts';
import { usesRegex } from '../../../controller/reconciler/ingress/model/hosts.ts';
import type { ParsedIngress } from '../../../controller/reconciler/ingress/model/parse-ingress.ts';
import { guardsAmong } from '../../../controller/reconciler/ingress/settings/annotations.ts';
import { Unconvertible } from '../model/output.ts';
import type { Candidate, HostScope } from '../rules/scope.ts';
import { candidatesOf } from './candidates.ts';

interface Ranked {
  /** The key of the Ingress with which it goes. */
  owner: string | undefined;
  program: Program | undefined;
  /** The length of its fixed start as a route, and the most that it can be as an Ingress's path. */
  asRoute: number;
  asIngress: number;
}

/** Where the order is free, those go last that guard a path or give the others their certificate. */
export function orderOfDeletion(scope: HostScope): ParsedIngress[] {
  const weight = ({ annotations, tls }: ParsedIngress): number =>
    (annotations['server-snippet'] ? 4 : 0) + (guardsAmong(annotations).length > 0 ? 2 : 0) + (tls.length > 0 ? 1 : 0);
  const left = scope.input
    .ingressesOf(scope.hostname)
    .toReversed()
    .sort((a, b) => weight(a) - weight(b));
  const constraints = left.length > 1 ? constraintsOf(scope) : [];
  for (const [earlier, later] of constraints) {
    scope.output.notes.add(`Delete ${earlier} before ${later}, or it takes requests from that one's patterns.`);
  }
  const order: ParsedIngress[] = [];
  const waits = ({ key }: ParsedIngress): boolean =>
    constraints.some(([earlier, later]) => later === key && left.some((it) => it.key === earlier));
  while (left.length > 0) {
    const next = left.findIndex((it) => !waits(it));
    if (next < 0) {
      throw new Unconvertible(
        "whichever Ingress is deleted first, another would take its patterns' requests; merge them",
      );
    }
    order.push(...left.splice(next, 1));
  }
  return order;
}

function constraintsOf(scope: HostScope): [earlier: string, later: string][] {
  const ranked = candidatesOf(scope, scope.hostname).flatMap((it) =>
    it.match.decoded?.lastResort ? [] : rank(scope, it),
  );
  return ranked.flatMap(({ owner, program, asRoute }, i) =>
    ranked.slice(i + 1).flatMap((other): [string, string][] => {
      if (!owner || !other.owner || owner === other.owner || !program || other.asIngress <= asRoute) return [];
      return !other.program || mayMatchSameText(program, other.program) ? [[other.owner, owner]] : [];
    }),
  );
}

function rank({ input, hostname }: HostScope, { ingress, rule, match: { path, decoded } }: Candidate): Ranked {
  const program: Program | undefined = path.type === 'regex' ? RE2JS.compile(path.value).re2().prog : undefined;
  const asRoute = trimPrefix(program ? literalPrefix(program) : 'value' in path ? path.value : '').length;
  const entry = decoded && ingress.paths.find(({ index }) => index === rule.index);
  if (!entry) return { owner: input.host(hostname)?.snippet?.ingress, program, asRoute, asIngress: asRoute };
  // The host leaves regex mode with the last Ingress that asks for it.
  const asPlain = entry.exact ? Infinity : trimPrefix(entry.path).length;
  return {
    owner: ingress.key,
    program,
    asRoute,
    asIngress: usesRegex(ingress.annotations, entry.path) ? asRoute : asPlain,
  };
}
