// Notes on a valid Script that would let requests pass without a word.
import { parseVariable } from '../../base/lua/ngx-variables.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { Script } from '../../table/script.ts';
import { coveringPattern } from '../model/gateway-ports.ts';
import { type Model, takesRequests } from '../model/model.ts';
import { type Finding, placeOf } from './finding.ts';

/** A comment, a long string, a quoted string, a name, or one character. The code is known to compile. */
const TOKENS = /(?:--)?\[(=*)\[.*?\]\1\]|--[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\.\.|==|\S/gs;
const QUOTED_NAME = /^["'][\w-]+["']$/;

/** `withIngresses` may have routes that `model` lacks. */
export function scriptFindings(model: Model, manifest: Manifest, withIngresses: Model): Finding[] {
  const script = manifest.kind === 'Script' ? model.table.scripts.peek(manifest.key) : undefined;
  if (script?.code.state !== 'valid') return [];
  const variables = [...unknownVariables(script.code.source)].map(
    ([name, line]): Finding => ({
      level: 'note',
      reason: 'UnknownVariable',
      ...placeOf(manifest, ['spec', 'source']),
      message: `line ${line}: ngx.var.${name} is always nil in Headgate; use a variable that docs/scripts.md lists`,
    }),
  );
  const hostnames = script.hostnames.flatMap((hostname, index): Finding | [] => {
    if ([model, withIngresses].some((it) => isServed(it, script, hostname))) return [];
    const message = `no route of namespace ${script.namespace} serves ${hostname}, so the script never runs for it; put the Script in the route's namespace`;
    return { level: 'note', reason: 'HostNotServed', ...placeOf(manifest, ['spec', 'hostnames', index]), message };
  });
  return [...variables, ...hostnames];
}

/** The first line of each. It follows `local var = ngx.var`, but not a name that is computed. */
function unknownVariables(source: string): Map<string, number> {
  const tokens = [...source.matchAll(TOKENS)].filter(([text]) => !text.startsWith('--'));
  const text = (index: number): string => tokens[index]?.[0] ?? '';
  const aliases = new Set<string>();
  const unknown = new Map<string, number>();
  for (const [at, token] of tokens.entries()) {
    const direct = token[0] === 'var' && text(at - 1) === '.' && text(at - 2) === 'ngx';
    if (!direct && (!aliases.has(token[0]) || text(at - 1) === '.')) continue;
    const [next, member] = [text(at + 1), text(at + 2)];
    const quoted = next === '[' && QUOTED_NAME.test(member) && text(at + 3) === ']';
    const name = next === '.' ? member : quoted ? member.slice(1, -1) : undefined;
    if (name === undefined) {
      if (direct && next !== '[') aliases.add(assignedName(text, at - 2));
    } else if (!parseVariable(name) && !unknown.has(name)) {
      unknown.set(name, source.slice(0, token.index).split('\n').length);
    }
  }
  return unknown;
}

/** The name that gets the value at `start`, as `b` in `local a, b = ngx.req, ngx.var`. Empty if it is not that simple. */
function assignedName(text: (index: number) => string, start: number): string {
  let at = start - 1;
  let place = 0;
  for (; /^[\w.,]+$/.test(text(at)) && start - at < 100; at--) if (text(at) === ',') place++;
  if (text(at) !== '=') return '';
  let first = at - 1;
  while (text(first - 1) === ',') first -= 2;
  return first + 2 * place < at ? text(first + 2 * place) : '';
}

function isServed({ table }: Model, { namespace }: Script, hostname: string): boolean {
  const meets = (patterns: readonly string[]): boolean =>
    coveringPattern(patterns, hostname) !== undefined ||
    patterns.some((pattern) => coveringPattern([hostname], pattern) !== undefined);
  for (const [, route] of table.routes.entries()) {
    if (route.namespace !== namespace || !takesRequests(route)) continue;
    for (const { listener, hostnames } of route.attachments) {
      if (meets(hostnames) && meets([table.listeners.peek(listener)?.hostname ?? ''])) return true;
    }
  }
  return false;
}
