// Changes in traffic as text for people.
import type { Finding } from '../inspect/check/finding.ts';
import type { Change, Difference, Example } from '../inspect/compare/changes/change.ts';
import { describeScope, listSome } from '../inspect/compare/changes/scope-wording.ts';
import { counted } from '../inspect/model/labels.ts';
import { type Paint, printable } from './report.ts';

type Block = [Change, ...Change[]];

/** Changes that would repeat more lines than this, as those by a Gateway's policy do, are printed as one. */
const MAX_REPEATED_LINES = 4;
const MAX_SCOPES = 5;
/** The gravest come first. */
const MAX_BLOCKS = 50;
const SEE_JSON = '-o json lists them all';
const LABEL_WIDTH = 9;
const NEEDS_NO_QUOTES = /^[\w%+,./:=@-]+$/;

/** A block of lines for each change. */
export function formatChanges(changes: readonly Change[], paint: Paint): string[] {
  const { blocks, rest } = firstBlocks(changes);
  const listed = blocks.map((block) => {
    const [{ differences, example, file, line }] = block;
    const scopes = scopesOf(block);
    const more = scopes.length > MAX_SCOPES ? [`and ${scopes.length - MAX_SCOPES} more; ${SEE_JSON}`] : [];
    const row = (label: string, text: string, style: Parameters<Paint>[0] = 'dim'): string =>
      `  ${paint(style, label.padEnd(LABEL_WIDTH))}${printable(text)}`;
    const rules = describeRules(block);
    return [
      ...[...scopes.slice(0, MAX_SCOPES), ...more].map((scope) => paint('bold', printable(scope))),
      ...condensed(differences).map((it) => row(labelOf(it), it.message, it.level === 'error' ? 'red' : 'dim')),
      ...(rules ? [row('rule', rules + (file && block.length === 1 ? `  (${file}:${line})` : ''))] : []),
      ...(example ? [row('example', asArguments(example))] : []),
    ].join('\n');
  });
  return [...listed, ...rest];
}

export function changesAsFindings(changes: readonly Change[]): Finding[] {
  const { blocks, rest } = firstBlocks(changes);
  const listed = blocks.map((block): Finding => {
    const [{ level, differences, example, file, line }] = block;
    const what = condensed(differences)
      .map(({ message }) => message)
      .join('; ');
    const message = `${listSome(scopesOf(block), '; ')}: ${what}${example ? `. Example: ${asArguments(example)}` : ''}`;
    return { level, reason: titleOf(differences), file, line, message };
  });
  return [...listed, ...rest.map((message): Finding => ({ level: 'note', reason: 'TrafficChange', message }))];
}

export function formatTotals(changes: readonly Change[], paint: Paint): string {
  const having = (kind: Difference['kind'], one: string, many: string, style: Parameters<Paint>[0]): string[] => {
    const count = changes.filter((it) => it.differences.some((it) => it.kind === kind && it.level !== 'note')).length;
    return count > 0 ? [paint(style, counted(count, one, many))] : [];
  };
  const grave = [
    ...having('fails', 'fails requests', 'fail requests', 'red'),
    ...having('guard', 'loses a guard', 'lose a guard', 'red'),
    ...having('takeover', 'is a takeover', 'are takeovers', 'bold'),
  ];
  return `${counted(changes.length, 'change')} in traffic${grave.length > 0 ? `: ${grave.join(', ')}` : ''}.`;
}

/** `rest` is a line that counts the others, if there are any. */
function firstBlocks(changes: readonly Change[]): { blocks: Block[]; rest: string[] } {
  const blocks = inBlocks(changes);
  const { length } = blocks.splice(MAX_BLOCKS).flat();
  return { blocks, rest: length > 0 ? [`and ${counted(length, 'more change')}; ${SEE_JSON}`] : [] };
}

function inBlocks(changes: readonly Change[]): Block[] {
  const alike = new Map<string, Block>();
  for (const change of changes) {
    const id = JSON.stringify(change.differences.map(({ message }) => message));
    if (!alike.get(id)?.push(change)) alike.set(id, [change]);
  }
  const isLong = (all: readonly Change[]): boolean => all.flatMap((it) => it.differences).length > MAX_REPEATED_LINES;
  return [...alike.values()].flatMap((all) => (isLong(all) ? [all] : all.map((it): [Change] => [it])));
}

/** With the example's URLs, and with all that is dropped, or added, on one line. */
function condensed(differences: readonly Difference[]): Difference[] {
  const lines = new Map<string, Difference>();
  for (const it of differences) {
    const message = it.detail ? `${it.message} (${it.detail})` : it.message;
    const [, verb, object] = /^(adds|drops) (.*)/s.exec(message) ?? [];
    const id = verb ? `${it.kind} ${verb}` : message;
    const first = lines.get(id);
    lines.set(id, { ...it, message: first ? `${first.message}; ${object}` : message });
  }
  return [...lines.values()];
}

function scopesOf(changes: readonly Change[]): string[] {
  return [...new Set(changes.flatMap(({ scopes }) => scopes.map(describeScope)))];
}

function describeRules(block: Block): string | undefined {
  if (block.length > 1)
    return listSome([...new Set(block.flatMap(({ before, after }) => after.rule ?? before.rule ?? []))]);
  const [{ before, after }] = block;
  return before.rule === after.rule ? after.rule : `${before.rule ?? 'none'} -> ${after.rule ?? 'none'}`;
}

function labelOf({ level, kind }: Difference): string {
  if (level !== 'note') return level;
  return kind === 'fails' || kind === 'unknown' ? 'note' : kind;
}

function titleOf(differences: readonly Difference[]): string {
  const titles: Partial<Record<Difference['kind'], string>> = {
    fails: 'NewFailure',
    guard: 'LostGuard',
    takeover: 'Takeover',
  };
  return differences.map(({ kind }) => titles[kind]).find(Boolean) ?? 'TrafficChange';
}

/** For a POSIX shell, after `curl` or `headgate explain`. */
function asArguments({ url, method, headers = [] }: Example): string {
  const words = [url, ...(method ? ['-X', method] : []), ...headers.flatMap((header) => ['-H', header])];
  return words.map((word) => (NEEDS_NO_QUOTES.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
}
