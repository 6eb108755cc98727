import { describe, expect, test } from 'vitest';
import { CONTROLLER_NAME } from '../../../../src/controller/resources/names.ts';
import { mergeStatus as mergeAs } from '../../../../src/controller/writers/status/merge.ts';
import { prune } from '../../../../src/controller/writers/status/schema.ts';

const THEN = '2026-01-01T00:00:00Z';
const mergeStatus = (stored, owned, now) => mergeAs(stored, owned, now, { controllerName: CONTROLLER_NAME });
const NOW = '2026-02-02T00:00:00Z';

const condition = (type, status = 'True', observedGeneration = 1) => ({
  type,
  status,
  reason: type,
  message: '',
  observedGeneration,
});
const stored = (...args) => ({ ...condition(...args), lastTransitionTime: THEN });
const ref = (name) => ({ group: 'gateway.networking.k8s.io', kind: 'Gateway', name });
const entry = (name, controllerName = CONTROLLER_NAME) => ({
  parentRef: ref(name),
  controllerName,
  conditions: [stored('Accepted')],
});
const parents = (...names) => ({
  shape: 'parents',
  parents: names.map((name) => ({ parentRef: ref(name), conditions: [condition('Accepted')] })),
});
const listener = (name, conditions) => ({ name, supportedKinds: [], attachedRoutes: 0, conditions });

describe('conditions', () => {
  test('a new generation or reason leaves lastTransitionTime, and a new status moves it', () => {
    const conditions = [
      { ...condition('Accepted', 'True', 2), reason: 'New' },
      condition('SupportedVersion', 'False', 2),
    ];
    const before = { conditions: [stored('Accepted'), stored('SupportedVersion')] };
    expect(mergeStatus(before, { shape: 'conditions', conditions }, NOW).conditions).toEqual([
      { ...conditions[0], lastTransitionTime: THEN },
      { ...conditions[1], lastTransitionTime: NOW },
    ]);
  });

  test("our stale types go, and others' types keep their content and place", () => {
    const before = {
      conditions: [stored('example.com/Dns'), stored('Conflicted'), stored('Accepted'), stored('Other')],
    };
    const owned = { shape: 'conditions', conditions: [condition('Programmed'), condition('Accepted')] };
    expect(mergeStatus(before, owned, NOW).conditions).toEqual([
      stored('example.com/Dns'),
      stored('Accepted'),
      stored('Other'),
      { ...condition('Programmed'), lastTransitionTime: NOW },
    ]);
  });
});

describe('a Gateway', () => {
  test("listeners merge by name and keep others' conditions, and a removed listener goes", () => {
    const before = { listeners: [listener('old', []), listener('http', [stored('Theirs'), stored('Accepted')])] };
    const listeners = [listener('new', []), { ...listener('http', [condition('Accepted')]), attachedRoutes: 3 }];
    expect(mergeStatus(before, { shape: 'listeners', conditions: [], listeners }, NOW).listeners).toEqual([
      { ...listener('http', [stored('Theirs'), stored('Accepted')]), attachedRoutes: 3 },
      listener('new', []),
    ]);
  });

  test('fields that we no longer set are removed, and unknown fields stay', () => {
    const before = { addresses: [{ type: 'IPAddress', value: '192.0.2.1' }], attachedListenerSets: 1, future: 7 };
    const owned = { shape: 'listeners', conditions: [], listeners: [] };
    expect(mergeStatus(before, owned, NOW)).toEqual({ conditions: [], future: 7 });
  });

  test.each([{ conditions: [] }, { conditions: [], addresses: [], listeners: [] }])(
    'an empty list and an absent one count as the same: %j',
    (before) => {
      const owned = { shape: 'listeners', conditions: [], listeners: [], addresses: [] };
      expect(mergeStatus(before, owned, NOW)).toEqual(before);
    },
  );
});

describe('a route', () => {
  test("another controller's entry is left alone, even for the same parent", () => {
    const before = { parents: [entry('a', 'example.com/other'), entry('a'), entry('b', 'example.com/other')] };
    expect(mergeStatus(before, parents('a'), NOW)).toEqual(before);
    expect(mergeStatus(before, parents(), NOW).parents).toEqual([before.parents[0], before.parents[2]]);
  });

  test('entries for two sections of one Gateway are told apart', () => {
    const sections = ['http', 'https'].map((sectionName) => ({
      parentRef: { ...ref('a'), sectionName },
      conditions: [],
    }));
    expect(mergeStatus({}, { shape: 'parents', parents: sections }, NOW).parents).toMatchObject(sections);
  });

  test('a duplicate of our entry goes', () => {
    expect(mergeStatus({ parents: [entry('a'), entry('a')] }, parents('a'), NOW).parents).toEqual([entry('a')]);
  });

  test('an emptied list stays, as the CRD requires it, but none is made', () => {
    expect(mergeStatus({ parents: [entry('a')] }, parents(), NOW)).toEqual({ parents: [] });
    expect(mergeStatus({}, parents(), NOW)).toEqual({});
  });

  test.each([
    ['parents', 'parentRef', 32],
    ['ancestors', 'ancestorRef', 16],
  ])('%s stop at the cap, and no existing entry is removed', (shape, field, cap) => {
    const foreign = Array.from({ length: cap - 1 }, (_, i) => ({
      [field]: ref(`f${i}`),
      controllerName: 'example.com/x',
    }));
    const owned = { shape, [shape]: ['a', 'b'].map((name) => ({ [field]: ref(name), conditions: [] })) };
    const merged = mergeStatus({ [shape]: foreign }, owned, NOW);
    expect(merged[shape]).toEqual([...foreign, { [field]: ref('a'), controllerName: CONTROLLER_NAME, conditions: [] }]);
    expect(mergeStatus(merged, owned, NOW)).toEqual(merged);
  });
});

test('pruning drops the fields that a schema lacks, at any depth', () => {
  const schema = { properties: { addresses: { items: { properties: { value: {} } } } } };
  const status = { addresses: [{ value: '192.0.2.1', routability: 'Public' }], attachedListenerSets: 0 };
  expect(prune(status, schema)).toStrictEqual({ addresses: [{ value: '192.0.2.1' }] });
});
