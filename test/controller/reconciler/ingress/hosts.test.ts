// Which Ingresses are served, how they share hosts, and how they stand beside the Gateway API's objects.
import { describe, expect, test } from 'vitest';
import { echoBackend } from '../../../support/backends.ts';
import { backendOf, echoing, expectAnswers, ingress, path, secret, startIngress } from '../../../support/ingress.ts';
import { endpointSlice, gateway, httpRoute, manifest, namespace, ref, service } from '../../../support/manifests.ts';
import { listenerSet, marks, runs, trafficPolicy } from '../../../support/policies.ts';
import { https, tlsSecret } from '../../../support/tls.ts';

const CLOSED = { 'allowlist-source-range': '192.0.2.0/24' };

/** An Ingress that is named for its host, `NAME.test`. */
const site = (name, annotations = {}, spec = {}) => ingress(name, annotations, { host: `${name}.test`, ...spec });

describe('which Ingresses are served', () => {
  function classed(name, ingressClassName, annotation = undefined) {
    const object = site(name, {}, { ingressClassName });
    object.metadata.annotations['kubernetes.io/ingress.class'] = annotation;
    return object;
  }

  test.each([false, true])('the field decides, then the annotation, then the option (%s)', async (withoutClass) => {
    const isDefault = { annotations: { 'ingressclass.kubernetes.io/is-default-class': 'true' } };
    const spec = { controller: 'example.com/other' };
    const proxy = await startIngress(
      [
        await echoing('app'),
        manifest('networking.k8s.io/v1', 'IngressClass', 'nginx', { spec }, isDefault),
        classed('field', 'nginx', 'other'),
        classed('other-field', 'other', 'nginx'),
        classed('annotation', null, 'nginx'),
        classed('other-annotation', null, 'other'),
        classed('neither', null),
      ].map((it) => JSON.parse(JSON.stringify(it, (_key, value) => value ?? undefined))),
      { options: { withoutClass } },
    );
    await expectAnswers(proxy, {
      'field.test/': '200 app /',
      'other-field.test/': '404',
      'annotation.test/': '200 app /',
      'other-annotation.test/': '404',
      'neither.test/': withoutClass ? '200 app /' : '404',
    });
  });

  test("booleans are read as by Go, sizes in powers of 1024, and most bad values give the default's answer", async () => {
    const [yes, no] = [
      ['1', 't', 'T', 'true', 'True', 'TRUE'],
      ['0', 'f', 'F', 'false', 'False', 'FALSE', 'yes', 'on', 'tRUE'],
    ];
    const proxy = await startIngress([
      await echoing('app'),
      [...yes, ...no].map((value, i) => site(`b${i}`, { 'force-ssl-redirect': value })),
      site('small', { 'proxy-body-size': '1K' }),
      site('odd', { 'proxy-body-size': '1kb', 'proxy-read-timeout': '60s', 'rate-limit': '1', gzip: 'on' }),
    ]);
    const answers = [...yes, ...no].map((value, i) => [
      `b${i}.test/a`,
      yes.includes(value) ? `308 https://b${i}.test/a` : '200 app /a',
    ]);
    await expectAnswers(proxy, Object.fromEntries(answers));
    await expectAnswers(proxy, { 'small.test/': '200 app /' }, { method: 'PUT', body: 'x'.repeat(1024) });
    await expectAnswers(
      proxy,
      { 'small.test/': '413', 'odd.test/': '200 app /' },
      { method: 'PUT', body: 'x'.repeat(1025) },
    );
    expect(proxy.problems('odd').join('\n')).toContain('proxy-read-timeout');
  });

  test('a bad guard or redirect, or a missing or foreign object, gives 503, and no earlier version is kept', async () => {
    const basic = { 'auth-type': 'basic' };
    const bad = {
      list: { 'allowlist-source-range': '127.0.0.1, nonsense' },
      users: { ...basic, 'auth-secret': 'missing' },
      headers: { 'auth-url': 'http://127.0.0.1:1/', 'auth-proxy-set-headers': 'missing' },
      url: { 'auth-url': 'no url' },
      redirect: { 'permanent-redirect': 'ftp://to.test' },
      limit: { 'limit-rps': 'many' },
      snippet: { 'configuration-snippet': 'deny all;' },
      foreign: { ...basic, 'auth-secret': 'shop/users' },
    };
    const names = Object.keys(bad);
    const paths = [path('/a')];
    const proxy = await startIngress([
      await echoing('app'),
      secret('shop/users', { auth: 'ann:{PLAIN}secret' }),
      names.map((name) => [site(name, {}, { paths }), ingress(`${name}-root`, {}, { host: `${name}.test` })]),
    ]);
    const each = (target, answer) => Object.fromEntries(names.map((name) => [`${name}.test${target}`, answer]));
    await expectAnswers(proxy, each('/a', '200 app /a'));
    await proxy.apply(names.map((name) => site(name, bad[name], { paths })));
    await expectAnswers(proxy, { ...each('/a', '503'), ...each('/b', '200 app /b') }, { auth: 'ann:secret' });
    expect(names.filter((name) => proxy.problems(name).length === 0)).toEqual([]);
  });

  test("allow-cross-namespace-resources admits another namespace's Secret", async () => {
    const proxy = await startIngress(
      [
        await echoing('app'),
        secret('shop/users', { auth: 'ann:{PLAIN}secret' }),
        ingress('app', { 'auth-type': 'basic', 'auth-secret': 'shop/users' }),
      ],
      { config: { 'allow-cross-namespace-resources': true } },
    );
    await expectAnswers(proxy, { '/': '401' });
    await expectAnswers(proxy, { '/': '200 app /' }, { auth: 'ann:secret' });
  });
});

