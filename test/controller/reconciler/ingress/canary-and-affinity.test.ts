import { hash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { echoBackend, httpBackend } from '../../../support/backends.ts';
import { ingress, path } from '../../../support/ingress.ts';
import { endpointSlice, namespace, service } from '../../../support/manifests.ts';
import { beside, echoBackends, sending, site, startSites, times } from './sites.ts';

const STICKY = { affinity: 'cookie' };
const md5 = (text: string) => hash('md5', text);

/** A canary of the site `name`, with a Service of its own. */
function canary(
  name: string,
  annotations: object,
  backends,
  { id = `${name}-canary`, prefix = '/', type = 'Prefix', age = -1 } = {},
) {
  const paths = [path(prefix, id.split('/').pop(), type)];
  return [ingress(id, { canary: true, ...annotations }, { host: `${name}.test`, paths, age }), service(id, backends)];
}

async function start(manifests) {
  const proxy = await startSites(manifests);
  const who = async (name, headers = {}, target = '/') =>
    (await proxy.get(name, target, sending(headers))).echo.backend;
  return {
    ...proxy,
    who,
    /** The backends that answer so many requests. */
    all: async (count, ...request) => [...new Set(await times(count, () => who(...request)))].sort().join(),
    async session(name, headers = {}) {
      const response = await proxy.get(name, '/', sending(headers));
      return { backend: response.echo.backend, cookie: response.headers['set-cookie']?.[0].split(';')[0] };
    },
  };
}

describe('canaries', () => {
  test('canary-by-header, canary-by-header-value and canary-by-header-pattern go before canary-by-cookie, and that before the weight', async () => {
    const [main, next] = await echoBackends('main', 'next');
    const by = { 'canary-by-header': 'X-Canary', 'canary-by-cookie': 'Beta_user' };
    const canaries = {
      none: by,
      full: { ...by, 'canary-weight': 100 },
      value: { ...by, 'canary-by-header-value': 'v2', 'canary-by-header-pattern': 'v3' },
      pattern: { ...by, 'canary-by-header-pattern': 'v[23]' },
    };
    const { who } = await start(
      Object.entries(canaries).map(([name, it]) => [site(name, {}, [main]), canary(name, it, [next])]),
    );
    const cases = [
      ['none', '', '', 'main'],
      ['none', 'always', 'never', 'next'],
      ['none', 'never', 'always', 'main'],
      ['none', 'other', 'always', 'next'],
      ['none', 'Always', 'yes', 'main'],
      ['full', 'other', 'other', 'next'],
      ['full', 'never', '', 'main'],
      ['full', '', 'never', 'main'],
      ['value', 'v2', 'never', 'next'],
      ['value', 'v3', '', 'main'],
      ['value', 'always', '', 'main'],
      ['value', 'never', 'always', 'next'],
      ['pattern', 'a-v3-b', '', 'next'],
      ['pattern', 'V3', '', 'main'],
      ['pattern', 'always', '', 'main'],
      ['pattern', 'v4', 'always', 'next'],
    ];
    const run = async ([name, header, cookie]) => [
      name,
      header,
      cookie,
      await who(name, { 'x-canary': header, cookie: `a=b; Beta_user=${cookie}` }),
    ];
    expect(await Promise.all(cases.map(run))).toEqual(cases);
  });

  test('canary-weight is a share of canary-weight-total, which is at least 100', async () => {
    const [main, next] = await echoBackends('main', 'next');
    const weights = { zero: [0], half: [50], all: [100], large: [100, 200], small: [50, 50] };
    const { all } = await start(
      Object.entries(weights).map(([name, [weight, total = '']]) => [
        site(name, {}, [main]),
        canary(name, { 'canary-weight': weight, 'canary-weight-total': total }, [next]),
      ]),
    );
    expect(await Promise.all(Object.keys(weights).map((name) => all(35, name)))).toEqual([
      'main',
      'main,next',
      'next',
      'main,next',
      'main,next',
    ]);
  });

  test("canary joins the same host, path and type in any namespace, and has the main Ingress's annotations but its own balancing", async () => {
    const [main, next, other] = await echoBackends('main', 'next', 'other');
    const full = { 'canary-weight': 100 };
    const mains = ['team', 'path', 'type', 'first', 'idle', 'hash'];
    const { ask, all, problems } = await start([
      namespace('team'),
      mains.map((name) => site(name, {}, [main])),
      canary('team', full, [next], { id: 'team/next' }),
      canary('path', full, [next], { prefix: '/new' }),
      canary('type', full, [next], { type: 'Exact' }),
      canary('first', full, [other], { id: 'younger', age: 1 }),
      canary('first', full, [next], { id: 'older', age: 2 }),
      canary('idle', { ...full, 'canary-by-header': 'x-canary' }, []),
      canary('hash', { ...full, 'upstream-hash-by': '$host' }, [next, other]),
      canary('alone', full, [next]),
      site('down', {}, []),
      canary('down', full, [next]),
      site('rewrite', { 'rewrite-target': '/of-main' }, [main]),
      canary('rewrite', { ...full, 'rewrite-target': '/of-canary', 'allowlist-source-range': '192.0.2.1' }, [next]),
      site('closed', { 'allowlist-source-range': '192.0.2.1' }, [main]),
      canary('closed', full, [next]),
    ]);
    const expected = {
      team: '200 next /',
      type: '200 main /',
      first: '200 next /',
      idle: '200 main /',
      alone: '404',
      down: '503',
      rewrite: '200 next /of-main',
      closed: '403',
    };
    expect(
      Object.fromEntries(await Promise.all(Object.keys(expected).map(async (name) => [name, await ask(name)]))),
    ).toEqual(expected);
    expect([await ask('path', '/new'), await ask('idle', '/', sending({ 'x-canary': 'always' }))]).toEqual([
      '200 main /new',
      '200 main /',
    ]);
    expect(await all(4, 'hash')).toMatch(/^(?:next|other)$/);
    expect(problems('alone-canary').join()).toContain('the canary gets nothing');
  });

  test('a session keeps its side whatever the header says, unless affinity-canary-behavior is legacy', async () => {
    const [main, ...next] = await echoBackends('main', 'next1', 'next2');
    const by = { 'canary-by-header': 'x-canary' };
    const { session, all } = await start([
      site('sticky', STICKY, [main]),
      canary('sticky', by, next),
      site('legacy', STICKY, [main]),
      canary('legacy', { ...by, 'affinity-canary-behavior': 'legacy' }, next),
    ]);
    const [always, never] = [{ 'x-canary': 'always' }, { 'x-canary': 'never' }];
    const [onCanary, onMain] = [await session('sticky', always), await session('sticky')];
    expect(onCanary.backend).toMatch(/^next/);
    expect(await all(4, 'sticky', { ...never, cookie: onCanary.cookie })).toBe(onCanary.backend);
    expect(await all(4, 'sticky', { ...always, cookie: onMain.cookie })).toBe('main');
    expect([(await session('legacy', always)).cookie, await all(4, 'legacy', always)]).toEqual([
      undefined,
      'next1,next2',
    ]);
  });
});

describe('sessions', () => {
  test("affinity keeps a client on one endpoint, before any hash, and sets ingress-nginx's cookie only once", async () => {
    const three = await echoBackends(...'abc');
    const { get, https, session, all } = await start([
      site('a', { ...STICKY, 'upstream-hash-by': '$host' }, three),
      beside('a', '/shared', {}, 'a'),
      site('pattern', { ...STICKY, 'use-regex': true }, three, '/shop/.*'),
    ]);
    const id = md5(`${md5('default-a-80')}default-a-80`);
    expect((await get('a')).headers['set-cookie'].join()).toMatch(
      new RegExp(`^INGRESSCOOKIE=[^|;]+\\|${id}; Path=/; HttpOnly$`),
    );
    expect((await https('/', { host: 'a.test' })).headers['set-cookie'][0]).toMatch(/; Secure(;|$)/);
    expect((await get('pattern', '/shop/a')).headers['set-cookie'][0]).toContain('; Path=/shop/.*;');
    const { backend, cookie } = await session('a');
    expect([await all(4, 'a', { cookie }), await all(4, 'a', { cookie }, '/shared')]).toEqual([backend, backend]);
    expect(await session('a', { cookie: `other=1; ${cookie}` })).toEqual({ backend, cookie: undefined });
    expect(await all(25, 'a')).toContain(',');
  });

  test('session-cookie-name, session-cookie-path, session-cookie-domain, session-cookie-samesite, session-cookie-secure, session-cookie-expires, session-cookie-max-age and session-cookie-conditional-samesite-none shape the cookie', async () => {
    const values = {
      name: 'route',
      path: '/shop',
      domain: '.a.test',
      samesite: 'None',
      secure: true,
      expires: 172_800,
      'max-age': 3600,
    };
    const annotations = {
      ...STICKY,
      ...Object.fromEntries(Object.entries(values).map(([name, value]) => [`session-cookie-${name}`, value])),
    };
    const pair = await echoBackends('a', 'b');
    const { get, session, all } = await start([
      site('a', annotations, pair),
      site('conditional', { ...annotations, 'session-cookie-conditional-samesite-none': true }, pair),
    ]);
    const cookieFor = async (name, agent) =>
      (await get(name, '/', sending({ 'user-agent': agent }))).headers['set-cookie'][0];
    const [old, recent] = [
      'Mozilla/5.0 Chrome/60.0.3112.113 Safari/537.36',
      'Mozilla/5.0 Chrome/120.0.0.0 Safari/537.36',
    ];
    const before = Date.now();
    const [value, ...attributes] = (await cookieFor('a', old)).split('; ');
    expect(value).toMatch(/^route=/);
    expect(attributes.sort()).toEqual([
      'Domain=.a.test',
      expect.stringMatching(/^Expires=/),
      'HttpOnly',
      'Max-Age=3600',
      'Path=/shop',
      'SameSite=None',
      'Secure',
    ]);
    const setAt = Date.parse(attributes[1].slice('Expires='.length)) - 172_800_000;
    expect([setAt > before - 1000, setAt <= Date.now()]).toEqual([true, true]);
    expect(await cookieFor('conditional', old)).not.toContain('SameSite');
    expect(await cookieFor('conditional', recent)).toContain('SameSite=None');
    const { backend, cookie } = await session('a');
    expect(await all(4, 'a', { cookie })).toBe(backend);
  });

  test('scaling moves some sessions, but none with affinity-mode: persistent, which takes over those of ingress-nginx', async () => {
    const [first, ...added] = await echoBackends(...'abcd');
    const { apply, remove, session, who, all } = await start([
      site('balanced', STICKY, [first]),
      site('kept', { ...STICKY, 'affinity-mode': 'persistent' }, [first]),
    ]);
    const [balanced, kept] = [await times(20, () => session('balanced')), await times(20, () => session('kept'))];
    await apply(service('balanced', [first, ...added]), service('kept', [first, ...added]));
    const now = async (name, sessions) =>
      new Set(await Promise.all(sessions.map(({ cookie }) => who(name, { cookie }))));
    expect((await now('balanced', balanced)).size).toBeGreaterThan(1);
    expect(await now('kept', kept)).toEqual(new Set('a'));
    const backend = 'default-kept-80';
    const cookie = `INGRESSCOOKIE=${md5(`${backend}127.0.0.1:${added[1].port}`)}|${md5(md5(backend) + backend)}`;
    expect(await all(4, 'kept', { cookie })).toBe('c');
    await remove(endpointSlice('kept', first));
    const moved = await session('kept', { cookie: kept[0].cookie });
    expect(moved.backend).not.toBe('a');
    expect(await all(4, 'kept', { cookie: moved.cookie })).toBe(moved.backend);
  });

  test('a session leaves a failing endpoint only with session-cookie-change-on-failure', async () => {
    let broken = false;
    const flaky = await httpBackend((_, response) =>
      broken ? response.destroy() : response.setHeader('x-backend', 'flaky').end('{"backend":"flaky"}'),
    );
    const pair = [flaky, await echoBackend('good')];
    const modes = ['balanced', 'persistent'];
    const { session, code } = await start(
      modes.map((mode) => [
        site(`stay-${mode}`, { ...STICKY, 'affinity-mode': mode }, pair),
        site(`move-${mode}`, { ...STICKY, 'affinity-mode': mode, 'session-cookie-change-on-failure': true }, pair),
      ]),
    );
    const onFlaky = async (name) => {
      for (;;) {
        const { backend, cookie } = await session(name);
        if (backend === 'flaky') return { cookie };
      }
    };
    for (const mode of modes) {
      const [stay, move] = [await onFlaky(`stay-${mode}`), await onFlaky(`move-${mode}`)];
      broken = true;
      expect(await code(`stay-${mode}`, '/', sending(stay)), mode).toBe(502);
      const { backend, cookie } = await session(`move-${mode}`, move);
      broken = false;
      expect([backend, await session(`move-${mode}`, { cookie })], mode).toEqual([
        'good',
        { backend: 'good', cookie: undefined },
      ]);
    }
  });
});
