// A rule may match on a key or a token, or put one in a URL. The log of a pull request has more readers than a cluster has.
import type { NamedMatch } from '../../../table/route.ts';
import type { Change, ScopeMatch } from './change.ts';

const CREDENTIAL = /auth|cookie|credential|key|passw|secret|signature|token/i;
const PARAMETER = /([?&][^=&\s]*=)[^&\s]*/g;
const HIDDEN = '(hidden)';

/** Hides the exact values of such headers and parameters. An example that needs one is dropped. */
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
  const { url = '', headers = [] } = change.example ?? {};
  const sent = [...headers.map((it) => it.split(':')[0]), ...new URLSearchParams(url.split('?')[1]).keys()];
  const example = sent.some((name) => name && hidden.has(name)) ? undefined : change.example;
  const differences = change.differences.map((it) => ({ ...it, detail: it.detail && hideInUrls(it.detail) }));
  return { ...change, scopes, differences, example };
}

function hideInUrls(text: string): string {
  return text.replace(PARAMETER, (whole, start: string) => (CREDENTIAL.test(start) ? start + HIDDEN : whole));
}
