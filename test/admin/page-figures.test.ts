// The rates and health that a running `headgate serve` sends its page.
import { expect, test } from 'vitest';
import { deadBackend, echoBackend, httpBackend } from '../support/backends.ts';
import { request } from '../support/clients.ts';
import { httpRoute, ref, service, upstream, upstreamRef } from '../support/manifests.ts';
import { startScene } from './scene.ts';

test('404s, twin backendRefs and routes for any Upstream each get their own figures', async () => {
  const [alive, dead] = [await echoBackend(), await deadBackend()];
  const at = (name, host, ...backendRefs) => httpRoute(name, [{ backendRefs }], { hostnames: [host] });
  const checked = { healthCheck: { interval: '1s', unhealthyThreshold: 1 } };
  const manifests = [
    ...service('app', [alive]),
    ...Object.entries({ 'a.good.test': alive, 'a.bad.test': alive, 'b.bad.test': dead }).map(([host, server]) =>
      upstream(host, [server], checked),
    ),
    at('good', '*.good.test', upstreamRef('*')),
    at('bad', '*.bad.test', upstreamRef('*')),
    at('twins', 'twins.test', ref('app'), ref('app', { weight: 0 })),
  ];
  const { admin, visit, port } = await startScene(manifests);
  const read = async (query = '') => {
    const { sections, ...rest } = (await admin('GET', `/page/data?${query}`)).json;
    const routes = Object.fromEntries(sections.flatMap((it) => it.routes).map((it) => [it.name.split('/')[1], it]));
    return { ...rest, gateway: sections[0], routes };
  };
  const someRate = { total: expect.toSatisfy((rate) => rate > 0), failed: 0 };
  const withBackends = (troubled, ...backends) => ({ troubled, rules: [{ live: { backends } }] });

  await expect
    .poll(async () => {
      await Promise.all(['twins.test', 'nobody.test'].map((host) => visit('GET', host)));
      return { ...(await read()), found: (await read('q=404')).rows };
    })
    .toMatchObject({
      found: ['default/web '],
      gateway: { unmatched: someRate, troubled: false },
      routes: {
        twins: withBackends(false, { rate: someRate }, { rate: { total: 0 } }),
        good: withBackends(false, { endpoints: { total: 1, failing: 0 } }),
        bad: withBackends(true, {
          endpoints: { total: 2, failing: 1 },
          fault: { answer: '502', message: 'every endpoint of b.bad.test is down' },
          confirmed: false,
        }),
      },
    });

  await visit('GET', 'b.bad.test');
  await expect.poll(async () => Object.keys((await read('q=connection_refused')).routes)).toEqual(['bad']);
  const now = async (host) => (await admin('POST', '/page/explain', `url=http://${host}:${port}/`)).json.live[0];
  expect(await now('b.bad.test')).toMatchObject({
    errors: [{ answer: '502' }],
    backends: [{ fault: { answer: '502' }, confirmed: true }],
  });
  expect(await now('a.bad.test')).toEqual({ failing: false, errors: [], backends: [{ endpoints: expect.anything() }] });
});

test('a backend that hangs is a problem once most of its clients give up, but one slow path is not', async () => {
  const app = await httpBackend(({ url }, response) => url === '/hang' || response.end());
  const to = (name) => httpRoute(name, [{ backendRefs: [ref('app')] }], { hostnames: [`${name}.test`] });
  const { admin, visit, port } = await startScene([...service('app', [app]), to('busy'), to('stuck')]);
  const giveUp = (host) =>
    request(port, '/hang', { headers: { host }, signal: AbortSignal.timeout(1100) }).catch(() => {});
  const errors = [{ answer: 'no response', cause: 'client_timeout' }];
  const routes = async () => (await admin('GET', '/page/data')).json.sections[0].routes;
  await routes();
  await expect
    .poll(async () => {
      await Promise.all([
        giveUp('stuck.test'),
        giveUp('busy.test'),
        visit('GET', 'busy.test'),
        visit('GET', 'busy.test'),
      ]);
      return routes();
    })
    .toMatchObject([
      { name: 'default/stuck', troubled: true, rules: [{ live: { errors } }] },
      { name: 'default/busy', troubled: false, rules: [{ live: { errors } }] },
    ]);
});
