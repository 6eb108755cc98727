import { hash } from 'node:crypto';
import { expect, test } from 'vitest';
import { backend, GATEWAY, listener, route, rule } from '../../stream/scene.ts';
import { echoBackend } from '../../support/backends.ts';
import { startProxy } from '../../support/proxy.ts';

const md5 = (text) => hash('md5', text);
const servers = (name, list) => [
  `Service/shop/${name}/80/TCP`,
  { endpoints: list.map(({ port }) => ({ host: '127.0.0.1', port })) },
];
const session = (names, keyed) => ({
  carrier: { type: 'cookie', name: 'ID', path: '/' },
  salt: '',
  keyed: { mode: 'balanced', names, changeOnFailure: false, secure: false, ...keyed },
});

async function start(rules, upstreams) {
  const proxy = await startProxy();
  await proxy.applyTable({ listeners: [[`${GATEWAY}/web`, listener(80)]], routes: [route('app', rules)], upstreams });
  async function visit(path, cookie = undefined, headers = {}) {
    const answer = await proxy.request(path, { headers: { ...headers, ...(cookie && { cookie }) } });
    const [setCookie] = answer.headers['set-cookie'] ?? [];
    return { by: answer.headers['x-backend'] ?? answer.status, cookie: setCookie?.split(';')[0], setCookie };
  }
  return { proxy, visit };
}

test.each(['balanced', 'persistent'])(
  'a %s session moves on a failure only if asked, and when its endpoint goes',
  async (mode) => {
    const apps = await Promise.all(['0', '1', '2'].map((name) => echoBackend(name)));
    const retry = { attempts: 2, codes: [], backoff: 0, only: { errors: true, timeouts: true, nonIdempotent: false } };
    const { proxy, visit } = await start(
      [
        rule('/stays', 'app', { retry, session: session(['app'], { mode }) }),
        rule('/moves', 'app', { retry, session: session(['app'], { mode, changeOnFailure: true }) }),
      ],
      [servers('app', apps)],
    );
    const { by, cookie, setCookie } = await visit('/stays');
    expect(setCookie).toMatch(new RegExp(`^ID=[\\w.-]+\\|${md5(`${md5('app')}app`)}; Path=/; HttpOnly$`));
    for (let i = 0; i < 4; i++) expect(await visit('/stays', cookie)).toEqual({ by });

    apps[by].server.close().closeAllConnections();
    expect(await visit('/stays', cookie)).toEqual({ by: 502 });
    const moved = await visit('/moves', cookie);
    for (let i = 0; i < 4; i++) expect(await visit('/stays', moved.cookie)).toEqual({ by: moved.by });
    expect(['0', '1', '2']).toContain(moved.by);
    await proxy.applyTable({ upstreams: [servers('app', [apps[moved.by]])] });
    expect((await visit('/stays', cookie)).by).toBe(moved.by);
  },
);

test('a cookie goes before overrides, those before weights, and stand-ins take over in turn', async () => {
  const [main, second, canary, fallback] = await Promise.all(
    ['main', 'second', 'canary', 'fallback'].map((name) => echoBackend(name)),
  );
  const backends = [
    backend('main', { standIn: 2 }),
    backend('canary', { weight: 0, standIn: 0 }),
    backend('fallback', { weight: 0 }),
  ];
  const overrides = [{ condition: { variable: 'http_x_side', test: 'pattern', pattern: '^new' }, backend: 1 }];
  const attributes = { secure: true, domain: 'a.test', maxAge: 5, sameSite: 'None', conditionalSameSite: true };
  const missing = { state: 'invalid', name: 'gone', weight: 1, reason: 'BackendNotFound', status: 503 };
  const { proxy, visit } = await start(
    [
      rule('/', 'main', { backends, overrides, session: session(['m', 'c'], { mode: 'persistent', ...attributes }) }),
      rule('/missing', 'main', { backends: [missing] }),
      rule('/replaced', 'main', { backends: [{ ...missing, standIn: 1 }, backends[2]] }),
    ],
    [servers('main', [main, second]), servers('canary', [canary]), servers('fallback', [fallback])],
  );
  const issued = `ID=${md5(`m127.0.0.1:${second.port}`)}|${md5(`${md5('m')}m`)}`;
  for (let i = 0; i < 3; i++) expect(await visit('/', issued, { 'x-side': 'new' })).toEqual({ by: 'second' });
  const onCanary = await visit('/', undefined, { 'x-side': 'newer' });
  expect(onCanary.setCookie).toBe(
    `${onCanary.cookie}; Max-Age=5; Domain=a.test; Path=/; Secure; HttpOnly; SameSite=None`,
  );
  expect((await visit('/', undefined, { 'user-agent': 'Chrome/61.0' })).setCookie).toMatch(/HttpOnly$/);
  expect(await visit('/', onCanary.cookie)).toEqual({ by: 'canary' });

  await proxy.applyTable({ upstreams: [servers('canary', []), servers('main', [second])] });
  expect(await visit('/', onCanary.cookie)).toMatchObject({ by: 'second', cookie: issued });
  await proxy.applyTable({ upstreams: [servers('main', [])] });
  expect(await visit('/', onCanary.cookie)).toEqual({ by: 'fallback' });
  expect([(await visit('/replaced')).by, (await visit('/missing')).by]).toEqual(['fallback', 503]);
  expect(proxy.exchanges.at(-1).cause).toBe('destination_unavailable');
});
