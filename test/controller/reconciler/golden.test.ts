// Each file in golden/ is one scenario: manifests, then the table and status that they give.
// To add one, write the manifests, run `npx vitest run test/controller/reconciler/golden -u`, and read what was appended.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { expect, test } from 'vitest';
import { describeProblem, describeProblems, readProblems } from '../../../src/controller/resources/problem.ts';
import { withoutDegraded } from '../../../src/controller/resources/status.ts';
import { createAuthority, secretData } from '../../support/certificates.ts';
import { read, World } from './world.ts';

const FOLDER = join(import.meta.dirname, 'golden');
const DIVIDER = '--- # Expected\n';
/** Said by name alone, to keep the files short. */
const HEALTHY = /^(\w+)=True \1:|^Conflicted=False/;

const ca = await createAuthority();
const site = await ca.issue({ hosts: ['site.test'] });
const other = await ca.issue({ hosts: ['other.test'] });
const PLACEHOLDERS = {
  $CA: ca.cert,
  $SITE: secretData(site),
  $OTHER: secretData(other),
  $MISMATCHED: secretData({ cert: site.cert, key: other.key }),
};
const NICKNAMES = new Map([
  [ca.cert, 'CA'],
  [site.cert, 'SITE'],
  [site.key, 'SITE'],
  [other.cert, 'OTHER'],
  [other.key, 'OTHER'],
]);

test.each(readdirSync(FOLDER))('%s', async (file) => {
  const [input] = readFileSync(join(FOLDER, file), 'utf8').split(DIVIDER);
  const options = load(input.match(/^# options: (.*)$/m)?.[1] ?? '{}');
  const text = input.replace(/\$[A-Z]+/g, (name) => JSON.stringify(PLACEHOLDERS[name]));
  const world = new World(options).apply(...read(text, options.lenient));
  await expect(input + DIVIDER + render(world.result())).toMatchFileSnapshot(join(FOLDER, file));
  for (const { owned, problems = [] } of Object.values(world.result().statuses)) {
    if (owned.shape === 'parents') for (const each of problems) expectRoundTrip(each.problems);
  }
});

test("a route's message is read back whatever text it quotes, and tells how many problems it lacks", () => {
  const at = (index, cause) => ({ field: ['rules', index, 'backendRefs', 0], cause, consequence: '50% get 500' });
  const read = (...problems) => readProblems(describeProblems(problems));
  const quoting = read(at(0, '"a. rules[5].filters[0]: b (c). d"'), at(1, 'x, y, and 2 more'));
  expect(quoting).toEqual({ problems: [at(0, expect.any(String)), at(1, 'x, y, and 2 more')], omitted: 0 });
  const many = Array.from({ length: 100 }, (_, index) => at(index, 'x'.repeat(100)));
  const { problems, omitted } = read(...many);
  expect([problems, omitted > 0]).toEqual([many.slice(0, 100 - omitted), true]);
  expect(readProblems('Other. Words, and 2 more')).toEqual({
    problems: [{ cause: 'Other. Words, and 2 more' }],
    omitted: 0,
  });
});

/** `status` and `explain` place a cluster's problems by their fields, and must lose no word of them. */
function expectRoundTrip(problems) {
  const message = describeProblems(problems);
  const { problems: read, omitted } = readProblems(message);
  const fields = (list) => list.filter(({ field }) => field).map(({ field }) => field);
  expect(fields(read)).toEqual(fields(problems.slice(0, problems.length - omitted)));
  if (omitted === 0) expect(read.map(describeProblem).join('. ')).toBe(message);
}

function render({ statuses, ...sections }) {
  const { 'GatewayClass/headgate': _builtIn, ...given } = statuses;
  const summary = {
    ...sections,
    routes: mapValues(sections.routes, ({ attachments, rules }) => ({ attachments, rules })),
    // Few scenarios have endpoints. See degraded.test.ts.
    statuses: mapValues(given, (status) => renderStatus(withoutDegraded(status))),
  };
  const filled = Object.entries(summary).filter(([, section]) => Object.keys(section).length > 0);
  const sorted = filled.map(([name, section]) => [name, mapValues(section, (value) => value)]);
  const plain = JSON.stringify(Object.fromEntries(sorted), (_key, value) =>
    Array.isArray(value) && value.length === 0 ? undefined : (NICKNAMES.get(value) ?? value),
  );
  return `${blockLines(JSON.parse(plain), 0).join('\n')}\n`;
}

/** One line of YAML. Text with an apostrophe gets double quotes, which need no escape. */
function inline(value) {
  const quotingType = /^[^\\]*'[^\\]*$/.test(JSON.stringify(value)) ? '"' : "'";
  const flowLevel = typeof value === 'object' ? 0 : -1;
  return dump(value, { flowLevel, quotingType, lineWidth: -1, noCompatMode: true }).trim();
}

/** YAML in block style, with short collections below the top two levels on one line. */
function blockLines(collection, depth) {
  return Object.entries(collection).flatMap(([key, value]) => {
    const label = Array.isArray(collection) ? '-' : `${inline(key)}:`;
    if (typeof value !== 'object' || value === null) return `${label} ${inline(value)}`;
    const isOneScalar = Array.isArray(value) && value.length === 1 && typeof value[0] !== 'object';
    if (depth > 0 && (JSON.stringify(value).length < 150 || isOneScalar)) return `${label} ${inline(value)}`;
    const lines = blockLines(value, depth + 1).map((line) => `  ${line}`);
    return label === '-' ? [`- ${lines[0].trimStart()}`, ...lines.slice(1)] : [label, ...lines];
  });
}

function renderStatus({ owned, generation }) {
  const lines = (conditions) => {
    expect(conditions.map(({ observedGeneration }) => observedGeneration)).toEqual(conditions.map(() => generation));
    const all = conditions.map(({ type, status, reason, message }) => `${type}=${status} ${reason}: ${message}`);
    const healthy = all.filter((line) => HEALTHY.test(line) && !line.startsWith('Conflicted'));
    const fine = healthy.map((line) => line.split('=')[0]).join(' ');
    return [...(fine ? [fine] : []), ...all.filter((line) => !HEALTHY.test(line))];
  };
  const title = ({ kind, namespace, name, sectionName, port }) =>
    [kind, namespace ? `${namespace}/${name}` : name, sectionName, port].filter(Boolean).join(' ');
  const entries = owned.parents ?? owned.ancestors;
  if (entries) {
    return Object.fromEntries(
      entries.map((each) => [title(each.parentRef ?? each.ancestorRef), lines(each.conditions)]),
    );
  }
  const listeners = (owned.listeners ?? []).map(({ name, supportedKinds, attachedRoutes, conditions }) => [
    `${name} (${supportedKinds.map(({ kind }) => kind).join(' ')}) x${attachedRoutes}`,
    lines(conditions),
  ]);
  return {
    conditions: lines(owned.conditions),
    addresses: owned.addresses?.map(({ type, value, routability }) => `${type} ${value} ${routability}`.trim()),
    attachedListenerSets: owned.attachedListenerSets || undefined,
    ...Object.fromEntries(listeners),
  };
}

function mapValues(object, change) {
  const keys = Object.keys(object).sort();
  return Object.fromEntries(keys.map((key) => [key, change(object[key])]));
}
