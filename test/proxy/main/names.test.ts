import { describe, expect, test } from 'vitest';
import { echoBackend } from '../../support/backends.ts';
import { nameServer } from '../../support/dns.ts';
import { gateway, httpRoute, manifest, ref, startProxy, upstream, upstreamRef } from '../../support/proxy.ts';
import { answers, endpoints, eventually, startUpstream } from '../upstreams/scene.ts';

function held() {
  let release;
  const promise = new Promise((resolve) => {
    release = resolve;
  });
  return { promise, release };
}

describe('a lookup', () => {
  test('reads the hosts file first, and takes one family', async () => {
    const hosts = '::1 localhost\n127.0.0.1 localhost # me\n10.0.0.7\tdb.test DB\nfd00::7 six\n# 10.0.0.8 db';
    const { lookup, asked } = await nameServer({ db: ['10.9.9.9'] }, { hosts });
    const found = await Promise.all(['localhost', 'db', 'Db.Test.', 'six', 'a.localhost'].map(lookup));
    expect(found.map(({ addresses }) => addresses.join())).toEqual([
      ...['127.0.0.1', '10.0.0.7', '10.0.0.7', 'fd00::7', '127.0.0.1'],
    ]);
    expect(asked).toEqual([]);
  });

  test("follows a Pod's search domains, past one that is broken, and gives the TTL", async () => {
    const resolvConf = 'search web.svc.test svc.test\noptions ndots:5\n';
    const zone = { 'cart.shop.web.svc.test': 'failure', 'cart.shop.svc.test': ['10.0.0.1'], 'cart.shop': ['10.0.0.2'] };
    const { lookup } = await nameServer(zone, { resolvConf, ttl: 30 });
    expect(await lookup('cart.shop')).toEqual({ addresses: ['10.0.0.1'], ttl: 30 });
    expect((await lookup('cart.shop.')).addresses).toEqual(['10.0.0.2']);
  });

  test('tells a name that does not exist from a server that fails', async () => {
    const { lookup } = await nameServer({ 'broken.test': 'failure' });
    expect((await lookup('gone.test')).addresses).toEqual([]);
    await expect(lookup('broken.test')).rejects.toThrow('ESERVFAIL');
  });
});

