import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tempFolder } from '../support/serve.ts';
import { startRun, stored } from './cluster.ts';
import { RELEASES, ROOT, readText, recordedVersions } from './releases.ts';
import { GATEWAYS, LUA_WRITES, listState, serveStored, UPSTREAM_WRITES } from './stored-data.ts';

function contentsOf(folder: string) {
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.json'));
  return Object.fromEntries(files.map((name) => [name, readText(folder, name)]));
}

describe.each(recordedVersions())('data from %s', (version) => {
  const recorded = (name: string) => JSON.parse(readText(RELEASES, version, name));

  test('a --state folder opens whole and unchanged, and its objects can still be edited', async () => {
    const [saved, state] = [join(RELEASES, version, 'state'), tempFolder().path];
    cpSync(saved, state, { recursive: true });
    const serve = await serveStored(ROOT, state, 0);
    const textOf = async (host: string) => (await serve.get(host)).text;

    expect(await listState(serve)).toMatchObject(recorded('state-listing.json'));
    expect(await textOf('saved.test')).toBe('saved');
    expect(await textOf('live.test')).toBe('héllo odd');
    expect(await textOf('a.wild.test')).toBe('wildcard');
    expect((await serve.get('staged.test')).status).toBe(502);
    expect(contentsOf(state)).toEqual(contentsOf(saved));

    await serve.admin('PUT', '/lua/script.live.test');
    await serve.admin('PUT', '/lua/script.staged.test');
    expect([await textOf('live.test'), await textOf('staged.test')]).toEqual(['next', 'staged']);
    for (const path of Object.keys({ ...UPSTREAM_WRITES, ...LUA_WRITES })) await serve.admin('DELETE', path);
    expect(contentsOf(state)).toEqual({});
  });

  test('a session stays with its endpoint, which gets no new traffic', async () => {
    const { get } = await serveStored(ROOT, tempFolder().path, 0);
    const sessions = Object.entries(recorded('sessions.json'));
    expect(sessions).not.toEqual([]);
    for (const [host, headers] of sessions) {
      expect((await get(host, headers)).text, host).toBe('saved');
      expect((await get(host)).echo.backend, host).toBe('other');
    }
  });

  test('a generated Service gives its Gateway an address and only loses its class as owner, unless its Gateway is gone', async () => {
    const services = recorded('services.json').map((service, i) => ({
      ...stored(service, 'headgate'),
      status: { loadBalancer: { ingress: [{ ip: `192.0.2.${i + 1}` }] } },
    }));
    const serviceOf = ({ metadata }) =>
      services.find((it) => Object.values(it.metadata.annotations).includes(`${metadata.namespace}/${metadata.name}`));
    const [gateways, retired] = [GATEWAYS.slice(0, -1), GATEWAYS.at(-1)];
    const { writesTo, stop } = await startRun(ROOT, { gateways, services });

    for (const gateway of gateways) {
      const patches = () => JSON.stringify(writesTo(`gateways/${gateway.metadata.name}`).map(({ body }) => body));
      await expect.poll(patches).toContain(serviceOf(gateway).status.loadBalancer.ingress[0].ip);
    }
    const owned = gateways.map(serviceOf).filter(({ metadata }) => metadata.ownerReferences);
    await expect.poll(() => writesTo('services')).toHaveLength(owned.length + 1);
    // Shutdown waits for the writes that are under way.
    expect(await stop()).toBe(0);
    const pathOf = ({ metadata }) => `/api/v1/namespaces/headgate/services/${metadata.name}`;
    const changesOf = ({ method, body }) =>
      method === 'PATCH' ? body.slice(1).map(({ op, path }) => `${op} ${path}`) : [];
    const writes = writesTo('services').map((write) => [write.method, write.path, ...changesOf(write)].join(' '));
    expect(writes.sort()).toEqual([
      `DELETE ${pathOf(serviceOf(retired))}`,
      ...owned.map((service) => `PATCH ${pathOf(service)} remove /metadata/ownerReferences`).sort(),
    ]);
  });
});
