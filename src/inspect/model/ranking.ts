import type { Bucket, Candidate } from '../../table/candidate.ts';
import { CRITERIA } from '../../table/precedence.ts';

/** A candidate, with the hostname pattern under which a request found it. */
export interface Placed {
  candidate: Candidate<unknown>;
  pattern: string;
}

const BUCKET_NAMES: Readonly<Record<Bucket, string>> = {
  exact: 'an exact path',
  pattern: 'a regular expression',
  prefix: 'a prefix',
};

/** Names the first step at which the index put `winner` ahead. It only explains the order; the index decides it. */
export function whyAhead(winner: Placed, loser: Placed): string {
  const [first, second] = [winner.candidate, loser.candidate];
  if (winner.pattern !== loser.pattern)
    return `more specific hostname (${winner.pattern} over ${loser.pattern || 'any'})`;
  const ofIngress = whyAheadOfDecoded(first, second);
  if (ofIngress) return ofIngress;
  if (first.route.kind !== second.route.kind) return `${first.route.kind} before ${second.route.kind}`;
  if (first.route.kind === 'GRPCRoute' && first.key !== second.key) return 'more specific service or method';
  if (first.bucket !== second.bucket) return `${BUCKET_NAMES[first.bucket]} before ${BUCKET_NAMES[second.bucket]}`;
  if (first.key !== second.key) return 'longer prefix';
  return CRITERIA.find(({ score }) => score(first) !== score(second))?.name ?? 'earlier match';
}

/** Nothing if neither is an Ingress's path, or if the reason is the same as between routes. */
function whyAheadOfDecoded(first: Candidate<unknown>, second: Candidate<unknown>): string | undefined {
  const [won, lost] = [first.match.decoded, second.match.decoded];
  if (!won) return lost && 'on one host, a route goes before an Ingress unless the Ingress has the narrower path';
  if (!lost) return 'on one host, an Ingress with the narrower path goes before a route';
  if (first.bucket !== second.bucket || first.key !== second.key) return undefined;
  if (won.first) return lost.first ? "nginx's order of locations" : 'a location of a snippet before a path';
  if (won.written.length !== lost.written.length) return 'longer path as written';
  if (won.written !== lost.written) return 'path that sorts last, of two that are equally long';
  if (won.tie === lost.tie) return undefined;
  if (first.route === second.route) return 'earlier path';
  return first.route.createdAt === second.route.createdAt ? 'Ingress name that sorts last' : 'older Ingress';
}
