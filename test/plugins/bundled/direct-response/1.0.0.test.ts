import { describe, expect, test } from 'vitest';
import { expectConfigErrors, PROTOCOLS, shareServe } from '../scene.ts';

const scene = shareServe('direct-response@1.0.0');

describe.each(PROTOCOLS)('on %s', (protocol) => {
  test('it answers without the backend', async () => {
    const config = { status: 503, headers: { 'Content-Type': 'text/html', 'Retry-After': '60' }, body: 'Bientôt' };
    const { send, app } = await scene.route(protocol, config);
    const headers = { 'content-type': 'text/html', 'retry-after': '60', 'content-length': '8' };
    expect(await send()).toMatchObject({ status: 503, headers, text: 'Bientôt' });
    expect(await send('/', { method: 'HEAD' })).toMatchObject({ status: 503, headers, text: '' });
    expect(app.requests).toEqual([]);
  });
});

test('the default is an empty 200 with no content type', async () => {
  const { send } = await scene.route('HTTP/1.1', {});
  const response = await send('/any', { body: 'ignored' });
  expect(response).toMatchObject({ status: 200, headers: { 'content-length': '0' }, text: '' });
  expect(response.headers['content-type']).toBeUndefined();
});

test('a body is plain text by default, and header values are sent as UTF-8', async () => {
  const { send } = await scene.route('HTTP/1.1', { body: 'é', headers: { 'X-Name': 'Zoë', 'X-Empty': '' } });
  const { headers, bytes } = await send();
  expect(headers).toMatchObject({ 'content-type': 'text/plain; charset=utf-8', 'x-name': 'Zo\xc3\xab', 'x-empty': '' });
  expect([...bytes]).toEqual([0xc3, 0xa9]);
});

const headersOf = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, i) => [`x-${i}`, '']));

test('check accepts valid configs and names the field of each invalid one', () =>
  expectConfigErrors('direct-response@1.0.0', [
    [{ status: 599, body: 'x'.repeat(262_144), headers: headersOf(64) }],
    [{ status: 204, headers: { a: 'x'.repeat(8192), b: 'c d' } }],
    ...[199, 600, 200.5, '200'].map((status) => [{ status }, 'status']),
    ...[204, 205, 304].map((status) => [{ status, body: 'x' }, 'body']),
    ...[1, 'x'.repeat(262_145)].map((body) => [{ body }, 'body']),
    [{ headers: headersOf(65) }, 'headers'],
    ...['b\r\nc: d', 'b\tc', 'b\u0085', ' b', 'b ', 1, 'x'.repeat(8193)].map((a) => [{ headers: { a } }, 'headers.a']),
    ...['Host', 'Upgrade'].map((name) => [{ headers: { [name]: 'a' } }, `headers.${name}`]),
    [{ code: 200 }, 'code'],
  ]));
