import { describe, expect, test } from 'vitest';
import { httpBackend, rawBackend } from '../../../support/backends.ts';
import { ingress, path } from '../../../support/ingress.ts';
import { beside, from, sending, site, startSites, times } from './sites.ts';

const MIB = 1024 * 1024;
const post = (size: number) => ({ method: 'POST', body: Buffer.alloc(size, 'a') });
const chunked = (name: string) => `POST / HTTP/1.1\r\nHost: ${name}.test\r\nTransfer-Encoding: chunked\r\n\r\n`;
const passed = (codes: number[]) => codes.filter((code) => code === 200).length;

describe('sizes', () => {
  test('a body may have 1 MiB, or what proxy-body-size says, whether or not it declares its length', async () => {
    const sizeOnly = await httpBackend((request, response) => request.resume().on('end', () => response.end()));
    const { code, connect, app } = await startSites([
      site('default', {}, [sizeOnly]),
      site('small', { 'proxy-body-size': '1K' }),
      site('large', { 'proxy-body-size': '2m' }, [sizeOnly]),
      site('any', { 'proxy-body-size': 0 }, [sizeOnly]),
      site('typo', { 'proxy-body-size': '8mb' }, [sizeOnly]),
    ]);
    const declaring = (name, size) => code(name, '/', { method: 'POST', headers: { 'content-length': size } });
    for (const [name, limit] of Object.entries({ default: MIB, small: 1024, large: 2 * MIB, typo: MIB })) {
      expect([await code(name, '/', post(limit)), await declaring(name, limit + 1)], name).toEqual([200, 413]);
    }
    expect(await code('any', '/', post(3 * MIB))).toBe(200);
    const wire = (await connect(80)).send(`${chunked('small')}401\r\n${'a'.repeat(1025)}\r\n0\r\n\r\n`);
    expect([(await wire.head()).status, app.requests.length]).toEqual([413, 1]);
  });

  test('a chunked upload arrives with a length unless proxy-request-buffering is off, and a response streams', async () => {
    const [buffered, streamed] = [await rawBackend(), await rawBackend()];
    const { connect } = await startSites([
      site('on', {}, [buffered]),
      site('off', { 'proxy-request-buffering': 'off' }, [streamed]),
    ]);
    const client = (await connect(80)).send(`${chunked('on')}2\r\nab\r\n1\r\nc\r\n0\r\n\r\n`);
    const backend = await buffered.next();
    expect(await backend.message()).toMatchObject({ headers: { 'content-length': '3' }, body: 'abc' });
    backend.send('HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nfirst');
    expect(await client.read('first')).toMatch(/^HTTP\/1.1 200/);
    (await connect(80)).send(`${chunked('off')}5\r\nfirst\r\n`);
    expect(await (await streamed.next()).read('first')).toMatch(/transfer-encoding: chunked/i);
  });

  test("headers that nginx's buffers would hold pass, larger ones need no tuning, and TRACE gets 405", async () => {
    const { get, code, app } = await startSites([site('a')]);
    const long = 'a'.repeat(8000);
    const headers = { a: long, b: long, 'x-reply': JSON.stringify({ long }) };
    expect(await get('a', `/${long}`, sending(headers))).toMatchObject({ status: 200, headers: { long } });
    expect([await code('a', '/', { method: 'TRACE' }), app.requests.length]).toEqual([405, 1]);
  });
});

describe('limits', () => {
  test('limit-rpm passes a burst of limit-burst-multiplier times the rate and one more, for each address and Ingress', async () => {
    const rules = ['two', 'second'].map((name) => ({ host: `${name}.test`, http: { paths: [path('/'), path('/b')] } }));
    const tight = { 'limit-rpm': 1, 'limit-burst-multiplier': 2 };
    const { code, get } = await startSites([
      site('default', { 'limit-rpm': 1 }),
      ingress('two', tight, { rules }),
      beside('two', '/other', tight),
    ]);
    expect(await times(7, () => code('default'))).toEqual([200, 200, 200, 200, 200, 200, 503]);
    const forged = sending({ 'x-forwarded-for': '192.0.2.1' });
    expect([
      await code('two'),
      await code('two', '/b'),
      await code('second'),
      await code('second', '/b', forged),
    ]).toEqual([200, 200, 200, 503]);
    expect([await code('two', '/other'), await code('two', '/', from('127.0.0.2'))]).toEqual([200, 200]);
    expect(Object.keys((await get('two')).headers).join()).not.toMatch(/ratelimit/);
  });

  test('limit-rps refuses what exceeds the burst, and refills', async () => {
    const { code } = await startSites([site('a', { 'limit-rps': 2 })]);
    const start = performance.now();
    const codes = await Promise.all(Array.from({ length: 60 }, () => code('a')));
    const refilled = Math.ceil((2 * (performance.now() - start)) / 1000);
    expect(passed(codes)).toBeGreaterThanOrEqual(11);
    expect(passed(codes)).toBeLessThanOrEqual(11 + refilled);
    expect(new Set(codes)).toEqual(new Set([200, 503]));
    await expect.poll(() => code('a'), { interval: 100 }).toBe(200);
  });

  test('limit-connections counts requests in progress, and limit-allowlist and limit-whitelist exempt from all limits', async () => {
    const held = [];
    const slow = await httpBackend(({ url }, response) => (url === '/hold' ? held.push(response) : response.end()));
    const all = { 'limit-connections': 1, 'limit-rps': 1, 'limit-rpm': 1, 'limit-burst-multiplier': 1 };
    const { code } = await startSites([
      site('a', { 'limit-connections': 2 }, [slow]),
      site('allow', { ...all, 'limit-allowlist': '127.0.0.1' }, [slow]),
      site('white', { ...all, 'limit-whitelist': '192.0.2.0/24,127.0.0.0/31' }, [slow]),
    ]);
    const waiting = ['a', 'a', 'allow', 'white'].map((name) => code(name, '/hold'));
    await expect.poll(() => held.length).toBe(4);
    expect([await code('a'), await code('a', '/', from('127.0.0.2'))]).toEqual([503, 200]);
    for (const name of ['allow', 'white']) {
      expect(await times(3, () => code(name))).toEqual([200, 200, 200]);
      expect(await times(3, () => code(name, '/', from('127.0.0.2')))).toContain(503);
    }
    for (const response of held) response.end();
    expect(await Promise.all(waiting)).toEqual([200, 200, 200, 200]);
    await expect.poll(() => code('a')).toBe(200);
  });

  test('limit-rate slows a response, but not its first limit-rate-after KiB', async () => {
    const large = await httpBackend((_, response) => response.end(Buffer.alloc(150 * 1024)));
    const { get } = await startSites([
      site('slow', { 'limit-rate': 100 }, [large]),
      // At this rate, the whole body would outlast the test.
      site('after', { 'limit-rate': 1, 'limit-rate-after': 150 }, [large]),
    ]);
    expect((await get('after')).bytes).toHaveLength(150 * 1024);
    const start = performance.now();
    expect((await get('slow')).bytes).toHaveLength(150 * 1024);
    expect(performance.now() - start).toBeGreaterThan(450);
  });
});