describe('hosts', () => {
  test('one host merges across namespaces, and a path goes to the oldest Ingress, then to the greater name', async () => {
    const oldest = ingress('z', {}, { age: 9, paths: [path('/age')] });
    const proxy = await startIngress([
      namespace('shop'),
      await echoing('app', 'other', 'shop/app'),
      oldest,
      ingress('shop/a', {}, { paths: [path('/age'), path('/tie'), path('/own'), path('/both')] }),
      ingress('y', {}, { paths: [path('/tie', 'other'), path('/both', 'other', 'Exact')] }),
    ]);
    await expectAnswers(proxy, {
      '/age': '200 app /age',
      '/tie': '200 shop/app /tie',
      '/own': '200 shop/app /own',
      '/both': '200 other /both',
      '/both/a': '200 shop/app /both/a',
    });
    await proxy.remove(oldest);
    await expectAnswers(proxy, { '/age': '200 shop/app /age' });
  });

  test('the exact name goes before a wildcard of one label and the catch-all, and no other host is then tried', async () => {
    const proxy = await startIngress([
      await echoing('exact', 'wild', 'any'),
      ingress('exact', {}, { host: 'a.w.test', paths: [path('/exact', 'exact')] }),
      ingress('wild', {}, { host: '*.w.test', paths: [path('/wild', 'wild')] }),
      ingress('any', {}, { host: '', paths: [path('/', 'any')] }),
    ]);
    await expectAnswers(proxy, {
      'A.W.Test.:8080/exact': '200 exact /exact',
      'a.w.test/wild': '404',
      'b_-1.w.test/wild': '200 wild /wild',
      'b.w.test/exact': '404',
      'a.b.w.test/wild': '200 any /wild',
      'a~b.w.test/wild': '200 any /wild',
      'w.test/wild': '200 any /wild',
    });
  });

  test("the first Ingress's server-alias names the whole host, unless the name is a host itself", async () => {
    const proxy = await startIngress([
      await echoing('app', 'other'),
      ingress('first', { 'server-alias': 'alias.test, real.test' }, { age: 1, paths: [path('/a')] }),
      ingress('second', { 'server-alias': 'late.test' }, { paths: [path('/b', 'other')] }),
      site('real', {}, { paths: [path('/c', 'other')] }),
    ]);
    await expectAnswers(proxy, {
      'alias.test/a': '200 app /a',
      'alias.test/b': '200 other /b',
      'late.test/b': '404',
      'real.test/a': '404',
      'real.test/c': '200 other /c',
    });
    await proxy.apply(site('newest', { 'server-alias': 'late.test' }, { age: -9 }));
    await expectAnswers(proxy, { 'late.test/b': '200 app /b' });
  });

  test("the first Ingress's server-snippet holds for the whole host", async () => {
    const answering = (status) => ({ 'server-snippet': `return ${status};` });
    const proxy = await startIngress(
      [ingress('plain', {}, { age: 9 }), ingress('first', answering(410), { age: 1 }), ingress('last', answering(418))],
      { options: { snippets: true } },
    );
    await expectAnswers(proxy, { '/': '410' });
  });

  test("a stray path has the annotations and the default backend of the host's first Ingress", async () => {
    const [paths, defaultBackend] = [[path('/a')], backendOf('other')];
    const proxy = await startIngress(
      [
        await echoing('app', 'other', 'global'),
        site('own', {}, { paths, defaultBackend }),
        site('late', {}, { paths, age: 1 }),
        ingress('later', CLOSED, { host: 'late.test', paths: [path('/b')], defaultBackend }),
        site('closed', CLOSED, { paths }),
        site('moved', { 'permanent-redirect': 'https://to.test' }, { paths }),
        site('rewritten', { 'rewrite-target': 'https://to.test/new' }, { paths }),
        ingress('pathless', {}, { rules: [{ host: 'pathless.test' }], defaultBackend }),
      ],
      { options: { defaultBackend: 'default/global' } },
    );
    await expectAnswers(proxy, {
      'own.test/x': '200 other /x',
      'late.test/x': '200 global /x',
      'closed.test/x': '403',
      'moved.test/x': '301 https://to.test',
      'rewritten.test/x': '302 https://to.test/new',
      'pathless.test/x': '200 other /x',
      'unknown.test/x': '200 global /x',
    });
  });

  test('an unknown host gets the rules without a host, then the first Ingress without rules, then 404', async () => {
    const proxy = await startIngress([
      await echoing('app', 'first', 'second'),
      ingress('hostless', {}, { host: '', paths: [path('/a')] }),
      site('named'),
    ]);
    const always = { '/a': '200 app /a', '/healthz': '200', 'named.test/healthz': '200 app /healthz' };
    await expectAnswers(proxy, { ...always, '/x': '404' });
    await proxy.apply(
      ingress('first', {}, { rules: undefined, defaultBackend: backendOf('first'), age: 1 }),
      ingress('second', {}, { rules: undefined, defaultBackend: backendOf('second') }),
    );
    await expectAnswers(proxy, { ...always, '/x': '200 first /x' });
    await proxy.apply(ingress('root', { 'use-regex': true }, { host: '' }));
    await expectAnswers(proxy, { ...always, '/x': '200 app /x' });
  });
});

