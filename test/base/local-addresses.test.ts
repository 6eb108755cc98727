import { expect, test } from 'vitest';
import { isLocalAddress } from '../../src/base/addresses/local-addresses.ts';

test.each([
  ...['127.0.0.1', '127.255.0.9', '0.0.0.0', '0.1.2.3', '169.254.7.7'],
  ...['::', '::1', '0:0:0:0:0:0:0:1', '0000::0001', 'fe80::1', 'FEBF::1', 'fe80::1%eth0', 'fd00:ec2::254'],
  ...['::ffff:127.0.0.1', '::FFFF:7f00:1', '0:0:0:0:0:ffff:a9fe:707', '::ffff:0.0.0.0'],
  ...['::127.0.0.1', '64:ff9b::169.254.7.7'],
])('%s is local', (address) => {
  expect(isLocalAddress(address)).toBe(true);
});

test.each([
  ...['10.0.0.1', '192.168.1.1', '128.0.0.1', '169.255.0.1', '1.0.0.0'],
  ...['2001:db8::1', 'fd00::1', '::ffff:10.0.0.1', '64:ff9b::192.0.2.1'],
])('%s is not local', (address) => {
  expect(isLocalAddress(address)).toBe(false);
});
