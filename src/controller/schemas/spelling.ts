import { distance } from 'fastest-levenshtein';

/** The candidate that `word` most likely misspells, if any is within `limit` edits. Case is ignored. */
export function nearest(word: string, candidates: readonly string[], limit = word.length > 3 ? 2 : 1) {
  let best: string | undefined;
  let least = limit + 1;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= least) continue;
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}
