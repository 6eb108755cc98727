import { describe, expect, test } from 'vitest';
import { deadBackend, echoBackend, httpBackend, rawBackend } from '../../../support/backends.ts';
import { closing, connectHttp2, http2Backend } from '../../../support/http2.ts';
import { secret } from '../../../support/ingress.ts';
import { endpointSlice, manifest, service } from '../../../support/manifests.ts';
import {
  beside,
  echoBackends,
  obedientBackend,
  replying,
  SNIPPETS,
  sending,
  site,
  startSites,
  times,
} from './sites.ts';

/** It counts the tries for each host. */
async function failingBackend(fail) {
  const tries = {};
  const backend = await httpBackend((request, response) => {
    const name = request.headers.host.replace('.test', '') + request.url.slice(1);
    tries[name] = (tries[name] ?? 0) + 1;
    fail(response);
  });
  return Object.assign(backend, { tries });
}

describe('timeouts and retries', () => {
  test('proxy-connect-timeout, proxy-read-timeout and proxy-send-timeout limit a pause, and not the exchange', async () => {
    const silent = await failingBackend(() => {});
    const mute = await rawBackend();
    const raw = await rawBackend(async (wire) => {
      const { line } = await wire.head();
      if (line.includes('deaf')) wire.socket.pause();
      else wire.send('HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n');
    });
    const trickle = await httpBackend((_, response) => {
      let left = 25;
      const timer = setInterval(() => (left-- > 0 ? response.write('.') : response.end()), 100);
      response.on('close', () => clearInterval(timer));
    });
    const grpc = await http2Backend((_, response) =>
      response.writeHead(200, { 'content-type': 'application/grpc' }).write('a'),
    );
    const once = { 'proxy-next-upstream': 'off' };
    const { get, code, connect, exchanges, port } = await startSites([
      site('read', { 'proxy-read-timeout': 1, 'proxy-next-upstream-tries': 2 }, [silent]),
      site('trickle', { 'proxy-read-timeout': 2 }, [trickle]),
      site('socket', { 'proxy-read-timeout': 1 }, [raw]),
      site('grpc', { 'proxy-read-timeout': 1, 'backend-protocol': 'GRPC' }, [grpc]),
      site('send', { ...once, 'proxy-send-timeout': 1, 'proxy-read-timeout': 600, 'proxy-body-size': 0 }, [raw]),
      // The handshake is part of connecting.
      site('connect', { ...once, 'proxy-connect-timeout': 1, 'backend-protocol': 'HTTPS' }, [mute]),
      site('refused', {}, [await deadBackend()]),
    ]);
    const socket = (await connect(80)).send(
      'GET / HTTP/1.1\r\nHost: socket.test\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n',
    );
    const upload = (await connect(80)).send(
      'POST /deaf HTTP/1.1\r\nHost: send.test\r\nContent-Length: 100000000\r\n\r\n',
    );
    upload.socket.write(Buffer.alloc(24_000_000));
    const stream = connectHttp2(port(80)).request({
      ':authority': 'grpc.test',
      ':method': 'POST',
      'content-type': 'application/grpc',
    });
    const closed = closing(stream.end().resume());
    const codes = [code('read', '/-get'), code('read', '/-post', { method: 'POST' }), code('connect'), code('refused')];
    expect((await get('trickle')).text).toHaveLength(25);
    expect(await Promise.all(codes)).toEqual([504, 504, 504, 502]);
    expect(silent.tries).toEqual({ 'read-get': 2, 'read-post': 1 });
    expect(await socket.closed).toMatch(/^HTTP\/1.1 101/);
    await closed;
    const endOf = (name) =>
      exchanges
        .filter(({ request }) => request.hostname === `${name}.test`)
        .map(({ status, detail }) => `${status} ${detail}`)
        .join();
    await expect.poll(() => endOf('send')).toMatch(/^504 .* 1000 ms/);
    expect(endOf('connect')).toMatch(/^504 .* 1000 ms/);
  });

  test('by default, connecting may take 5 s and a pause 60 s', async () => {
    const { table } = (await startSites([site('a')])).model;
    const [{ pauses, backends }] = table.routes.peek('Ingress/default/a').rules;
    expect(pauses).toMatchObject({ read: 60_000, send: 60_000 });
    expect(table.upstreams.peek(backends[0].target.upstream).connectTimeout).toBe(5000);
  });

  test('proxy-next-upstream says what is retried, proxy-next-upstream-tries how often, proxy-next-upstream-timeout how long', async () => {
    const broken = await failingBackend((response) => response.destroy());
    const busy = await failingBackend((response) => response.writeHead(503).end());
    const late = await failingBackend((response) => setTimeout(() => response.writeHead(503).end(), 1100));
    const garbled = await failingBackend((response) => response.socket.end('not HTTP\r\n\r\n'));
    const on = (conditions, more = {}) => ({ 'proxy-next-upstream': conditions, ...more });
    const cases = [
      [broken, {}, 'GET', '502 after 3'],
      [broken, {}, 'PUT', '502 after 3'],
      [broken, {}, 'POST', '502 after 1'],
      [broken, {}, 'PATCH', '502 after 1'],
      [broken, {}, 'LOCK', '502 after 1'],
      [broken, on('error non_idempotent'), 'POST', '502 after 3'],
      [broken, on('off'), 'GET', '502 after 1'],
      [broken, on('timeout'), 'GET', '502 after 1'],
      [broken, { 'proxy-next-upstream-tries': 1 }, 'GET', '502 after 1'],
      [broken, { 'proxy-next-upstream-tries': 5 }, 'GET', '502 after 5'],
      [busy, {}, 'GET', '503 after 1'],
      [busy, on('error timeout http_503'), 'GET', '503 after 3'],
      [busy, on('http_502'), 'GET', '503 after 1'],
      [busy, on('http_503'), 'POST', '503 after 1'],
      [late, on('http_503', { 'proxy-next-upstream-timeout': 1 }), 'GET', '503 after 1'],
      [garbled, on('invalid_header'), 'GET', '502 after 1'],
    ];
    const { code, problems } = await startSites(
      cases.map(([backend, annotations], i) => site(`s${i}`, annotations, [backend])),
    );
    const results = await Promise.all(
      cases.map(
        async ([backend, , method], i) =>
          `${i}: ${await code(`s${i}`, '/', { method })} after ${backend.tries[`s${i}`]}`,
      ),
    );
    expect(results).toEqual(cases.map(([, , , expected], i) => `${i}: ${expected}`));
    expect(problems(`s${cases.length - 1}`).join()).toMatch(/Differs.*invalid_header is skipped/);
  });

  test('a retry goes to another endpoint with the whole body, and a failing endpoint is never ejected', async () => {
    const [good, broken] = [await echoBackend(), await failingBackend((response) => response.destroy())];
    const { get, code } = await startSites([
      site('dead', {}, [await deadBackend(), good]),
      site('broken', { 'proxy-next-upstream': 'off' }, [broken, good]),
    ]);
    expect(await times(4, async () => (await get('dead', '/', { method: 'POST', body: 'text' })).echo.body)).toEqual(
      Array(4).fill('text'),
    );
    expect((await times(30, () => code('broken'))).filter((status) => status === 502)).toHaveLength(15);
  });
});

