import { ANNOTATION_PREFIX } from '../../../resources/ingress.ts';
import { quote } from '../../../resources/problem.ts';
import type { Report } from '../syntax/findings.ts';
import { ANNOTATIONS, type Annotations, type Honoured, type Skipped } from './annotations.ts';

/** The older spellings, and the names that replace them. Where both are set, the newer decides. */
const NEWER_NAMES: ReadonlyMap<string, string> = new Map([
  ['whitelist-source-range', 'allowlist-source-range'],
  ['limit-whitelist', 'limit-allowlist'],
]);

/** A variable, a pattern or a lookaround: nginx may accept what we cannot read. */
const NGINX_ONLY = /\$[a-z{]|(?:^|[\s,])~|\(\?/i;

/** Names and values, without the prefix. Other annotations are left out. */
export function nginxAnnotations(all: Record<string, string> = {}): Map<string, string> {
  const own = Object.entries(all).filter(([name]) => name.startsWith(ANNOTATION_PREFIX));
  return new Map(own.map(([name, text]) => [name.slice(ANNOTATION_PREFIX.length), text.trim()]));
}

/** `invalid` names those whose values refuse the Ingress. `reportOf` gives the field of a name. */
export function readAnnotations(
  texts: ReadonlyMap<string, string>,
  defined: readonly string[],
  reportOf: (name: string) => Report,
): { values: Annotations; invalid: string[] } {
  const values: Record<string, unknown> = {};
  const invalid: string[] = [];
  for (const [name, text] of texts) {
    const row = ANNOTATIONS.get(name);
    const report = reportOf(name);
    const newer = NEWER_NAMES.get(name);
    // Charts render an empty value for one that is unset. An empty allow list, though, admits nobody.
    if (text === '' && (newer ?? name) !== 'allowlist-source-range') continue;
    if (!row) report.ignore('ingress-nginx has no such annotation; correct or remove it');
    else if (newer && texts.has(newer)) report.ignore(`${newer} replaces it; remove one of the two`);
    else if ('outcome' in row) reportSkipped(row, text, report);
    else {
      const value = readValue(row, text, defined, report);
      if (value !== undefined) values[newer ?? name] = value;
      else if (row.role) invalid.push(name);
    }
  }
  return { values, invalid };
}

export function readValue<T>(
  { type, role }: Omit<Honoured<T>, 'effect'>,
  text: string,
  defined: readonly string[],
  report: Report,
): T | undefined {
  const value = type.parse(text, defined);
  if (value !== undefined) return value;
  // A URL may hold a password or a token.
  const cause = `${text.includes('://') ? 'the value' : quote(text)} is not valid; it must be ${type.expects}`;
  if (role) return report.refuse(cause);
  const ignored = `${cause}, so it is ignored`;
  return NGINX_ONLY.test(text) ? report.differs(ignored) : report.ignore(ignored);
}

function reportSkipped({ outcome, why, harmless }: Skipped, text: string, report: Report): void {
  if (harmless?.test(text)) return;
  if (outcome === 'refuses') report.refuse(`${why}; guard the paths in another way, and remove this`);
  else if (outcome === 'differs') report.differs(`it is skipped. ${why}`);
  else report.ignore(`it is not needed. ${why}`);
}