describe('backends', () => {
  test("a port is a Service port's number, name or targetPort, and one without a ready endpoint gives 503", async () => {
    const [app, unready] = [await echoBackend('app'), await echoBackend('unready')];
    const slice = endpointSlice('named', app);
    slice.ports[0].name = 'web';
    const bucket = { resource: { apiGroup: 'example.com', kind: 'Bucket', name: 'files' } };
    const proxy = await startIngress([
      await echoing('root'),
      service('named', [], { name: 'web', targetPort: 8080 }),
      slice,
      service('unready'),
      endpointSlice('unready', unready, { conditions: { ready: false } }),
      ingress(
        'app',
        {},
        {
          paths: [
            path('/', 'root'),
            ...[80, 'web', 8080, 81].map((port) => path(`/${port}`, 'named', 'Prefix', port)),
            path('/missing', 'missing'),
            path('/unready', 'unready'),
            { ...path('/resource'), backend: bucket },
          ],
        },
      ),
      site('spare', { 'default-backend': 'root' }, { paths: [path('/', 'unready')] }),
    ]);
    await expectAnswers(proxy, {
      '/80': '200 app /80',
      '/web': '200 app /web',
      '/8080': '200 app /8080',
      '/81': '503',
      '/missing': '503',
      '/unready': '503',
      '/resource': '200 root /resource',
      'spare.test/a': '200 root /a',
    });
  });

  test.each([
    [{}, '503'],
    [{ allowExternalName: true }, '200 app /'],
    [{ allowExternalName: true, allowLocalUpstreams: false }, '503'],
  ])('an ExternalName on loopback with %o answers %s', async (settings, answer) => {
    const { port } = await echoBackend();
    const spec = { type: 'ExternalName', externalName: 'localhost' };
    const proxy = await startIngress(
      [manifest('v1', 'Service', 'app', { spec }), ingress('app', {}, { paths: [path('/', 'app', 'Prefix', port)] })],
      settings,
    );
    await expect.poll(() => proxy.answer('/')).toBe(answer);
  });

  test("a Service's balancing and affinity reach its other Ingresses: the first decides, and the last names the cookie", async () => {
    const pair = async (id) => service(id, [await echoBackend('one'), await echoBackend('two')]);
    const proxy = await startIngress([
      await pair('hashed'),
      await pair('app'),
      site('hashing', { 'upstream-hash-by': '$request_uri' }, { age: 1, paths: [path('/', 'hashed')] }),
      site('plain', {}, { paths: [path('/', 'hashed')] }),
      site('first', { affinity: 'cookie', 'session-cookie-name': 'first' }, { age: 1 }),
      site('last', { affinity: 'cookie', 'session-cookie-name': 'last' }),
    ]);
    const answers = await Promise.all([1, 2, 3, 4].map(() => proxy.answer('/', { host: 'plain.test' })));
    expect(new Set(answers).size).toBe(1);
    expect((await proxy.http('/', { host: 'first.test' })).headers['set-cookie'][0]).toMatch(/^last=/);
  });
});