describe('balancing', () => {
  test('load-balance is round robin unless it is ewma, which avoids an endpoint that is slow', async () => {
    const held = [];
    const pair = await Promise.all(
      ['a', 'b'].map((name) =>
        httpBackend(({ url }, response) => (url === '/hold' ? held.push([name, response]) : response.end(name))),
      ),
    );
    const { get } = await startSites(
      ['default', 'unknown', 'ewma'].map((name) =>
        site(name, name === 'default' ? {} : { 'load-balance': name }, pair),
      ),
    );
    for (const name of ['default', 'unknown', 'ewma']) {
      const waiting = get(name, '/hold');
      await expect.poll(() => held.length).toBe(1);
      const order = (await times(6, async () => (await get(name)).text)).join('');
      const [slow, response] = held.pop();
      expect(order, name).toMatch(name === 'ewma' ? new RegExp(`^[^${slow}]+$`) : /^(?:ababab|bababa)$/);
      response.end();
      await waiting;
    }
  });

  test('upstream-hash-by is consistent, and upstream-hash-by-subset spreads a key over upstream-hash-by-subset-size', async () => {
    const six = await echoBackends(...'abcdef');
    const subset = { 'upstream-hash-by': '$arg_user', 'upstream-hash-by-subset': true };
    const { get, remove } = await startSites([
      site('hash', { 'upstream-hash-by': '$arg_user-text-$http_x_team', 'load-balance': 'ewma' }, six),
      beside('hash', '/shared', {}, 'hash'),
      site('three', subset, six),
      site('two', { ...subset, 'upstream-hash-by-subset-size': 2 }, six),
    ]);
    const chosen = async (name, target) => (await get(name, target)).echo.backend;
    const ofUsers = (prefix) => times(25, (i) => chosen('hash', `${prefix}?user=${i}`));
    const before = await ofUsers('/');
    expect(new Set(before).size).toBeGreaterThan(1);
    expect(await ofUsers('/shared')).toEqual(before);
    const gone = 'abcdef'.indexOf(before[0]);
    await remove(endpointSlice('hash', six[gone], { index: gone }));
    expect((await ofUsers('/')).map((name, i) => name !== before[i])).toEqual(before.map((name) => name === before[0]));
    const spread = async (name) => new Set(await times(60, () => chosen(name, '/?user=1'))).size;
    expect([await spread('three'), await spread('two')]).toEqual([3, 2]);
  });

  test('service-upstream sends to the cluster IP, and not to the endpoints', async () => {
    const [pod, clusterIp] = await echoBackends('pod', 'cluster-ip');
    const own = (name) =>
      manifest('v1', 'Service', name, {
        spec: { clusterIP: '127.0.0.1', ports: [{ port: clusterIp.port, targetPort: 80 }] },
      });
    const { ask } = await startSites([
      site('on', { 'service-upstream': true }, [pod]),
      own('on'),
      site('off', {}, [pod]),
      own('off'),
    ]);
    expect([await ask('on'), await ask('off')]).toEqual(['200 cluster-ip /', '200 pod /']);
  });
});

