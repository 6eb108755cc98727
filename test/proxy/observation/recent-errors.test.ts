import { expect, test } from 'vitest';
import { RecentErrors } from '../../../src/proxy/observation/recent-errors.ts';

test('in a wide outage a thread reports only the last error of each rule, and errors of long ago do not count', () => {
  const spec = { index: 0, matches: [] };
  const errors = new RecentErrors(() => ({ rules: [spec] }));
  const fail = (routes, time) => {
    for (let i = 0; i < routes; i++) {
      const ref = { route: `route-${i}`, rule: '0', ruleRepeat: 0 };
      for (const status of [502, 503]) errors.add(ref, spec, { gateway: 'web', status, time });
    }
    return errors.read().map(([, records]) => records.map(({ status }) => status));
  };
  expect(fail(600, 0)).toEqual([]);
  expect(fail(2, Date.now())).toEqual(Array(2).fill([502, 503]));
  expect(fail(600, Date.now())).toEqual(Array(600).fill([503]));
});
