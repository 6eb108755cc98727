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
  if (first.route.kind !== second.route.kind) return `${first.route.kind} before ${second.route.kind}`;
  if (first.route.kind === 'GRPCRoute' && first.key !== second.key) return 'more specific service or method';
  if (first.bucket !== second.bucket) return `${BUCKET_NAMES[first.bucket]} before ${BUCKET_NAMES[second.bucket]}`;
  if (first.key !== second.key) return 'longer prefix';
  return CRITERIA.find(({ score }) => score(first) !== score(second))?.name ?? 'earlier match';
}
