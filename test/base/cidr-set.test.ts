import { BlockList } from 'node:net';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CidrSet } from '../../src/base/addresses/cidr-set.ts';

test.each([
  ['ipv4', fc.ipV4(), 32],
  ['ipv6', fc.ipV6(), 128],
])("membership of %s networks agrees with Node's BlockList", (family, addresses, width) => {
  fc.assert(
    fc.property(addresses, fc.nat(width), addresses, (network, bits, other) => {
      const reference = new BlockList();
      reference.addSubnet(network, bits, family);
      const set = new CidrSet([`${network}/${bits}`]);
      expect([set.has(network), set.has(other)]).toEqual([true, reference.check(other, family)]);
    }),
  );
});

test.each([
  ['10.0.0.0/8', '::ffff:10.0.0.1', false],
  ['::/0', '10.0.0.1', false],
  ['::ffff:10.0.0.0/104', '::ffff:a00:1', true],
  ['::10.0.0.1', '::a00:1', true],
  ['::10.0.0.1', '::ffff:10.0.0.1', false],
  ['fe80::/10', 'fe80::1%eth0', true],
  ['0.0.0.0/0', '10.0.0.0/8', false],
  ['0.0.0.0/0', 'unknown', false],
])('whether %s has %s is %s', (range, address, expected) => {
  expect(new CidrSet([range]).has(address)).toBe(expected);
});

test.each(['', 'example.com', '010.1.1.1', '10.0.0.0/', '10.0.0.0/33', '::/129', 'fe80::1%eth0'])(
  '"%s" is refused as a range',
  (range) => expect(() => new CidrSet([range])).toThrow('is neither an IP address nor a network'),
);