describe('who may attach', () => {
  test("a listener's allowedRoutes.namespaces applies, and a refused Ingress decides nothing for the host", async () => {
    const selector = { matchLabels: { public: 'yes' } };
    const proxy = await startIngress([
      gateway([{ allowedRoutes: { namespaces: { from: 'Selector', selector } } }]),
      manifest('v1', 'Namespace', 'shop', {}, { labels: selector.matchLabels }),
      namespace('lab'),
      await echoing('shop/app', 'lab/app'),
      ingress('shop/app', {}, { paths: [path('/a')] }),
      ingress('lab/app', { 'use-regex': true, 'app-root': '/lab' }, { age: 1, paths: [path('/a'), path('/b')] }),
    ]);
    await expectAnswers(proxy, { '/a': '200 shop/app /a', '/A': '404', '/b': '404', '/': '404' });
    expect(proxy.problems('lab/app')).toEqual([expect.stringContaining('NotAllowedByListeners')]);
    await proxy.apply(manifest('v1', 'Namespace', 'lab', {}, { labels: selector.matchLabels }));
    await expectAnswers(proxy, { '/a': '200 lab/app /a', '/': '302 http://app.test/lab' });
  });

  test('with --ingress-host-ownership, another namespace gets no path, setting or canary on a host', async () => {
    const owner = [ingress('app', {}, { age: 9 }), ingress('more', {}, { paths: [path('/more', 'more')] })];
    const proxy = await startIngress(
      [
        namespace('lab'),
        await echoing('app', 'more', 'lab/app'),
        owner,
        ingress('lab/app', { 'use-regex': true, 'server-alias': 'alias.test' }, { age: 5, paths: [path('/lab')] }),
        ingress('lab/canary', { canary: true, 'canary-weight': 100 }),
        ingress('lab/own', {}, { host: 'lab.test' }),
      ],
      { options: { hostOwnership: true } },
    );
    await expectAnswers(proxy, {
      '/lab': '200 app /lab',
      '/more': '200 more /more',
      '/MORE': '200 app /MORE',
      'alias.test/': '404',
      'lab.test/': '200 lab/app /',
    });
    expect(proxy.problems('lab/app')).toEqual([expect.stringContaining('HostConflict')]);
    await proxy.remove(owner[0]);
    await expectAnswers(proxy, { '/lab': '200 lab/app /lab', '/more': '404' });
  });

  test("with --ingress-host-ownership, another namespace's Ingress does not take an alias away", async () => {
    const proxy = await startIngress(
      [
        namespace('lab'),
        await echoing('app', 'lab/app'),
        ingress('app', { 'server-alias': 'alias.test', 'from-to-www-redirect': true }, { age: 9 }),
        ingress('lab/alias', {}, { host: 'alias.test' }),
        ingress('lab/twin', {}, { host: 'www.app.test' }),
      ],
      { options: { hostOwnership: true } },
    );
    await expectAnswers(proxy, { 'alias.test/a': '200 app /a', 'www.app.test/a': '308 http://app.test:80/a' });
    expect(proxy.problems('lab/alias')).toEqual([expect.stringContaining('HostConflict')]);
    await proxy.apply(ingress('app', {}, { age: 9 }));
    await expectAnswers(proxy, { 'alias.test/a': '200 lab/app /a' });
  });
});

