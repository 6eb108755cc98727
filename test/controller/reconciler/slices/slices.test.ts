import { describe, expect, test } from 'vitest';
import { echoBackend } from '../../../support/backends.ts';
import { createAuthority } from '../../../support/certificates.ts';
import { startProxy } from '../../../support/proxy.ts';
import { slice as endpoints, gateway, HTTP, https, secret, service } from '../builders.ts';
import { manifest } from '../world.ts';
import {
  auth,
  extension,
  Install,
  inJson,
  keysOf,
  loginFilter,
  mirror,
  OPEN,
  openGateway,
  parentRefs,
  plainFilter,
  routeOn,
  script,
  scriptSettings,
  tlsPolicy,
  to,
  toUpstream,
  upstream,
} from './install.ts';

const ca = await createAuthority();
const [A, B, SHARED] = ['infra/a', 'infra/b', 'infra/shared'];

/** Two dedicated Gateways, and one that the embedded proxy serves. */
function threeGateways() {
  const install = new Install();
  install.apply(openGateway(A, 81), openGateway(B, 82), openGateway(SHARED, 83), service('web/app'));
  install.dedicate(A);
  install.dedicate(B);
  return install;
}

const APP = [{ backendRefs: [to('app')] }];

describe('what a slice holds', () => {
  test("a slice holds no other Gateway's key or Secret", async () => {
    const install = new Install();
    const secrets = {};
    for (const [index, name] of ['a', 'b', 'shared'].entries()) {
      const key = `infra/${name}`;
      const [server, ofSet, client] = [await ca.issue(), await ca.issue(), await ca.issue({ usage: 'client' })];
      const backendCa = await createAuthority();
      const [ofRule, ofListener] = [loginFilter(`web/${name}`), loginFilter(key)];
      const listener = { ...OPEN, port: 8443 + index, filters: { requests: [extension('Filter', name)] } };
      install.apply(
        gateway(key, [https('https', { name: `${name}-tls` }, listener)], {
          tls: { backend: { clientCertificateRef: { name: `${name}-client` } } },
          allowedListeners: { namespaces: { from: 'All' } },
        }),
        manifest('ListenerSet', `web/${name}`, {
          spec: {
            parentRef: parentRefs(key)[0],
            listeners: [https('more', { name: `${name}-tls` }, { port: 9443 + index })],
          },
        }),
        [secret(`${key}-tls`, server), secret(`web/${name}-tls`, ofSet), secret(`${key}-client`, client)],
        [ofRule.filter, ofRule.secret, ofListener.filter, ofListener.secret],
        tlsPolicy(`web/${name}`, 'Service', 'Secret', backendCa.cert),
        service(`web/${name}`),
        routeOn([key], `web/${name}`, [{ filters: [extension('Filter', name)], backendRefs: [to(name)] }]),
      );
      secrets[key] = [
        ...[server.key, ofSet.key, client.key, backendCa.cert].map(inJson),
        ofRule.encoded,
        ofListener.encoded,
      ];
    }
    // One route on all three must not lead from one slice to another.
    install.apply(service('web/app'), routeOn([A, B, SHARED], 'web/everywhere', APP));
    install.dedicate(A);
    install.dedicate(B);

    const served = {
      [A]: install.control.slices.snapshot(A),
      [B]: install.received.get(B),
      [SHARED]: install.embedded,
    };
    for (const [holder, table] of Object.entries(served)) {
      const text = JSON.stringify(table);
      for (const [owner, values] of Object.entries(secrets)) {
        const found = values.map((value) => text.includes(value));
        expect(found, `the secrets of ${owner} in the table of ${holder}`).toEqual(values.map(() => owner === holder));
        expect(text.includes(`${owner}/https`)).toBe(owner === holder);
      }
    }
  });

  test('it has what listeners, rules, backends, mirrors and external auth reach, and nothing beside', () => {
    const install = threeGateways();
    const requests = [auth(to('gate')), extension('Filter', 'edge')];
    const backendFilters = [extension('Filter', 'backend'), mirror(to('late-copy'))];
    install.apply(
      openGateway(A, 81, {}, { filters: { requests } }),
      ['infra/gate', 'web/auth', 'web/copy', 'web/late-copy', 'web/idle'].map((key) => service(key)),
      ['infra/edge', 'web/rule', 'web/backend', 'web/idle'].map((key) => plainFilter(key)),
      [
        upstream('web/named'),
        upstream('web/idle'),
        script('web/idle'),
        script('web/lib', { module: 'lib' }),
        scriptSettings('web'),
      ],
      routeOn([A], 'web/app', [
        {
          filters: [extension('Filter', 'rule'), mirror(to('copy')), auth(to('auth'))],
          backendRefs: [to('app', { filters: backendFilters }), toUpstream('named')],
        },
      ]),
    );
    expect(keysOf(install.slice(A))).toEqual([
      'filters infra/edge',
      'filters web/backend',
      'filters web/rule',
      'listeners infra/a/http',
      'routes HTTPRoute/web/app',
      'upstreams Service/infra/gate/80/TCP',
      'upstreams Service/web/app/80/TCP',
      'upstreams Service/web/auth/80/TCP',
      'upstreams Service/web/copy/80/TCP',
      'upstreams Service/web/late-copy/80/TCP',
      'upstreams Upstream/web/named',
    ]);
    expect(keysOf(install.slice(B))).toEqual(['listeners infra/b/http']);
    expect(keysOf(install.embedded).filter((key) => !key.startsWith('script'))).toEqual([
      'filters web/idle',
      'listeners infra/shared/http',
      'upstreams Upstream/web/idle',
      'upstreams Upstream/web/named',
    ]);
  });

  test('the Upstream "*" brings the Upstreams of its own namespace, as they come and go', () => {
    const install = threeGateways();
    install.apply(upstream('web/a.test'), upstream('other/a.test'));
    const route = routeOn([A], 'web/any', [{ backendRefs: [toUpstream('*')] }]);
    expect(install.apply(route)).toEqual({ [A]: ['routes HTTPRoute/web/any', 'upstreams Upstream/web/a.test'] });
    const added = ['upstreams Upstream/web/b.test'];
    expect(install.apply(upstream('web/b.test'))).toEqual({ [A]: added, embedded: added });
    expect(install.remove(upstream('web/a.test'))[A]).toEqual(['-upstreams Upstream/web/a.test']);
    expect(install.remove(route)).toEqual({ [A]: ['-routes HTTPRoute/web/any', '-upstreams Upstream/web/b.test'] });
  });

  test('modules and settings go only where a script of their namespace can run', () => {
    const install = threeGateways();
    for (const namespace of ['web', 'other']) {
      install.apply(
        script(`${namespace}/lib`, { module: 'lib' }),
        script(`${namespace}/named`),
        scriptSettings(namespace),
      );
    }
    install.apply(script('other/host', { hostnames: ['a.test'] }));
    expect(install.apply(routeOn([A], 'web/app', APP))[A]).toEqual([
      'routes HTTPRoute/web/app',
      'upstreams Service/web/app/80/TCP',
    ]);

    const host = script('web/host', { hostnames: ['a.test'] });
    expect(install.apply(host)[A]).toEqual(['scriptSettings web', 'scripts web/host', 'scripts web/lib']);
    expect(install.remove(host)[A]).toEqual(['-scriptSettings web', '-scripts web/host', '-scripts web/lib']);

    expect(install.apply(routeOn([B], 'web/scripted', [{ filters: [extension('Script', 'named')] }]))).toEqual({
      [B]: ['routes HTTPRoute/web/scripted', 'scriptSettings web', 'scripts web/lib', 'scripts web/named'],
    });
  });

  test('a proxy that has only a slice serves all three implicit references', async () => {
    const backend = await echoBackend();
    const install = threeGateways();
    install.apply(
      upstream('web/a.test', { host: '127.0.0.1', port: backend.port }),
      script('web/lib', { module: 'lib', source: 'return { word = "limit" }' }),
      script('web/host', {
        hostnames: ['a.test'],
        source: 'ngx.header["X-Seen"] = require("modules.lib").word .. slardar.limit',
      }),
      scriptSettings('web', { limit: '7' }),
      routeOn([A], 'web/any', [{ backendRefs: [toUpstream('*')] }]),
    );
    const proxy = await startProxy();
    await proxy.applyTable(install.control.slices.snapshot(A));
    const response = await proxy.request('/', { headers: { host: 'a.test' } });
    expect([response.status, response.headers['x-seen']]).toEqual([200, 'limit7']);
  });
});