describe('errors', () => {
  test('custom-http-errors replaces a status with the answer of default-backend, and disable-proxy-intercept-errors only our own', async () => {
    const pages = await httpBackend(({ url, headers }, response) =>
      response.writeHead(418, { 'x-backend': 'pages' }).end(JSON.stringify({ backend: 'pages', url, headers })),
    );
    const errors = { 'custom-http-errors': '401, 403,404,418,502,503', 'default-backend': 'pages' };
    const { get, ask } = await startSites(
      [
        service('pages', [pages]),
        service('global', [await echoBackend('global')]),
        secret('users', { auth: 'ann:{PLAIN}secret' }),
        site('a', errors),
        site('dead', errors, [await deadBackend()]),
        site('closed', { ...errors, 'allowlist-source-range': '192.0.2.1' }),
        site('login', { ...errors, 'auth-type': 'basic', 'auth-secret': 'users' }),
        site('own', {
          ...errors,
          'disable-proxy-intercept-errors': true,
          'configuration-snippet': 'if ($arg_no) { return 403; }',
        }),
        site('shared', { 'custom-http-errors': 404 }),
        site('empty', { 'default-backend': 'pages' }, []),
      ],
      { options: { defaultBackend: 'default/global', snippets: true } },
    );
    const failing = (status) =>
      sending({
        'x-status': status,
        accept: 'application/json',
        'x-request-id': 'id-1',
        'x-code': 'forged',
        'x-namespace': 'forged',
      });
    expect(await get('a', '/a%20b?c', failing(404))).toMatchObject({
      status: 418,
      echo: {
        url: '/',
        headers: {
          'x-code': '404',
          'x-format': 'application/json',
          'x-original-uri': '/a%20b?c',
          'x-namespace': 'default',
          'x-ingress-name': 'a',
          'x-service-name': 'app',
          'x-service-port': '80',
          'x-request-id': 'id-1',
          'x-forwarded-for': '127.0.0.1',
        },
      },
    });
    expect(await ask('a', '/x', failing(500))).toBe('500 app /x');
    const replaced = async (name) => (await get(name)).echo.headers['x-code'];
    expect(await Promise.all(['dead', 'closed', 'login'].map(replaced))).toEqual(['502', '403', '401']);
    expect([await ask('own', '/x', failing(404)), await ask('own', '/x?no=1')]).toEqual(['404 app /x', '418 pages /']);
    expect([await ask('shared', '/x', failing(404)), await ask('empty', '/x')]).toEqual([
      '200 global /',
      '418 pages /x',
    ]);
  });
});

