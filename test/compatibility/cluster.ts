// `headgate run` against a stand-in API server that lists fixed objects, accepts every write and sends no events.
import { fakeApi } from '../controller/kube/fake-api.ts';
import { gateway, gatewayClass } from '../support/manifests.ts';
import { startProcess, unusedPort } from '../support/serve.ts';
import { commandOf } from './releases.ts';

/** With the metadata that an API server adds. */
export function stored(object, namespace = object.metadata.namespace) {
  const added = { namespace, uid: `uid-${object.metadata.name}`, resourceVersion: '1', generation: 1 };
  return { ...object, metadata: { ...object.metadata, ...added, creationTimestamp: '2026-01-01T00:00:00Z' } };
}

export function gatewayIn(id: string, listeners = [{}], spec = {}) {
  const allowedRoutes = { namespaces: { from: 'Same' } };
  const withDefaults = listeners.map((listener) => ({ allowedRoutes, ...listener }));
  return stored(gateway(withDefaults, spec, id));
}

/** `objects` has a list for each plural name. */
export async function startRun(checkout: string, objects: Record<string, object[]>) {
  const lists = { gatewayclasses: [stored(gatewayClass())], gateways: [], httproutes: [], ...objects };
  const api = await fakeApi();
  api.answer = ({ method, path, query, body, response, reply }) => {
    const last = path.split('/').findLast(Boolean);
    if (query.watch) response.flushHeaders();
    else if (method === 'POST' || method === 'PUT') reply(stored(body));
    else if (method !== 'GET') reply({ metadata: { name: last, resourceVersion: '2' } });
    else if (query.limit || query.fieldSelector)
      reply({ metadata: { resourceVersion: '1' }, items: lists[last] ?? [] });
    else if (/^v\d/.test(last)) reply({ resources: Object.keys(lists).map((name) => ({ name })) });
    else if (last.includes('.')) reply({ spec: { versions: [] } });
    else reply({ code: 404, reason: 'NotFound' }, 404);
  };

  const metrics = `127.0.0.1:${await unusedPort()}`;
  const [program, cli] = commandOf(checkout);
  const flags = ['--kubeconfig', api.file, '--namespace', 'headgate', '--bind', '127.0.0.1', '--metrics', metrics];
  return {
    ...startProcess(program, [cli, 'run', ...flags, '--admin', 'off', '--drain-delay', '0s']),
    scrape: async () => (await fetch(`http://${metrics}/metrics`)).text(),
    writesTo: (plural: string) =>
      api.calls.filter(({ method, path }) => method !== 'GET' && path.includes(`/${plural}`)),
  };
}