describe('who hears of a change', () => {
  test('each side gets a route with only its own attachments', () => {
    const install = threeGateways();
    install.apply(routeOn([A, B, SHARED], 'web/app', APP));
    const listenersIn = (table) => table.routes['HTTPRoute/web/app'].attachments.map(({ listener }) => listener);
    expect([install.slice(A), install.slice(B), install.embedded].map(listenersIn)).toEqual([
      [`${A}/http`],
      [`${B}/http`],
      [`${SHARED}/http`],
    ]);
    expect(install.control.reconciler.table.routes.peek('HTTPRoute/web/app').attachments).toHaveLength(3);
    expect(install.apply(routeOn([A, SHARED], 'web/app', APP))).toEqual({
      [B]: ['-routes HTTPRoute/web/app', '-upstreams Service/web/app/80/TCP'],
    });
  });

  test('an endpoint or a certificate reaches only those that use it', async () => {
    const install = threeGateways();
    install.apply(gateway(B, [https('https', { name: 'tls' })]), secret('infra/tls', await ca.issue()));
    install.apply(routeOn([A], 'web/app', APP));
    expect(install.apply(endpoints('web/app', [{ addresses: ['10.0.0.9'] }]))).toEqual({
      [A]: ['upstreams Service/web/app/80/TCP'],
    });
    expect(install.apply(secret('infra/tls', await ca.issue()))).toEqual({ [B]: ['listeners infra/b/https'] });
  });

  test('a new route costs the same among 300 as among 3', () => {
    const costAmong = (count) => {
      const install = threeGateways();
      install.apply(Array.from({ length: count }, (_, i) => routeOn([A], `web/r${i}`, APP)));
      const before = install.control.graph.transforms;
      expect(install.apply(routeOn([A], 'web/new', APP))).toEqual({ [A]: ['routes HTTPRoute/web/new'] });
      return install.control.graph.transforms - before;
    };
    expect(costAmong(300)).toBe(costAmong(3));
  });

  test("nothing is kept for a shared Gateway's routes", () => {
    const install = threeGateways();
    install.apply(routeOn([SHARED], 'web/app', APP));
    const { entries, embedded } = install.control.reconciler.division;
    expect([entries.size, embedded.routes.size, embedded.upstreams.size]).toEqual([2, 0, 0]);
  });

  test('a snapshot has nothing that has not been announced', () => {
    const install = threeGateways();
    const release = install.control.graph.hold();
    expect(install.apply(routeOn([A], 'web/app', APP))).toEqual({});
    expect(install.dedicate(SHARED)).toEqual({});
    expect(keysOf(install.slice(A))).toEqual(['listeners infra/a/http']);
    expect(install.control.slices.gatewayOf('infra/shared-headgate')).toBeUndefined();
    release();
    install.flush();
    expect(keysOf(install.slice(A))).toContain('routes HTTPRoute/web/app');
    expect(install.control.slices.gatewayOf('infra/shared-headgate')).toBe(SHARED);
  });

  test('a ServiceAccount leads to one dedicated Gateway, or to none', () => {
    const install = threeGateways();
    const { slices } = install.control;
    expect(['infra/a-headgate', 'web/a-headgate'].map((it) => slices.gatewayOf(it))).toEqual([A, undefined]);
    install.dedicate(B, { serviceAccount: 'infra/a-headgate' });
    expect(slices.gatewayOf('infra/a-headgate')).toBeUndefined();
    expect(keysOf(install.slice(SHARED))).toEqual([]);
  });
});

