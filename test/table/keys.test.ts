import { expect, test } from 'vitest';
import {
  anyHostKey,
  closedListenerKey,
  isAnyHostKey,
  isClosedListenerKey,
  listenerKey,
  listenerLabel,
  parseListenerKey,
  parseNamespacedKey,
  parseUpstreamKey,
  upstreamKey,
  upstreamKeyForHost,
} from '../../src/table/keys.ts';

test.each([
  [{ gateway: 'infra/public', name: 'https' }, 'https'],
  [{ gateway: 'infra/public', listenerSet: 'shop/extra', name: 'https' }, 'shop/extra/https'],
])('the key of listener %j parses back, whether it is open or closed', (id, label) => {
  const keys = [listenerKey(id), closedListenerKey(listenerKey(id))];
  expect(keys.map(parseListenerKey)).toEqual([id, id]);
  expect(keys.map(listenerLabel)).toEqual([label, label]);
  expect(keys.map(isClosedListenerKey)).toEqual([false, true]);
});

test.each([
  { kind: 'Service', object: 'shop/cart', port: 80, transport: 'TCP' },
  { kind: 'Upstream', object: 'shop/legacy' },
  { kind: 'Upstream', object: 'shop/dns', transport: 'UDP' },
])('the key of upstream %j parses back', (id) => {
  expect(parseUpstreamKey(upstreamKey(id))).toEqual(id);
});

test("a namespace's any-host key leads to the Upstream named after the host", () => {
  const key = upstreamKeyForHost(anyHostKey('shop'), 'a.test');
  expect(parseUpstreamKey(key)).toEqual({ kind: 'Upstream', object: 'shop/a.test' });
  expect([anyHostKey('shop'), key].map(isAnyHostKey)).toEqual([true, false]);
});

test('a reference whose name holds a slash keeps its whole name', () => {
  expect(parseNamespacedKey('web/shop/cart:80')).toEqual({ namespace: 'web', name: 'shop/cart:80' });
});
