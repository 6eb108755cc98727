import { expect, onTestFinished, test } from 'vitest';
import { Source } from '../../../../src/controller/engine/collection.ts';
import { Graph } from '../../../../src/controller/engine/graph.ts';
import { StatusEvents } from '../../../../src/controller/writers/status/events.ts';
import { recordIngressEvents } from '../../../../src/controller/writers/status/ingress-events.ts';
import { fakeApi } from '../../kube/fake-api.ts';

const fault = (message) => ({ type: 'ResolvedRefs', status: 'False', reason: 'BackendNotFound', message });
const note = (message) => ({ type: 'headgate.dev/IgnoredFields', status: 'True', reason: 'Ignored', message });

function startReplica(api) {
  const graph = new Graph((error) => expect.unreachable(String(error)));
  const statuses = new Source();
  const events = new StatusEvents(api.client, 'replica', 'headgate.dev/gateway-controller', api.log);
  onTestFinished(() => events.stop());
  const lease = { held: false };
  const leadership = { held: () => lease.held, onAcquired: (acquire) => Object.assign(lease, { acquire }) };
  recordIngressEvents({ events, graph, leadership, statuses });
  return {
    lead: () => Object.assign(lease, { held: true }).acquire(),
    compile(...conditions) {
      const owned = { shape: 'ingress', conditions };
      statuses.set('Ingress/shop/web', { kind: 'Ingress', namespace: 'shop', name: 'web', uid: 'id', owned });
      graph.flush();
    },
  };
}

test('each problem of an Ingress is one Event across edits and leaders, and another if it comes back', async () => {
  const api = await fakeApi();
  const stored = new Map();
  api.answer = ({ body, reply }) => {
    if (stored.has(body.metadata.name)) return reply({}, 409);
    stored.set(body.metadata.name, body);
    reply({}, 201);
  };
  const expected = [];
  async function expectNew(calls, ...texts) {
    expected.push(...texts);
    await expect.poll(() => api.calls.length).toBe(calls);
    expect([...stored.values()].map(({ type, message }) => `${type} ${message}`)).toEqual(expected);
  }

  const first = startReplica(api);
  first.compile(fault('never led'));
  first.compile(fault('no Service'));
  first.lead();
  await expectNew(1, 'Warning no Service');
  expect(api.calls[0].body.involvedObject).toEqual({
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    namespace: 'shop',
    name: 'web',
    uid: 'id',
  });
  first.compile(fault('no Service'), note('gzip'));
  await expectNew(2, 'Warning gzip');

  const second = startReplica(api);
  second.compile(fault('no Service'), note('gzip'));
  second.lead();
  await expectNew(4);
  second.compile(note('gzip'));
  await expectNew(5, expect.stringMatching(/^Normal /));
  second.compile(fault('no Service'), note('gzip'));
  await expectNew(7, 'Warning no Service');
});
