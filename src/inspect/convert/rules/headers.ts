// A rule has one modifier for each direction, so the edits of its filters are merged.
import { CORS_DEFAULTS, ORIGIN } from '../../../controller/reconciler/ingress/rules/cors.ts';
import type { HeaderTemplates } from '../../../table/filter.ts';
import { NOTES } from '../model/yaml.ts';
import { flatten, type RouteFilter, type RuleScope, spell, unconvertible } from './scope.ts';
import { USE_A_SCRIPT } from './steps.ts';

type Direction = 'request' | 'response';

/** The headers that a route's backend gets anyway, and the variables that ask for no more than that. */
const WRITTEN_BY_THE_PROXY: ReadonlyMap<string, RegExp> = new Map([
  ['host', /^\$(?:host|http_host|best_http_host)$/],
  ['x-forwarded-for', /^\$(?:remote_addr|proxy_add_x_forwarded_for)$/],
  ['x-forwarded-host', /^\$(?:host|http_host|best_http_host)$/],
  ['x-forwarded-port', /^\$(?:server|pass)_port$/],
  ['x-forwarded-proto', /^\$(?:pass_access_)?scheme$/],
  ['x-real-ip', /^\$remote_addr$/],
  ['x-request-id', /^\$req_id$/],
]);

/** An Ingress replaces these, so a backend may trust them. No filter can write them, so a client's are removed. */
export const NO_LONGER_WRITTEN: ReadonlyMap<string, string> = new Map([
  ['proxy', ''],
  ['x-forwarded-scheme', '$pass_access_scheme'],
  ['x-original-forwarded-for', '$original_forwarded_for'],
  ['x-original-forwarded-host', '$original_forwarded_host'],
  ['x-scheme', '$pass_access_scheme'],
]);

export class HeaderEdits {
  readonly notes: string[] = [];
  /** By the name in lower case. Without `replaces`, the values are added to those that are there. */
  readonly #edits = new Map<string, { name: string; replaces: boolean; values: string[] }>();

  constructor(private readonly direction: Direction) {}

  /** An empty value removes it. */
  set(name: string, value: string): void {
    this.#edits.set(name.toLowerCase(), { name, replaces: true, values: value ? [value] : [] });
  }

  /** Takes an edit out, and gives its value. */
  take(lowerCaseName: string): string | undefined {
    const [value] = this.#edits.get(lowerCaseName)?.values ?? [];
    this.#edits.delete(lowerCaseName);
    return value;
  }

  include(scope: RuleScope, { condition, set, add = [] }: HeaderTemplates): void {
    for (const edit of [...set, ...add]) {
      const [name, template] = edit;
      const key = name.toLowerCase();
      if (condition) unconvertible(scope, `a snippet edits the header ${name} in an if; ${USE_A_SCRIPT}`);
      const isUsual =
        WRITTEN_BY_THE_PROXY.get(key)?.test(spell(template)) || NO_LONGER_WRITTEN.get(key) === spell(template);
      if (this.direction === 'request' && isUsual) continue;
      const value = flatten(template);
      if (value.includes('\0')) {
        unconvertible(scope, `no filter can set the header ${name} to ${spell(template)}; ${USE_A_SCRIPT}`);
      }
      const earlier = this.#edits.get(key) ?? { name, replaces: false, values: [] };
      if (key === 'set-cookie' && earlier.values.length > 0)
        unconvertible(scope, 'a filter can add only one Set-Cookie');
      if (!add.includes(edit)) this.set(name, value);
      else if (value) this.#edits.set(key, { ...earlier, values: [...earlier.values, value] });
    }
  }

  /** An Ingress drops every header with `_` in its name, which many backends would take for the one with `-`. */
  removeUnderscoreSpellings(): void {
    for (const { name } of [...this.#edits.values()]) {
      const other = name.replaceAll('-', '_');
      if (!this.#edits.has(other.toLowerCase())) this.set(other, '');
      if (/-.*-/.test(name)) this.notes.push(`A client's ${name} that mixes - and _ in its name now passes.`);
    }
  }

  toFilters({ withRemovals = true } = {}): RouteFilter[] {
    const edits = [...this.#edits.values()].filter(({ values }) => withRemovals || values.length > 0);
    if (edits.length === 0) return [];
    const listed = (replaces: boolean) =>
      edits.flatMap(({ name, values, ...it }) =>
        it.replaces === replaces && values.length > 0 ? { name, value: values.join(', ') } : [],
      );
    const remove = edits.flatMap(({ name, values }) => (values.length > 0 ? [] : name));
    const [set, add] = [listed(true), listed(false)];
    const lists = Object.entries({ set, add, remove }).filter(([, list]) => list.length > 0);
    const type = this.direction === 'request' ? 'RequestHeaderModifier' : 'ResponseHeaderModifier';
    return [{ type, [`${this.direction}HeaderModifier`]: Object.fromEntries(lists), [NOTES]: this.notes }];
  }
}

export function corsFilter({ settings }: RuleScope): RouteFilter[] {
  const list = (text = ''): string[] => {
    const items = [...new Set(text.split(/[\s,]+/).filter(Boolean))];
    return items.includes('*') ? ['*'] : items;
  };
  const allowOrigins = originsOf(settings['cors-allow-origin'] ?? '*');
  if (allowOrigins.length === 0) return [];
  const wantsCredentials = settings['cors-allow-credentials'] !== false;
  const anyOrigin = allowOrigins.includes('*');
  const exposed = list(settings['cors-expose-headers']);
  const cors = {
    allowOrigins,
    allowCredentials: (wantsCredentials && !anyOrigin) || undefined,
    allowMethods: list((settings['cors-allow-methods'] ?? CORS_DEFAULTS.methods).toUpperCase()),
    allowHeaders: list(settings['cors-allow-headers'] ?? CORS_DEFAULTS.headers),
    exposeHeaders: exposed.length > 0 ? exposed : undefined,
    maxAge: Math.max(settings['cors-max-age'] ?? CORS_DEFAULTS.maxAge, 1),
  };
  const notes = [
    'Only a preflight gets 204, and any other OPTIONS goes on. The origin is echoed, and only a request that has one gets CORS headers.',
    anyOrigin &&
      wantsCredentials &&
      'allowCredentials is left out. Browsers ignored it beside *, and here it would let every site use them.',
    allowOrigins.some((it) => it.includes('*.')) && 'A * in an origin now covers several labels.',
    wantsCredentials &&
      !anyOrigin &&
      [cors.allowMethods, cors.allowHeaders, exposed].flat().includes('*') &&
      'A * among the methods or headers now holds for requests with credentials too.',
  ];
  return [{ type: 'CORS', cors, [NOTES]: notes.flatMap((it) => it || []) }];
}

/** One that the Ingress skips must not become valid here. */
function originsOf(text: string): string[] {
  const written = text.split(',').map((it) => it.trim());
  return written.includes('*') ? ['*'] : [...new Set(written.filter((it) => ORIGIN.test(it)))];
}