describe('mirrors and logs', () => {
  test('mirror-target gets a copy of what passes the guards, with mirror-host and mirror-request-body', async () => {
    const [mirror, silent, dead] = [await obedientBackend('mirror'), await rawBackend(), await deadBackend()];
    const target = { 'mirror-target': `${mirror.url}/$ingress_name$request_uri` };
    const { get, ask } = await startSites([
      site('closed', { ...target, 'allowlist-source-range': '192.0.2.1' }),
      site('whole', target),
      site('bare', { ...target, 'mirror-host': 'copy.test', 'mirror-request-body': 'off' }),
      site('silent', { 'mirror-target': `http://127.0.0.1:${silent.port}/` }),
      site('dead', { 'mirror-target': `http://127.0.0.1:${dead.port}/` }),
    ]);
    expect([await ask('closed'), await ask('silent'), await ask('dead')]).toEqual(['403', '200 app /', '200 app /']);
    for (const name of ['whole', 'bare']) {
      const { echo } = await get(name, '/a%2Fb?c', { method: 'POST', body: 'text', headers: { cookie: 'a=b' } });
      expect(echo).toMatchObject({ backend: 'app', body: 'text', headers: { host: `${name}.test` } });
    }
    await expect
      .poll(() => mirror.requests.toSorted((a, b) => a.url.localeCompare(b.url)))
      .toMatchObject([
        { method: 'POST', url: '/bare/a%2Fb?c', body: '', headers: { host: 'copy.test' } },
        {
          method: 'POST',
          url: '/whole/a%2Fb?c',
          body: 'text',
          headers: { cookie: 'a=b', host: expect.stringMatching(/^127\.0\.0\.1/) },
        },
      ]);
  });

  test("enable-access-log: false, and a snippet's access_log off, keep requests out of the access log", async () => {
    const { get, accessLines } = await startSites(
      [
        site('quiet', { 'enable-access-log': false }),
        site('snippet', { 'configuration-snippet': 'access_log off;' }),
        site('probe', { 'server-snippet': 'location = /probe { access_log off; return 200; }' }),
        site('loud'),
      ],
      { ...SNIPPETS, accessLog: true },
    );
    for (const name of ['quiet', 'snippet', 'probe', 'loud']) await get(name, `/${name}`);
    await expect.poll(() => accessLines.map((line) => JSON.parse(line).path)).toEqual(['/loud']);
  });
});

