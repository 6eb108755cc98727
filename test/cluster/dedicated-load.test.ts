import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { createNamespace, installChart } from '../../scripts/cluster/install.mjs';
import { DEDICATED_VALUES, gateway, inNamespace, parameters, route, STORE } from './harness/dedicated.ts';
import { underLoad } from './harness/load.ts';
import { sharedCluster } from './harness/shared-cluster.ts';

const EDITS = 1000;

const edited = (value) =>
  route('web', [{ type: 'ResponseHeaderModifier', responseHeaderModifier: { set: [{ name: 'Edit', value }] } }]);

test('a dedicated Gateway fails no request through edits, a new certificate, an outage and an upgrade', {
  timeout: 600_000,
}, async ({ annotate }) => {
  const cluster = await sharedCluster(DEDICATED_VALUES);
  await createNamespace(cluster, 'busy');
  onTestFinished(() => cluster.kubectl('delete', 'namespace', 'busy', '--wait=false'));
  const [busy, headgate] = [inNamespace(cluster, 'busy'), inNamespace(cluster, 'headgate')];
  await busy.apply(...STORE, parameters('web', { proxy: { mode: 'Dedicated' } }), gateway('web'), route('web'));
  const url = await busy.url('web');
  await busy.kubectl('rollout', 'status', 'deployment/web-headgate', '--timeout=150s');

  const pods = () => busy.pods('web');
  const podNames = async () => (await pods()).map(({ metadata }) => metadata.name);
  const editAt = ({ status }) =>
    cluster.run(['curl', '--silent', '--output', '/dev/null', '--write-out', '%header{edit}', status.podIP]);
  const served = async () => Promise.all((await pods()).map(editAt));
  const bundle = async () => (await busy.get('configmap/web-headgate')).data['ca.crt'];
  const first = await podNames();

  const outcomes = await underLoad(cluster, url, async () => {
    await busy.apply(...Array.from({ length: EDITS }, (_, i) => edited(`${i + 1}`)));
    expect((await busy.get('httproute/web')).metadata.generation).toBe(EDITS + 1);
    await expect.poll(served).toEqual([`${EDITS}`, `${EDITS}`]);

    const before = await bundle();
    await headgate.kubectl('patch', 'secret/headgate-proxies', '--type=merge', '--patch={"data":null}');
    await expect.poll(bundle).not.toContain(before);

    await headgate.kubectl('scale', 'deployment/headgate', '--replicas=0');
    await expect.poll(async () => (await headgate.get('pods')).items).toEqual([]);
    await busy.apply(edited('while away'));
    // The outage is the subject here, so there is nothing to wait for but time.
    await sleep(60_000);
    await headgate.kubectl('scale', 'deployment/headgate', '--replicas=2');
    await expect.poll(served, { timeout: 120_000 }).toEqual(['while away', 'while away']);
    expect(await podNames()).toEqual(first);

    // A new flag replaces the proxies as well as the controller, as a new image does.
    await installChart(cluster, { values: { ...DEDICATED_VALUES, logLevel: 'debug' } });
    await expect
      .poll(async () => (await podNames()).filter((name) => first.includes(name)), { timeout: 150_000 })
      .toEqual([]);
    await busy.apply(edited('after'));
    await expect.poll(served).toEqual(['after', 'after']);
  });

  await annotate(`Requests by outcome: ${JSON.stringify(outcomes)}`);
  expect(outcomes).toEqual({ 200: expect.any(Number) });
  expect(`http://${await busy.address('web')}`).toBe(url);
});