describe('beside the Gateway API', () => {
  const routeTo = (prefixes, spec = {}) => {
    const matches = prefixes.map((value) => ({ path: { type: 'PathPrefix', value } }));
    return httpRoute('route', [{ matches, backendRefs: [ref('route')] }], { hostnames: ['app.test'], ...spec });
  };

  test('on one host the narrower path wins, and an HTTPRoute takes over an equal one', async () => {
    const proxy = await startIngress([
      await echoing('app', 'route'),
      ingress('app', {}, { paths: [path('/a'), path('/b'), path('/c/d')] }),
      ingress('admin', CLOSED, { paths: [path('/admin')] }),
      routeTo(['/a', '/b/c', '/c', '/']),
    ]);
    await expectAnswers(proxy, {
      '/a/x': '200 route /a/x',
      '/b/x': '200 app /b/x',
      '/b/c': '200 route /b/c',
      '/c/d': '200 app /c/d',
      '/stray': '200 route /stray',
      '/b/x/../y': '200 app /b/x/../y',
      '/a/x/../y': '200 route /a/y',
      '/admin': '403',
      '/%61dmin': '403',
    });
    const { headers } = (await proxy.http('/a', { headers: { a_b: '1' } })).echo;
    expect([headers.a_b, headers['x-scheme']]).toEqual(['1', undefined]);
  });

  test("a ListenerSet's listener serves the Ingresses of its host, with its own certificate", async () => {
    const proxy = await startIngress([await echoing('app', 'route'), ingress('app', {}, { paths: [path('/a')] })]);
    await proxy.apply(
      tlsSecret('own', await proxy.authority.issue({ commonName: 'own', hosts: ['app.test'] })),
      listenerSet('own', [
        { name: 'http', protocol: 'HTTP', port: 80, hostname: 'app.test' },
        { name: 'https', ...https('app.test', 'own') },
      ]),
      routeTo(['/b'], { parentRefs: [{ kind: 'ListenerSet', name: 'own' }] }),
    );
    await expectAnswers(proxy, { '/a': '200 app /a', '/b': '200 route /b' });
    expect(await proxy.https('/a')).toMatchObject({ status: 200, certificate: 'own' });
  });

  test("a Gateway's TrafficPolicy covers Ingresses, and no spelling widens its exceptPaths", async () => {
    const config = { secret: { name: 'users' } };
    const spec = { plugin: 'basic-auth', version: '1.1.0', config };
    const proxy = await startIngress([
      await echoing('app'),
      secret('users', { auth: 'ann:{PLAIN}secret' }),
      manifest('headgate.dev/v1alpha1', 'Filter', 'login', { spec }),
      trafficPolicy('all', 'Gateway/web', {
        filters: [runs('login', 'login', { exceptPaths: ['/public'] }), marks('seen')],
      }),
      ingress('app'),
      site('any', { satisfy: 'any', 'allowlist-source-range': '127.0.0.1' }),
    ]);
    await expectAnswers(proxy, {
      '/': '401',
      'any.test/': '401',
      '/public/a': '200 app /public/a',
      '/publicity': '401',
    });
    for (const target of [
      '/public/../a',
      '/public/..%2Fa',
      '/public/%2e%2e/a',
      '/public/..;/a',
      '/a/../public',
      '/PUBLIC',
    ]) {
      expect(await proxy.answer(target), target).toMatch(/^40[01]$/);
    }
    expect((await proxy.http('/', { auth: 'ann:secret' })).echo.headers['x-chain']).toBe('seen');
  });
});

test("an alias that has a listener of its own gets the guarded paths of the host's other Ingresses", async () => {
  const proxy = await startIngress([
    await echoing('app'),
    gateway([{ name: 'http' }, { name: 'alias', hostname: 'alias.test' }]),
    ingress('open', { 'server-alias': 'alias.test' }),
    ingress('admin', { 'allowlist-source-range': '192.0.2.0/24' }, { paths: [path('/admin')] }),
  ]);
  await expectAnswers(proxy, { 'alias.test/a': '200 app /a', 'alias.test/admin': '403' });
});