describe('CORS', () => {
  const cors = ({ headers }) =>
    Object.fromEntries(
      Object.entries(headers).flatMap(([name, value]) =>
        name.startsWith('access-control-') ? [[name.slice(15), value]] : [],
      ),
    );
  const DEFAULTS = {
    'allow-origin': '*',
    'allow-credentials': 'true',
    'allow-methods': 'GET, PUT, POST, DELETE, PATCH, OPTIONS',
    'allow-headers':
      'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization',
    'max-age': '1728000',
  };

  test("enable-cors answers every OPTIONS, and puts its headers on every answer in place of the backend's", async () => {
    const { get, ask } = await startSites([
      site('a', { 'enable-cors': true }),
      site('closed', { 'enable-cors': true, 'allowlist-source-range': '192.0.2.1' }),
      site('off', { 'cors-allow-origin': '*' }),
    ]);
    const answers = [
      await get('a', '/', { method: 'OPTIONS' }),
      await get(
        'a',
        '/',
        replying({ 'access-control-allow-origin': 'https://theirs.test' }, { origin: 'https://b.test' }),
      ),
      await get('a', '/', sending({ 'x-status': 500 })),
      await get('a', '/', { method: 'POST', headers: { 'content-length': 2 ** 21 } }),
      await get('closed', '/', { method: 'OPTIONS' }),
      await get('closed'),
    ];
    expect(answers.map((it) => [it.status, cors(it), it.headers.vary])).toEqual(
      [204, 200, 500, 413, 204, 403].map((status) => [status, DEFAULTS, undefined]),
    );
    expect([await ask('off', '/', { method: 'OPTIONS' }), cors(await get('off'))]).toEqual(['200 app /', {}]);
  });

  test('cors-allow-credentials, cors-allow-methods, cors-allow-headers, cors-expose-headers and cors-max-age set the headers', async () => {
    const values = {
      'allow-methods': 'GET, PUT',
      'allow-headers': 'X-A, x_b',
      'expose-headers': '*, X-C',
      'max-age': '0',
    };
    const annotations = Object.fromEntries(Object.entries(values).map(([name, value]) => [`cors-${name}`, value]));
    const { get } = await startSites([
      site('a', { 'enable-cors': true, 'cors-allow-credentials': false, ...annotations }),
    ]);
    for (const method of ['OPTIONS', 'GET'])
      expect(cors(await get('a', '/', { method }))).toEqual({ 'allow-origin': '*', ...values });
  });

  test('cors-allow-origin echoes an origin of its list, and leaves any other to the backend', async () => {
    const many = Array.from({ length: 20 }, (_, i) => `https://n${i}.test`);
    const list = `https://a.test, http://b.test:8080,https://*.c.test, capacitor://localhost, ${many}`;
    const { get } = await startSites([
      site('a', { 'enable-cors': true, 'cors-allow-origin': list }),
      site('typo', { 'enable-cors': true, 'cors-allow-origin': 'a.test' }),
    ]);
    const both = async (name, origin) => {
      const answers = await Promise.all(
        ['OPTIONS', 'GET'].map((method) => get(name, '/', { method, headers: { origin } })),
      );
      return answers.map((it) => [it.status, cors(it)]);
    };
    for (const origin of [
      'https://a.test',
      'HTTPS://A.test',
      'http://b.test:8080',
      'https://x-1.c.test',
      'capacitor://localhost',
      many[19],
    ]) {
      expect(await both('a', origin)).toEqual(
        [204, 200].map((status) => [status, { ...DEFAULTS, 'allow-origin': origin }]),
      );
    }
    const untouched = [
      [200, {}],
      [200, {}],
    ];
    for (const origin of [
      '',
      'null',
      'http://a.test',
      'https://a.test:1',
      'https://axtest',
      'https://a.test.d.test',
      'xhttps://a.test',
      'https://c.test',
      'https://x.y.c.test',
    ]) {
      expect(await both('a', origin), origin).toEqual(untouched);
    }
    expect(await both('typo', 'https://a.test')).toEqual(untouched);
    const tooLong = await get('a', '/', {
      method: 'POST',
      headers: { origin: 'https://a.test', 'content-length': 2 ** 21 },
    });
    expect([tooLong.status, cors(tooLong)['allow-origin']]).toEqual([413, 'https://a.test']);
  });
});