describe('a change of mode', () => {
  const WHOLE = [
    'filters web/limit',
    'listeners infra/a/http',
    'routes HTTPRoute/web/app',
    'upstreams Service/web/app/80/TCP',
  ];
  function sharedAtFirst() {
    const install = new Install();
    const rule = { filters: [extension('Filter', 'limit')], backendRefs: [to('app')] };
    install.apply(openGateway(A, 81), service('web/app'), plainFilter('web/limit'), routeOn([A], 'web/app', [rule]));
    return install;
  }

  test('the side that goes on serving is sent nothing, there and back', () => {
    const install = sharedAtFirst();
    expect(install.dedicate(A, { sharedPorts: { 'TCP/81': 81 } })).toEqual({ [A]: WHOLE });
    expect(install.dedicate(A)).toEqual({ embedded: WHOLE.map((key) => `-${key}`) });
    expect(install.dedicate(A, { sharedPorts: { 'TCP/81': 81 } })).toEqual({ embedded: WHOLE });
    expect(install.share(A)).toEqual({ [A]: 'gone' });
  });

  test('the embedded proxy serves only the shared ports, and binds them where it is told', () => {
    const install = sharedAtFirst();
    const udp = { name: 'udp', protocol: 'UDP', port: 81 };
    install.apply(gateway(A, [{ ...HTTP, ...OPEN, port: 81 }, { ...HTTP, ...OPEN, name: 'other', port: 82 }, udp]));
    install.dedicate(A, { sharedPorts: { 'TCP/81': 10_081 } });
    expect(Object.values(install.embedded.listeners)).toMatchObject([{ name: 'http', port: 81, bindPort: 10_081 }]);
    expect(install.embedded.routes['HTTPRoute/web/app'].attachments).toMatchObject([{ listener: 'infra/a/http' }]);
    expect(install.slice(A).listeners['infra/a/http'].bindPort).toBe(81);
    expect(install.dedicate(A, { sharedPorts: { 'TCP/81': 10_081, 'UDP/81': 10_082 } })).toEqual({
      embedded: ['listeners infra/a/udp'],
    });
  });

  test('a change of shared ports compiles no route, even one that is attached by default', () => {
    const install = new Install();
    const route = routeOn([], 'web/app', APP, { useDefaultGateways: 'All' });
    let reads = 0;
    const { spec } = route.object;
    Object.defineProperty(route.object, 'spec', { enumerable: true, get: () => ++reads && spec });
    install.apply(openGateway(A, 81, { defaultScope: 'All' }), service('web/app'), route);
    install.dedicate(A, { sharedPorts: { 'TCP/81': 81 } });
    reads = 0;
    expect(install.dedicate(A).embedded).toContain('-routes HTTPRoute/web/app');
    expect(reads).toBe(0);
    install.dedicate(A, { allowDefaultRouteSecrets: true });
    expect(reads).toBeGreaterThan(0);
  });
});
