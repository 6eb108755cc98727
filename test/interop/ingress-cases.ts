// Random sets of Ingresses and requests, from so few names that they often collide.

export interface PathCase {
  path: string;
  type: 'Exact' | 'Prefix' | 'ImplementationSpecific';
  /** Each path has its own, so the backend shows which path was chosen. */
  service: string;
}

export interface IngressCase {
  id: string;
  /** A greater one is older. */
  age: number;
  annotations: Record<string, string>;
  rules: { host: string; paths: PathCase[] }[];
  defaultBackend?: string;
}

export interface Case {
  ingresses: IngressCase[];
  requests: { host: string; target: string }[];
}

export const NAMESPACES = ['default', 'shop'];
export const SERVICES = Array.from({ length: 48 }, (_, i) => `s${i}`);

const HOSTS = ['a.test', 'a.test', 'a.test', 'b.test', 'x.w.test', '*.w.test', ''];
const ALIASES = ['alias.test', 'b.test', 'y.w.test', 'alias.test,other.test'];
const OTHER_HOSTS = ['alias.test', 'other.test', 'y.w.test', 'x.y.w.test', 'w.test', 'y~z.w.test', 'unknown.test'];
const PATHS = ['/', '/', '/a', '/a', '/a/', '/A', '/ab', '/a.b', '/a/b', '/a/b/', '/b', '/b/', '/api', '/api/v1', '/é'];
const PATTERNS = [
  '/a(/|$)(.*)',
  '/a/(.*)',
  '/a(.*)',
  '/(.*)',
  '/(a|b)/(.+)',
  '/api/v[0-9]+/?([^/]*)',
  '/a$',
  '/b|/v1',
  '/.*\\.css$',
  '/(?!api)',
  '/(?!a/|b$)(.*)',
  '/a/((?!b).*)',
];
const TARGETS = ['/', '/a', '/new', '/$1', '/$2', '/$2', '/new/$1/$2', '/new$1', '$9', 'https://to.test/$1'];
const GUARDS = [
  { 'whitelist-source-range': '10.0.0.0/8' },
  { 'allowlist-source-range': '127.0.0.0/8' },
  { 'denylist-source-range': '127.0.0.1' },
];

/** One character for each byte. */
const RAW_E_ACUTE = '\xc3\xa9';
const SEGMENTS = ['a', 'a', 'a', 'b', 'b', 'A', 'ab', 'a.b', 'axb', 'api', 'API', 'v1', 'x', 'x.css', '%C3%A9'];
const ODD_SEGMENTS = [
  ...['', '.', '..', '%2e', '%2E%2e', '..%2F', '..%2fa', 'a%2Fb', '%2F', 'a..', '...'],
  ...['%61', '%41pi', 'a%20b', 'a+b', '%2B%3A%40', '%3F', '%23', '%25', '%2561', '%26='],
  ...['%0A', 'a%0A', 'b%0A', '%22%3C%7B%7C', "~!$'*,"],
  ...['a;x', ';', '..;', 'a%3Bx', 'a%5Cb', RAW_E_ACUTE, '%c3%89', '%FF', '%', '%zz', '%4', '%00'],
];
const QUERIES = ['?', '?q=1', '?q=1&r=/../%2F', '?q=%zz+?', `?${RAW_E_ACUTE}`];

class Dice {
  constructor(private state: number) {}

  /** A linear congruential generator, of which only the high bits are used. */
  below(limit: number): number {
    this.state = (Math.imul(this.state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * limit);
  }

  oneIn(count: number): boolean {
    return this.below(count) === 0;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)];
  }

  several<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: least + this.below(most - least + 1) }, (_, index) => make(index));
  }
}

export function generateCases(seed: number, count: number, requests: number): Case[] {
  const dice = new Dice(Math.imul(seed, 0x9e3779b1));
  return Array.from({ length: count }, () => {
    const services = SERVICES.values();
    const mayUsePatterns = dice.oneIn(2);
    const ingresses = dice.several(2, 6, (i) => someIngress(dice, i, mayUsePatterns, () => services.next().value));
    return { ingresses, requests: dice.several(requests, requests, () => someRequest(dice, ingresses)) };
  });
}

function someIngress(dice: Dice, index: number, mayUsePatterns: boolean, nextService: () => string): IngressCase {
  const annotations = {
    ...(mayUsePatterns && dice.oneIn(3) && { 'use-regex': 'true' }),
    ...(mayUsePatterns && dice.oneIn(2) && { 'rewrite-target': dice.pick(TARGETS) }),
    ...(dice.oneIn(5) && { 'server-alias': dice.pick(ALIASES) }),
    ...(dice.oneIn(12) && { 'app-root': '/start' }),
    ...(dice.oneIn(5) && dice.pick(GUARDS)),
  };
  const hasPatterns = 'use-regex' in annotations || 'rewrite-target' in annotations;
  const somePath = (): PathCase =>
    hasPatterns && !dice.oneIn(3)
      ? { path: dice.pick(PATTERNS), type: 'ImplementationSpecific', service: nextService() }
      : {
          path: dice.pick(PATHS),
          type: dice.pick(['Exact', 'Prefix', 'Prefix', 'ImplementationSpecific']),
          service: nextService(),
        };
  const someRule = () => ({ host: dice.pick(HOSTS), paths: dice.several(1, 3, somePath) });
  const rules = dice.oneIn(12) ? [] : dice.several(1, 'server-alias' in annotations ? 1 : 2, someRule);
  const defaultBackend = rules.length === 0 || dice.oneIn(4) ? nextService() : undefined;
  return { id: `${dice.pick(NAMESPACES)}/i${index}`, age: dice.below(3), annotations, rules, defaultBackend };
}

function someRequest(dice: Dice, ingresses: IngressCase[]) {
  const rule = dice.pick(ingresses.flatMap(({ rules }) => rules));
  let host = rule?.host && !dice.oneIn(4) ? rule.host.replace('*', 'z_1') : dice.pick(OTHER_HOSTS);
  if (dice.oneIn(8)) host = host.toUpperCase();
  if (dice.oneIn(8)) host += '.';
  if (dice.oneIn(8)) host += ':8080';

  const written = rule && dice.oneIn(2) ? /^[\w/.é]*/.exec(dice.pick(rule.paths).path)[0] : '';
  const segments = encodeURI(written).split('/').filter(Boolean);
  segments.push(...dice.several(0, written ? 1 : 3, () => dice.pick(SEGMENTS)));
  for (const odd of dice.oneIn(2) ? dice.several(1, 2, () => dice.pick(ODD_SEGMENTS)) : []) {
    segments.splice(dice.below(segments.length + 1), 0, odd);
  }
  if (written && dice.oneIn(10)) segments.push(`..%2F${dice.pick(SEGMENTS)}`);
  if (dice.oneIn(5)) segments.push('');
  const path = dice.oneIn(60) ? '/healthz' : `/${segments.join('/')}`;
  return { host, target: path + (dice.oneIn(4) ? dice.pick(QUERIES) : '') };
}
