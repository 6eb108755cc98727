// A rule may match on a key or a token. The log of a pull request has more readers than a cluster has.
import type { NamedMatch } from '../../../table/route.ts';
import type { Change, ScopeMatch } from './change.ts';

const CREDENTIAL = /auth|cookie|credential|key|passw|secret|signature|token/i;
const HIDDEN = '(hidden)';

/** Hides the exact values of such headers and parameters. An example that needs one is dropped, with its URLs. */
export function withoutCredentials(change: Change): Change {
  const hidden = new Set<string>();
  const hide = (match: NamedMatch): NamedMatch => {
    if (match.type !== 'exact' || !CREDENTIAL.test(match.name)) return match;
    hidden.add(match.name);
    return { ...match, value: HIDDEN };
  };
  const hideIn = (it: ScopeMatch): ScopeMatch => ({
    ...it,
    headers: it.headers?.map(hide),
    query: it.query?.map(hide),
  });
  const scopes = change.scopes.map((it) => ({ ...it, matches: it.matches.map(hideIn), except: it.except.map(hideIn) }));
  if (hidden.size === 0) return change;
  const { url = '', headers = [] } = change.example ?? {};
  const sent = [...headers.map((it) => it.split(':')[0]), ...new URLSearchParams(url.split('?')[1]).keys()];
  if (change.example && !sent.some((name) => name && hidden.has(name))) return { ...change, scopes };
  const differences = change.differences.map((it) => ({ ...it, detail: undefined }));
  return { ...change, scopes, differences, example: undefined };
}
