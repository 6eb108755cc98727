// The sum of a request's header filters, so that edits which move, merge or cancel out compare as equal.
import { equal } from '../../../controller/engine/equal.ts';
import { compileCondition } from '../../../table/compile-template.ts';
import type { Filter } from '../../../table/filter.ts';
import type { Template } from '../../../table/template.ts';
import type { VariableSource } from '../../../table/variables.ts';
import { isDecidedVariable } from './effects.ts';

/** What happens to one header. The values are never printed, because people put credentials there. */
interface Edit {
  clears: boolean;
  values: string[];
}

/** By the name in lower case. */
export type HeaderEdits = ReadonlyMap<string, Edit>;

const UNTOUCHED: Edit = { clears: false, values: [] };
const UNDERSCORES = 'names with _';

/** `filters` are in the order in which they see the message. `Host` is part of the URL, and left out. */
export function sumEdits(filters: readonly Filter[], of: 'request' | 'response', source?: VariableSource): HeaderEdits {
  const edits = new Map<string, Edit>();
  const apply = (written: string, clears: boolean, value?: string): void => {
    const name = written.toLowerCase();
    const old = clears ? { clears, values: [] } : (edits.get(name) ?? UNTOUCHED);
    if (name !== 'host') edits.set(name, { ...old, values: old.values.concat(value || []) });
  };
  for (const filter of filters) {
    if (!filter.type.startsWith(of)) continue;
    if (filter.type === 'requestHeaders' || filter.type === 'responseHeaders') {
      for (const name of filter.remove) apply(name, true);
      for (const [name, value] of filter.set) apply(name, true, value);
      for (const [name, value] of filter.add) apply(name, false, value);
    } else if (filter.type === 'requestTemplates' || filter.type === 'responseTemplates') {
      const { condition } = filter;
      if (condition && !(source && isDecidedVariable(condition.variable) && compileCondition(condition)(source)))
        continue;
      if (filter.type === 'requestTemplates' && filter.dropUnderscores) apply(UNDERSCORES, true);
      const mark = filter.type === 'responseTemplates' && filter.onlySuccess ? '\0on success' : '';
      for (const [name, value] of filter.set) apply(name, true, spell(value, mark));
      for (const [name, value] of filter.add ?? []) apply(name, false, spell(value, mark));
    }
  }
  return edits;
}

/** `sent` gives what the message had. `probe` is a header that it would need for the difference to show. */
export function compareEdits(
  before: HeaderEdits,
  after: HeaderEdits,
  sent: (name: string) => string | undefined,
): { text: string; shown: boolean; probe?: string } | undefined {
  const byVerb = new Map<string, string[]>();
  let shown = false;
  let probe: string | undefined;
  for (const name of [...new Set([...before.keys(), ...after.keys()])].sort()) {
    const [old = UNTOUCHED, now = UNTOUCHED] = [before.get(name), after.get(name)];
    if (equal(old, now)) continue;
    let verb = now === UNTOUCHED ? `no longer ${verbOf(old)}` : verbOf(now);
    if (old !== UNTOUCHED && verb === verbOf(old)) verb = 'changes';
    byVerb.set(verb, [...(byVerb.get(verb) ?? []), name]);
    const result = ({ clears, values }: Edit): string =>
      [(clears ? undefined : sent(name)) ?? [], values].flat().join();
    shown ||= name !== UNDERSCORES && result(old) !== result(now);
    if (name !== UNDERSCORES && sent(name) === undefined) probe ??= `${name}: example`;
  }
  const text = [...byVerb].map(([verb, names]) => `${verb} ${names.join(', ')}`).join('; ');
  return text ? { text, shown, probe } : undefined;
}

function verbOf({ clears, values }: Edit): string {
  if (!clears) return 'adds';
  return values.length > 0 ? 'sets' : 'removes';
}

function spell(template: Template, mark: string): string {
  const text = template.map((part) => (typeof part === 'string' ? part : `\0${part.variable}\0`)).join('');
  return text && text + mark;
}
