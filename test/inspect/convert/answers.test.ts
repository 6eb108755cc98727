import { readdirSync, readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { echoBackend, httpBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { convert, headgate, keyOf, ON_WEB } from '../../support/convert.ts';
import { backendOf, configMap, ingress, ingressGateway, path, secret, startIngress } from '../../support/ingress.ts';
import { endpointSlice, manifest, service } from '../../support/manifests.ts';
import { tlsSecret } from '../../support/tls.ts';

const SAMPLES = new URL('../../support/ingresses/', import.meta.url);
const ADA = { authorization: `Basic ${Buffer.from('ada:open-sesame').toString('base64')}` };
const USERS = secret('users', { auth: 'ada:{PLAIN}open-sesame' });
const BASIC = { 'auth-type': 'basic', 'auth-secret': 'users', 'auth-realm': 'Staff: #1' };
const ORIGIN = { origin: 'https://app.example.com' };
const PREFLIGHT = { method: 'OPTIONS', headers: { ...ORIGIN, 'access-control-request-method': 'PUT' } };
const BACKEND_HEADERS = { server: 'app', 'x-powered-by': 'app' };
const TO_BACKEND = [
  'host',
  'authorization',
  'proxy',
  'x-forwarded-prefix',
  'x-forwarded-proto',
  'x-user',
  'x_user',
  'x-team',
];
const TO_CLIENT = [
  'location',
  'server',
  'x-powered-by',
  'x-frame-options',
  'strict-transport-security',
  'www-authenticate',
  'content-encoding',
  'access-control-allow-origin',
  'access-control-allow-credentials',
];

/** Where an answer may differ: the field, the comment that must say so, and how the new value follows from the old. */
const EXCEPTIONS = [
  ['location', 'The Location keeps a final slash', (was, now) => now === `${was}/`],
  ['location', 'The Location leaves out the ports 80 and 443', (was, now) => now === was.replace(/:(80|443)\//, '/')],
  ['location', 'The way back is the escaped path', (_was, now) => now === '/oauth2/start?rd=%2Fa%3Fb%3D1'],
  ['location', 'every path now goes to HTTPS first', (was, now) => now === was.replace('http', 'https').slice(0, -1)],
  ['status', 'every path now goes to HTTPS first', (was, now) => was === 301 && now === 308],
  ['status', 'A path that no rule has gets 404, without a login first', (was, now) => was === 401 && now === 404],
  ['www-authenticate', 'gets 404, without a login first', (_was, now, answer) => !now && answer.status === 404],
  ['url', '%2F no longer becomes a slash', (was, now) => now.replace('%2F', '/') === was],
  ['strict-transport-security', 'responses no longer get Strict-Transport-Security', (_was, now) => !now],
  ['access-control-allow-origin', 'The origin is echoed', (was, now) => was === '*' && now === ORIGIN.origin],
  ['access-control-allow-origin', 'only a request that has one gets CORS headers', (was, now) => was === '*' && !now],
  ['access-control-allow-credentials', 'allowCredentials is left out', (_was, now) => !now],
  ['x_user', 'Headers with _ in their names', (was, now, answer) => !was && now && answer.host === 'plain.test'],
];

async function answerTo(proxy, [url, options = {}]) {
  const [, scheme, host, target] = /^(\w+):\/\/([^/]+)(.*)/.exec(url);
  const response = await proxy[scheme](target, { host, ...options });

  const seen = response.headers['x-backend'] && !response.headers['content-encoding'] ? response.echo : undefined;
  return {
    status: response.status,
    certificate: response.certificate,
    backend: response.headers['x-backend'],
    url: seen?.url,
    body: response.status < 300 && !response.headers['x-backend'] ? response.text : undefined,
    page: response.text.startsWith('page') ? response.text : undefined,
    ...Object.fromEntries(TO_BACKEND.map((name) => [name, seen?.headers[name]])),
    ...Object.fromEntries(TO_CLIENT.map((name) => [name, response.headers[name]])),
  };
}

/** Converts, checks the output, and compares the answers before and after. Gives the comments that it had to rely on. */
async function compare(manifests, requests, { config = undefined, options = {}, flags = [] } = {}) {
  const proxy = await startIngress(manifests, { config, options: { snippets: true, ...options } });
  const around = [ingressGateway(), config ? configMap('nginx', config) : []];
  const output = await convert([around, manifests], [...ON_WEB, ...flags]);
  expect(output.code, output.stderr).toBeLessThan(2);
  const answers = async () => {
    const all = [];
    for (const request of requests) all.push(await answerTo(proxy, [request].flat()));
    return all;
  };
  const before = await answers();
  const isDeleted = (it) => it.kind === 'Ingress' && output.deletable.includes(keyOf(it));
  await proxy.apply(output.objects);
  await proxy.remove(manifests.filter(isDeleted));
  const after = await answers();

  const used = new Set();
  const unexplained = requests.flatMap((request, i) => {
    const [url, settings] = [request].flat();
    const host = url.split('/')[2];
    const owner = [
      host === 'two.wild.test' ? 'aliased.test' : host,
      host.replace(/^(www|alias)\./, ''),
      host.replace(/^[^.]+/, '*'),
      'the rules without a host',
    ];
    const comments = `${output.header} ${owner.map(output.comments).find(Boolean)}`;
    return Object.entries(before[i]).flatMap(([field, was]) => {
      const now = after[i][field];
      if (was === now) return [];
      const excuse = EXCEPTIONS.find(
        ([name, comment, holds]) => name === field && comments.includes(comment) && holds(was ?? '', now, after[i]),
      );
      used.add(excuse);
      return excuse ? [] : `${url} ${JSON.stringify(settings?.headers) ?? ''} ${field}: ${was} became ${now}`;
    });
  });
  expect(unexplained).toEqual([]);
  const rest = [ingressGateway(), manifests.filter(({ kind }) => kind !== 'Ingress'), output.stdout];
  const checked = await headgate('check', rest, ['-o', 'json']);
  expect(JSON.parse(checked.stdout).findings.filter(({ level }) => level === 'error')).toEqual([]);
  return { output, before, used, proxy };
}

const both = (host, ...targets) => targets.flatMap((it) => [`http://${host}${it}`, `https://${host}${it}`]);

test("the charts' Ingresses give the same answers once converted", async () => {
  const authority = await createAuthority();
  const manifests = readdirSync(SAMPLES).flatMap((file) => loadAll(readFileSync(new URL(file, SAMPLES), 'utf8')));
  for (const object of [...manifests]) {
    for (const { hosts, secretName } of object.spec?.tls ?? []) {
      const pair = await authority.issue({ commonName: hosts[0], hosts });
      manifests.push(tlsSecret(`${object.metadata.namespace}/${secretName}`, pair));
    }
    if (object.kind !== 'Service') continue;
    const backend = await echoBackend(object.metadata.name, { headers: BACKEND_HEADERS });
    const ports = object.spec.ports.map(({ name }) => ({ name, port: backend.port }));
    manifests.push({ ...endpointSlice(keyOf(object), backend), ports });
  }
  const large = { method: 'POST', body: 'x'.repeat(1024 * 1024 + 1) };
  const { output, before } = await compare(manifests, [
    ...both('wiki.example.test', '/', '/a/?b', '/.well-known/acme-challenge/Zm9yLXRoZS10ZXN0_token-1'),
    ['https://wiki.example.test/a', { headers: ADA }],
    ...both('monitoring.example.test', '/grafana', '/GRAFANA/d/1?x=1', '/grafanas', '/other'),
    ...both('harbor.example.test', '/', '/api', '/api/', '/api/v2.0/x', '/apis', '/v2/a%2Fb', '/c/login'),
    ['https://harbor.example.test/v2/upload', large],
    ...both('keycloak.example.test', '/realms/master'),
    ...both('nextcloud.example.test', '/', '/config/x', '/occ', '/robots.txt', '/.well-known/caldav?a'),
    ...both('nextcloud.example.test', '/.well-known/webfinger?r=1', '/.well-known/host-meta.json?a=1'),
    ['https://nextcloud.example.test/remote.php', PREFLIGHT],
  ]);
  expect(new Set(before.map(({ status }) => status))).toEqual(new Set([200, 204, 301, 308, 401, 403, 404]));
  expect(output.unconverted).toEqual({ 'argocd.example.test': expect.stringContaining('always verifies') });
  expect(output.deletable).toHaveLength(5);
  expect(output.code).toBe(1);
  expect(output.stdout).not.toMatch(/apr1|BEGIN|LS0tLS1/);
});

test('every group of annotations gives the same answers once converted, except where a comment says so', async () => {
  const authority = await createAuthority();
  const certificate = async (id, ...hosts) => tlsSecret(id, await authority.issue({ commonName: id, hosts }));
  const echoes = {};
  for (const id of ['app', 'other', 'copy', 'team/app', 'beta/app'])
    echoes[id] = await echoBackend(id, { headers: BACKEND_HEADERS });
  const auth = await httpBackend(({ headers: { cookie } }, response) => {
    response.writeHead(cookie === 'user=ada' ? 202 : cookie ? 403 : 401, { 'x-user': 'ada' }).end();
  });
  const pages = await httpBackend(({ headers }, response) => response.writeHead(410).end(`page ${headers['x-code']}`));
  const atItsPort = (id, { port }) => service(id, [{ port }], { port, targetPort: port });
  const on = (host, annotations, spec = {}, id = host.replace('*', 'any')) =>
    ingress(id, annotations, { host, ...spec });
  const tls = (secretName, ...hosts) => ({ tls: [{ hosts, secretName }] });
  const pattern = (value, name) => path(value, name, 'ImplementationSpecific');
  const many = Array.from({ length: 70 }, (_, i) => path(`/p${i}${i < 20 ? '/' : ''}`, i % 2 ? 'app' : 'other'));
  const manifests = [
    Object.entries(echoes).map(([id, backend]) => (id === 'copy' ? atItsPort(id, backend) : service(id, [backend]))),
    atItsPort('auth', auth),
    atItsPort('pages', pages),
    manifest('v1', 'Service', 'named', { spec: { ports: [{ port: 81, targetPort: 8080 }] } }),
    endpointSlice('named', echoes.other),
    ['team', 'beta'].map((name) => manifest('v1', 'Namespace', name)),
    USERS,
    await certificate('shared', 'secure.test', 'www.secure.test', 'mixed.test', 'teams.test'),
    await certificate('team/wild', '*.wild.test'),

    on(
      'plain.test',
      {},
      {
        paths: [
          path('/a'),
          path('/a/', 'other'),
          path('/b/'),
          path('/c', 'other', 'Exact'),
          path('/café x'),
          path('/port', 'named', 'Prefix', 8080),
        ],
        defaultBackend: backendOf('other'),
      },
    ),
    on('many.test', {}, { paths: many }),
    on(
      'regex.test',
      { 'rewrite-target': '/x/$2', 'x-forwarded-prefix': '/api' },
      { paths: [pattern('/api(/|$)(.*)')] },
    ),
    on(
      'regex.test',
      {},
      { paths: [pattern('/api/v1/a.b', 'other'), path('/', 'other'), path('/apiary-and-more')] },
      'regex-2',
    ),
    on('regex.test', BASIC, { paths: [pattern('/a.i/v1/a.b-c|/zzz'), pattern('/end$')] }, 'regex-3'),
    on(
      'fixed.test',
      { 'rewrite-target': '/', 'upstream-vhost': 'inner.test', 'app-root': '/app' },
      { paths: [path('/app')] },
    ),
    on(
      'secure.test',
      { 'from-to-www-redirect': true, 'server-alias': 'alias.secure.test' },
      {
        paths: [path('/'), path('/dir/', 'other')],
        ...tls('shared', 'secure.test'),
      },
    ),
    on('mixed.test', BASIC, {
      paths: [path('/'), path('/.well-known/acme-challenge', 'other')],
      ...tls('shared', 'mixed.test'),
    }),
    on('mixed.test', { 'ssl-redirect': false }, { paths: [path('/open', 'other')], age: -1 }, 'mixed-2'),
    on('forced.test', { 'force-ssl-redirect': true }),
    on('moved.test', { 'permanent-redirect': 'https://new.test/here', 'permanent-redirect-code': 308 }),
    on('kept.test', { 'temporal-redirect': 'https://new.test$request_uri' }),
    on('teams.test', BASIC, { paths: [path('/admin')], age: 1, ...tls('shared', 'teams.test') }),
    on('teams.test', {}, { paths: [path('/team')] }, 'team/teams'),
    on('*.wild.test', {}, { paths: [path('/')], ...tls('wild', '*.wild.test') }, 'team/wild'),
    on('one.wild.test', {}, { paths: [path('/one')] }),
    on('aliased.test', { 'server-alias': 'two.wild.test' }, {}, 'beta/aliased'),
    on('stray.test', BASIC, { paths: [path('/in')] }),
    on('login.test', {
      'auth-url': 'http://$host/oauth2/auth',
      'auth-signin': 'https://$host/oauth2/start?rd=$escaped_request_uri',
      'auth-response-headers': 'X-User',
    }),
    on('login.test', {}, { paths: [path('/oauth2', 'auth', 'Prefix', auth.port)] }, 'oauth2'),
    on('two.test', { ...BASIC, 'auth-url': `http://auth.default.svc:${auth.port}/check` }),
    on('allow.test', { 'whitelist-source-range': '10.0.0.0/8' }),
    on('deny.test', { 'allowlist-source-range': '127.0.0.0/8', 'denylist-source-range': '127.0.0.2' }),
    on('limit.test', { 'limit-rpm': 1, 'limit-burst-multiplier': 1, 'limit-connections': 5, 'limit-rate': 100 }),
    on('size.test', { 'proxy-body-size': '1k', 'proxy-request-buffering': 'on', 'proxy-read-timeout': 3601 }),
    on('cors.test', { ...BASIC, 'enable-cors': true, 'cors-allow-origin': 'https://app.example.com, https://*' }),
    on('any.test', { 'enable-cors': true }),
    on('canary.test', {}, { paths: [path('/', 'named', 'Prefix', 81)] }),
    on(
      'canary.test',
      { canary: true, 'canary-by-header': 'X-Beta', 'canary-by-cookie': 'beta', 'canary-weight': 100 },
      {},
      'beta/canary',
    ),
    on(
      'sticky.test',
      {
        affinity: 'cookie',
        'upstream-hash-by': '$http_x_user',
        'proxy-next-upstream': 'error http_502 non_idempotent',
      },
      {},
      'team/sticky',
    ),
    on('errors.test', {
      'custom-http-errors': '403',
      'default-backend': 'pages',
      'denylist-source-range': '127.0.0.1',
    }),
    on('mirror.test', { 'mirror-target': `http://copy.default.svc:${echoes.copy.port}$request_uri` }),
    on('snippet.test', {
      'configuration-snippet': `more_set_headers "X-Frame-Options: DENY"; proxy_hide_header X-Powered-By;
        more_clear_input_headers X-User; proxy_set_header X-Team "a: #b"; rewrite ^/old/(.*) /new/$1 break;`,
      'server-snippet': 'location = /ping { return 200 "a\\n---\\nb"; } location /private { deny all; }',
    }),
  ].flat(2);

  const withHeaders = (url, ...all) => all.map((headers) => [url, { headers }]);
  const { output, before, used, proxy } = await compare(manifests, [
    ...['/a', '/a/', '/a/x', '/ab', '/A', '/b?q', '/b/', '/c', '/c/', '/caf%C3%A9%20x/y', '/port'].map(
      (it) => `http://plain.test${it}`,
    ),
    ...withHeaders('https://plain.test/a', { proxy: 'evil', x_user: 'eve' }),
    ['http://plain.test/a', { method: 'POST', headers: { 'content-length': 1024 * 1024 + 1 } }],
    ...many.flatMap((_, i) => (i % 9 ? [] : [`http://many.test/p${i}`, `http://many.test/p${i}/x`])),
    ...[
      '/api',
      '/API/a%2Fb?q',
      '/api/v1/aXb',
      '/api/v1/a.b',
      '/api/v1/aXb-c',
      '/apiary',
      '/apiary-and-more!',
      '/zzz',
      '/end',
      '/ends',
    ].map((it) => `http://regex.test${it}`),
    ...both('fixed.test', '/?q', '/app/a?b', '/APPS'),
    ...['secure.test', 'alias.secure.test', 'www.secure.test'].flatMap((host) => both(host, '/a?b', '/dir')),
    'http://secure.test/a/',
    ...both('mixed.test', '/a', '/open', '/.well-known/acme-challenge/token'),
    ...withHeaders('https://mixed.test/a', ADA),
    ...['forced.test', 'moved.test', 'kept.test', 'x.wild.test'].flatMap((host) => both(host, '/a?b')),
    ...both('teams.test', '/admin', '/team'),
    ...both('one.wild.test', '/one', '/two'),
    ...both('two.wild.test', '/a'),
    ...both('stray.test', '/in', '/out'),
    ...withHeaders('http://login.test/a?b=1', {}, { cookie: 'user=eve' }, { cookie: 'user=ada', 'x-user': 'root' }),
    ...withHeaders('http://two.test/', ADA, { cookie: 'user=ada' }, { ...ADA, cookie: 'user=ada' }),
    'http://allow.test/',
    'http://deny.test/',
    ...Array(3).fill('http://limit.test/'),
    ...[1024, 1025].map((size) => ['http://size.test/', { method: 'POST', body: 'x'.repeat(size) }]),
    ...['http://cors.test/', 'http://any.test/'].flatMap((url) => [
      [url, PREFLIGHT],
      ...withHeaders(url, ADA, { ...ADA, ...ORIGIN }),
    ]),
    ...withHeaders('http://cors.test/', { ...ADA, origin: 'https://evil.test' }),
    ...withHeaders(
      'http://canary.test/',
      {},
      { 'x-beta': 'never' },
      { cookie: 'a=b; beta=never' },
      { cookie: 'xbeta=never' },
      { 'x-beta': 'always', cookie: 'beta=never' },
    ),
    'http://sticky.test/',
    'http://errors.test/',
    'http://mirror.test/a?b',
    ...['/ping', '/private', '/privates', '/old/a?b'].map((it) => `http://snippet.test${it}`),
    ...withHeaders('http://snippet.test/a', { 'x-user': 'eve', x_user: 'eve' }),
  ]);
  expect(output.stderr).toBe('');
  expect(output.comments('regex.test')).toContain('keeps this one ahead');
  expect(output.deletable).toHaveLength(manifests.filter(({ kind }) => kind === 'Ingress').length);
  const statuses = [200, 204, 301, 302, 308, 401, 403, 404, 410, 413, 503];
  expect(new Set(before.map(({ status }) => status))).toEqual(new Set(statuses));
  expect(EXCEPTIONS.filter((it) => !used.has(it))).toEqual([]);
  await expect.poll(() => echoes.copy.requests.map(({ url }) => url)).toEqual(['/a?b', '/a?b']);
  expect((await proxy.http('/', { host: 'sticky.test' })).headers['set-cookie'][0]).toMatch(/^INGRESSCOOKIE=/);
});

test("the ConfigMap's settings, the default backend and the rules without a host are carried over", async () => {
  const auth = await httpBackend(({ headers }, response) => response.writeHead(headers.cookie ? 200 : 401).end());
  const config = {
    'global-auth-url': `http://127.0.0.1:${auth.port}/`,
    'block-cidrs': '192.0.2.0/24',
    'force-ssl-redirect': true,
    'http-redirect-code': 301,
    'use-forwarded-headers': true,
    'proxy-real-ip-cidr': '127.0.0.1/32',
    'hide-headers': 'X-Powered-By',
    'add-headers': 'default/added',
    'use-gzip': true,
  };
  const manifests = [
    service('app', [await echoBackend('app', { headers: { ...BACKEND_HEADERS, 'content-type': 'text/plain' } })]),
    service('infra/stray', [await echoBackend('stray')]),
    manifest('v1', 'Namespace', 'infra'),
    configMap('added', { 'X-Frame-Options': 'DENY' }),
    ingress('app', {}, { paths: [path('/app')] }),
    ingress('any', { 'enable-global-auth': false }, { host: '' }),
  ].flat();
  const viaBalancer = { 'x-forwarded-proto': 'https', cookie: 'a=b' };
  const { output, before } = await compare(
    manifests,
    [
      ...both('app.test', '/app', '/other'),
      ...both('unknown.test', '/a', '/healthz'),
      ...['/app', '/other'].map((it) => [`http://app.test${it}`, { headers: viaBalancer }]),
      ['http://app.test/app', { headers: { ...viaBalancer, 'x-forwarded-for': '192.0.2.1' } }],
      ['http://app.test/app', { headers: { ...viaBalancer, 'accept-encoding': 'gzip' } }],
    ],
    {
      config,
      options: { defaultBackend: 'infra/stray' },
      flags: ['--ingress-config', 'default/nginx', '--ingress-default-backend', 'infra/stray'],
    },
  );
  expect(output.stderr).toBe('');
  expect(output.deletable).toEqual(['default/any', 'default/app']);
  expect(before.map(({ status }) => status)).toEqual([301, 401, 301, 401, 301, 200, 200, 200, 200, 200, 403, 200]);
});
