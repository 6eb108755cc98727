// A Gateway's own proxies, against a real API server. The controller and the proxy share one core.
import { setTimeout as sleep } from 'node:timers/promises';
import { selfSigned } from '../../scripts/demo/certificate.mjs';
import { CORE, forRange, GATEWAYS, liveRoute, ROUTES, SLICES } from '../control-plane/cluster.mjs';
import { answers, REST_MS, restingMiB } from '../control-plane/probes.mjs';
import { propagation, propagationRow } from '../control-plane/propagation.mjs';
import { backend, gateway, route } from '../manifests.mjs';
import { memoryRow, mib } from '../rows.mjs';
import { figure } from '../statistics.mjs';
import { withDedicatedInstall } from './install.mjs';
import { followStream } from './stream-client.mjs';

const GATEWAYS_OF_A_SERVICE = 5;

function oneProxy(bench) {
  const { routes } = bench;
  return withDedicatedInstall(bench, async ({ cluster, replica, startProxy }) => {
    async function withProxy(use) {
      const proxy = await startProxy('bench');
      try {
        return await use(proxy);
      } finally {
        await proxy.stop();
      }
    }

    const { idle, followed } = await withProxy(async (proxy) => {
      const idle = await restingMiB(proxy);
      await cluster.addRoutes(0, routes);
      // Changes arrive in order, so the proxy has every route once it has this one.
      await cluster.api.create(ROUTES, liveRoute('last'));
      await proxy.until(() => answers(cluster.ports.http, 'last.bench.test'));
      const stored = () => replica.metric('headgate_status_writes_total', /"HTTPRoute"/, /"stored"/);
      await replica.until(async () => (await stored()) > routes, 250);
      return { idle, followed: await restingMiB(proxy) };
    });
    const { restarted, times } = await withProxy(async (proxy) => {
      return { restarted: await restingMiB(proxy), times: await propagation(bench, cluster) };
    });

    const size = `${figure(routes)} routes`;
    const both = `${mib(followed)} after following their creation, ${mib(restarted)} after a restart`;
    return [
      memoryRow('Dedicated proxy: resident memory, idle', 'one thread, connected, and scraped', idle, 80),
      memoryRow(`Dedicated proxy: resident memory, ${size}`, both, Math.max(followed, restarted), 200),
      propagationRow(`Dedicated proxy: new route to first 200, at ${size}`, times, 3),
    ];
  });
}

async function keyPairData() {
  const { cert, key } = await selfSigned(['bench.test']);
  return { 'tls.crt': cert, 'tls.key': key };
}

const serviceOf = (i) => `app-${Math.floor(i / GATEWAYS_OF_A_SERVICE)}`;

/** Each Gateway has a certificate and a route of its own, and shares that route's Service with a few others. */
async function addGateway(api, i) {
  const name = `edge-${i}`;
  await api.create(`${CORE}/secrets`, {
    metadata: { name },
    type: 'kubernetes.io/tls',
    stringData: await keyPairData(),
  });
  if (i % GATEWAYS_OF_A_SERVICE === 0) {
    // An address for documentation. No request goes to this Service.
    const [service, slice] = backend(serviceOf(i), 8080, '192.0.2.1');
    await api.create(`${CORE}/services`, service);
    await api.create(SLICES, slice);
  }
  const listener = { name: 'https', protocol: 'HTTPS', port: 443, tls: { certificateRefs: [{ name }] } };
  await api.create(GATEWAYS, { ...gateway([listener]), metadata: { name } });
  await api.create(
    ROUTES,
    route('HTTPRoute', name, { rules: [{ backendRefs: [{ name: serviceOf(i), port: 80 }] }] }, name),
  );
}

function manyGateways(bench) {
  const { gateways } = bench;
  return withDedicatedInstall(bench, async ({ cluster: { api }, replica, podOf }) => {
    await api.delete(`${GATEWAYS}/bench`);
    await forRange(0, gateways, (i) => addGateway(api, i));
    const clients = [];
    try {
      await forRange(0, gateways, async (i) => {
        clients[i] = await followStream(await podOf(`edge-${i}`));
      });
      const has = (client, ...sections) => sections.every((section) => client.received().includes(section));
      await replica.until(() => clients.every((client) => has(client, 'listeners', 'routes', 'upstreams')));
      await sleep(REST_MS);

      /** `concerned` picks the Gateways, by number, that must get an entry of `section`. No other may get anything. */
      async function row(what, section, concerned, change) {
        for (const client of clients) client.forget();
        await change();
        const wanted = clients.filter((_, i) => concerned(i));
        await replica.until(() => wanted.every((client) => has(client, section, 'commit')));
        await sleep(REST_MS);
        const reached = clients.filter((client) => client.received().length > 0);
        const entries = reached.flatMap((client) => client.received()).filter((it) => it !== 'commit').length;
        return {
          what: `${figure(gateways)} dedicated Gateways: ${what}`,
          measured: `concerns ${wanted.length}, entries sent ${entries}`,
          result: `reaches ${reached.length}`,
          target: 'no other',
          met: reached.length === wanted.length,
        };
      }

      const first = (i) => i === 0;
      const endpoints = [{ addresses: ['192.0.2.2'] }];
      return [
        await row('a route changes', 'routes', first, () =>
          api.patch(`${ROUTES}/edge-0`, { spec: { hostnames: ['bench.test'] } }),
        ),
        await row(
          'an endpoint changes',
          'upstreams',
          (i) => serviceOf(i) === serviceOf(0),
          () => api.patch(`${SLICES}/${serviceOf(0)}`, { endpoints }),
        ),
        await row('a certificate changes', 'listeners', first, async () =>
          api.patch(`${CORE}/secrets/edge-0`, { stringData: await keyPairData() }),
        ),
      ];
    } finally {
      for (const client of clients) client?.close();
    }
  });
}

export const DEDICATED = { dedicated: oneProxy, gateways: manyGateways };
