import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Balancer } from '../../../src/proxy/upstreams/balancing/balancer.ts';

const member = (address, fields = {}) => ({ address, weight: 1, backup: false, usable: true, active: 0, ...fields });
const fleet = (count) => Array.from({ length: count }, (_, i) => member(`10.0.${i >> 8}.${i & 255}:80`));

function balancerOf(members, heedsLoad = true) {
  const balancer = new Balancer();
  balancer.update(members, heedsLoad);
  return balancer;
}

const picks = (balancer, count) => Array.from({ length: count }, () => balancer.pick(undefined)?.address);
const count = (list, wanted) => list.filter((item) => item === wanted).length;

describe('round robin', () => {
  test('every round gives each member exactly its weight', () => {
    const weightLists = fc.array(fc.integer({ min: 0, max: 30 }), { minLength: 1, maxLength: 12 });
    const property = fc.property(weightLists, fc.boolean(), (weights, heedsLoad) => {
      const members = weights.map((weight, i) => member(i, { weight }));
      const balancer = balancerOf(members, heedsLoad);
      const total = weights.reduce((sum, weight) => sum + weight);
      for (let round = 0; round < 3; round++) {
        const chosen = picks(balancer, total);
        expect(weights.map((_, i) => count(chosen, i))).toEqual(weights);
      }
    });
    fc.assert(property, { seed: 1 });
  });

  test("a heavy member's turns are spread among the others'", () => {
    const balancer = balancerOf([member('a', { weight: 5 }), member('b'), member('c')], false);
    expect(picks(balancer, 7).join('')).toMatch(/^a+ba+ca*$/);
  });

  test.each([[[1, 1, 1]], [[3, 2, 1]]])('weights %j hold though the list is replaced before each pick', (weights) => {
    const members = weights.map((weight, i) => member(i, { weight }));
    const balancer = balancerOf(members);
    const chosen = Array.from({ length: 100 * weights.reduce((a, b) => a + b) }, () => {
      balancer.update(members, true);
      return balancer.pick(undefined).address;
    });
    expect(weights.map((_, i) => count(chosen, i))).toEqual(weights.map((weight) => 100 * weight));
  });

  test('least request passes over a busy member, and round robin does not', () => {
    const members = [member('busy', { active: 5 }), member('b'), member('c')];
    expect(count(picks(balancerOf(members, true), 30), 'busy')).toBe(0);
    expect(count(picks(balancerOf(members, false), 30), 'busy')).toBe(10);
  });

  test('one request in flight does not send a heavy member’s share to a light one', () => {
    const members = [member('stable', { weight: 99, active: 1 }), member('canary')];
    expect(count(picks(balancerOf(members), 100), 'canary')).toBe(1);
  });

  test('a pick looks at no more than two members of a thousand', () => {
    const seen = new Set();
    const spy = { get: (target, field) => seen.add(target) && target[field] };
    const balancer = balancerOf(fleet(1000).map((each) => new Proxy({ ...each, active: 1 }, spy)));
    balancer.pick(undefined);
    seen.clear();
    balancer.pick(undefined);
    expect(seen.size).toBe(2);
  });
});

describe('tiers', () => {
  test.each([
    ['a usable main member', true, true, 'main'],
    ['then a usable backup', false, true, 'backup'],
    ['then a main member anyway', false, false, 'main'],
  ])('first comes %s', (_, mainUsable, backupUsable, expected) => {
    const members = [member('backup', { backup: true, usable: backupUsable }), member('main', { usable: mainUsable })];
    expect(picks(balancerOf(members), 2)).toEqual([expected, expected]);
  });

  test('a weight of zero gets nothing, even when nothing else is left', () => {
    const members = [member('a'), member('drained', { weight: 0 })];
    expect(balancerOf(members).pickOther(undefined, [members[0]])).toBeUndefined();
  });
});

describe('consistent hash', () => {
  const KEYS = Array.from({ length: 5000 }, (_, i) => `user-${i}`);
  function owners(members) {
    const balancer = balancerOf(members);
    return KEYS.map((key) => balancer.pick(key).address);
  }

  test('depends on neither the order of members nor their load', () => {
    const shuffled = fleet(10).map((each, i) => ({ ...each, active: i }));
    expect(owners(shuffled.reverse())).toEqual(owners(fleet(10)));
  });

  test('moves only the keys of a member that goes, and a retry follows them', () => {
    const members = fleet(10);
    const [before, after] = [owners(members), owners(members.slice(1))];
    const moved = KEYS.filter((_, i) => before[i] !== after[i]);
    expect(moved).toEqual(KEYS.filter((_, i) => before[i] === members[0].address));
    expect(moved.length / KEYS.length).toBeCloseTo(0.1, 1);
    const balancer = balancerOf(members);
    expect(KEYS.map((key) => balancer.pickOther(key, [members[0]]).address)).toEqual(after);
  });

  test('shares keys by weight', () => {
    const chosen = owners([member('10.0.0.1:80', { weight: 3 }), member('10.0.0.2:80')]);
    expect(count(chosen, '10.0.0.1:80') / KEYS.length).toBeCloseTo(0.75, 1);
  });
});
