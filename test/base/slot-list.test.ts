import { expect, test } from 'vitest';
import { SharedSlotList } from '../../src/base/slot-list.ts';

test('an item leaves one shared list and stays in another, even during a walk, and leaving twice does nothing', () => {
  const [first, second] = [new SharedSlotList(), new SharedSlotList()];
  const leave = new Map(['a', 'b', 'c'].map((item) => [item, first.add(item)]));
  second.add('a');
  const walked = [];
  for (const item of first) {
    walked.push(item);
    leave.get('a')();
  }
  expect([walked, [...first].sort(), first.size, [...second]]).toEqual([['a', 'b', 'c'], ['b', 'c'], 2, ['a']]);
});