describe("a server's name", () => {
  test('is resolved again as it expires, and keeps its address while DNS fails', async () => {
    const { port } = await echoBackend('app');
    const dns = await nameServer();
    const proxy = await startUpstream([{ host: 'app.test', port }], {}, dns);
    expect(await answers(proxy, 1)).toEqual([502]);
    expect(await endpoints(proxy)).toMatchObject([{ state: 'err', cause: 'app.test does not exist in DNS' }]);

    dns.zone['new.test'] = ['127.0.0.1'];
    await proxy.apply(upstream('app', [{ host: 'new.test', port }]));
    expect(await answers(proxy, 1)).toEqual(['app']);

    dns.zone['new.test'] = 'failure';
    await eventually(() => proxy.logs.map(({ msg }) => msg)).toContain('keeping the last addresses of a name');
    expect(await answers(proxy, 1)).toEqual(['app']);

    delete dns.zone['new.test'];
    await eventually(() => answers(proxy, 1)).toEqual([502]);
  });

  test('is not asked for again before its TTL, however often the Upstream changes', async () => {
    const { port } = await echoBackend();
    const dns = await nameServer({ 'app.test': ['127.0.0.1'] }, { ttl: 200 });
    const proxy = await startUpstream([{ host: 'app.test', port }], {}, dns);
    const asked = dns.asked.length;
    for (const weight of [2, 3]) await proxy.apply(upstream('app', [{ host: 'app.test', port, weight }]));
    expect(dns.asked).toHaveLength(asked);
  });

  test('that is slow keeps the old servers in use, and holds up no other Upstream', async () => {
    const [old, fresh] = [await echoBackend('old'), await echoBackend('fresh')];
    const slow = held();
    const proxy = await startUpstream([old], {}, await nameServer({ 'slow.test': slow.promise }));
    const other = httpRoute('other', [{ matches: [{ path: { value: '/other' } }], backendRefs: [upstreamRef('b')] }]);
    const live = proxy.apply(upstream('app', [{ host: 'slow.test', port: fresh.port }]), upstream('b', [fresh]), other);
    expect([...(await answers(proxy, 1)), ...(await answers(proxy, 1, {}, '/other'))]).toEqual(['old', 'fresh']);
    slow.release(['127.0.0.1']);
    await live;
    expect(await answers(proxy, 1)).toEqual(['fresh']);
  });

  test('makes requests wait when a route moves to a new Upstream that has it', async () => {
    const [old, fresh] = [await echoBackend('old'), await echoBackend('fresh')];
    const slow = held();
    const proxy = await startUpstream([old], {}, await nameServer({ 'slow.test': slow.promise }));
    const rule = (name) => httpRoute('app', [{ backendRefs: [upstreamRef(name)] }]);
    const probe = httpRoute('probe', [{ matches: [{ path: { value: '/probe' } }], backendRefs: [upstreamRef('app')] }]);
    const live = proxy.apply(upstream('next', [{ host: 'slow.test', port: fresh.port }]), rule('next'), probe);
    const client = await proxy.connect();
    client.send('POST / HTTP/1.1\r\nHost: app.test\r\nContent-Length: 4\r\n\r\nbody');
    // A later request has been answered, so the first one has reached the proxy.
    expect(await answers(proxy, 1, {}, '/probe')).toEqual(['old']);
    slow.release(['127.0.0.1']);
    expect(JSON.parse((await client.message()).body)).toMatchObject({ backend: 'fresh', body: 'body' });
    await live;
  });
});

describe('where local addresses are not allowed', () => {
  const guarded = { allowLocalUpstreams: false };
  const CHECKED = { healthCheck: { interval: '100ms' } };

  test.each(['127.0.0.1', '0.0.0.0', '::ffff:7f00:1'])('a server at %s makes its Upstream invalid', async (host) => {
    const backend = await echoBackend();
    const proxy = await startUpstream([{ host, port: backend.port }], CHECKED, guarded);
    expect(await answers(proxy, 1)).toEqual([500]);
    await proxy.apply(httpRoute('app', [{ backendRefs: [upstreamRef('*')] }]));
    expect(await answers(proxy, 1, { headers: { host: 'app' } })).toEqual([500]);
    expect(await endpoints(proxy)).toMatchObject([{ state: 'err', cause: expect.stringContaining('loopback') }]);
    expect(backend.accepted).toBe(0);
  });

  test.each(['localhost', 'inside.test'])('the name %s gets neither requests nor checks', async (host) => {
    const backend = await echoBackend();
    const { lookup } = await nameServer({ 'inside.test': ['127.0.0.1'] });
    const proxy = await startUpstream([{ host, port: backend.port }], CHECKED, { ...guarded, lookup });
    expect(await answers(proxy, 3)).toEqual([502, 502, 502]);
    expect(proxy.exchanges[0].cause).toBe('destination_ip_prohibited');
    expect([backend.accepted, proxy.health.lastCheckTime()]).toEqual([0, undefined]);
  });

  test.each(['localhost', '127.0.0.1', '127.1', '2130706433', '0x7f.0.0.1'])(
    'an ExternalName Service for %s gets no request',
    async (externalName) => {
      const backend = await echoBackend();
      const service = manifest('v1', 'Service', 'app', { spec: { type: 'ExternalName', externalName } });
      const route = httpRoute('app', [{ backendRefs: [ref('app', { port: backend.port })] }]);
      const { lookup } = await nameServer();
      const proxy = await startProxy([gateway(), service, route], { ...guarded, allowExternalName: true, lookup });
      expect([await answers(proxy, 1), backend.accepted]).toEqual([[502], 0]);
    },
  );
});
