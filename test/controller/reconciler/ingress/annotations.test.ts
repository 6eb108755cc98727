// The reference's tables are generated here. `npx vitest run annotations.test --update` writes them.
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { ANNOTATION_GROUPS, ANNOTATIONS } from '../../../../src/controller/reconciler/ingress/settings/annotations.ts';
import {
  CONFIG_KEYS,
  DEFAULT_KEYS,
  GLOBAL_AUTH_KEYS,
} from '../../../../src/controller/reconciler/ingress/settings/config-map.ts';

const GUIDE = fileURLToPath(new URL('../../../../docs/ingress-reference.md', import.meta.url));
const OUTCOMES = { unneeded: 'Not needed', differs: 'Skipped', refuses: 'Refused' };
const HONOURED = [...ANNOTATIONS].filter(([, row]) => row.effect).map(([name]) => name);

const code = (names) => names.map((name) => `\`${name}\``).join(', ');

/** Those that are left out for the same reason share a row. */
function skippedRows() {
  const names = new Map();
  for (const [name, { outcome, why }] of [...ANNOTATIONS].filter(([, row]) => !row.effect)) {
    const text = `**${OUTCOMES[outcome]}.** ${why}`;
    names.set(text, [...(names.get(text) ?? []), name]);
  }
  return [...names].map(([text, all]) => `| ${code(all)} | ${text} |`);
}

const honouredRows = Object.entries(ANNOTATION_GROUPS)
  .map(([title, group]) => [title, Object.keys(group).filter((name) => group[name].effect)])
  .filter(([, names]) => names.length > 0)
  .map(([title, names]) => `| ${title} | ${code(names)} |`);

const TABLES = {
  annotations: [
    `Of ingress-nginx's ${ANNOTATIONS.size} annotations, ${HONOURED.length} take effect. The prefix \`nginx.ingress.kubernetes.io/\` is left out.`,
    '',
    '| Topic | Take effect |',
    '|---|---|',
    ...honouredRows,
    '',
    '| The others | Result |',
    '|---|---|',
    ...skippedRows(),
  ],
  keys: [
    '| Keys | Names |',
    '|---|---|',
    `| Defaults of annotations | ${code(DEFAULT_KEYS)} |`,
    `| External auth for every path | ${code(GLOBAL_AUTH_KEYS.map((name) => `global-${name}`))} |`,
    `| Others | ${code(Object.keys(CONFIG_KEYS))} |`,
  ],
};

test("the reference's tables of annotations and keys are the code's", async () => {
  const filled = [];
  const guide = readFileSync(GUIDE, 'utf8').replace(
    /(<!-- generated: (\w+) -->\n).*?(<!-- end -->)/gs,
    (_, start, name, end) => {
      filled.push(name);
      return `${start}${TABLES[name].join('\n')}\n${end}`;
    },
  );
  expect(filled.sort()).toEqual(Object.keys(TABLES));
  await expect(guide).toMatchFileSnapshot(GUIDE);
});

test('all 138 annotations have a row, and each that takes effect is named in the title of a test', () => {
  const folder = new URL('.', import.meta.url);
  const texts = readdirSync(folder)
    .filter((file) => file.endsWith('.test.ts'))
    .map((file) => readFileSync(new URL(file, folder), 'utf8'));
  const titles = [...texts.join('').matchAll(/\btest(?:\.concurrent)?\(\s*(['"`])(.*?)\1,/g)].map(
    ([, , title]) => title,
  );
  const words = new Set(titles.join(' ').split(/[^\w-]+/));
  expect(ANNOTATIONS.size).toBe(138);
  expect(HONOURED.length).toBeGreaterThanOrEqual(110);
  expect(HONOURED.filter((name) => !words.has(name))).toEqual([]);
});
