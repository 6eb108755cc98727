import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ANNOTATIONS } from '../../../../src/controller/reconciler/ingress/settings/annotations.ts';
import { parseDirectives } from '../../../../src/controller/reconciler/ingress/snippets/parse.ts';
import { ingress, path, secret } from '../../../support/ingress.ts';
import { beside, from, obedientBackend, replying, SNIPPETS, sending, site, startSites, times } from './sites.ts';

const inPath = (name: string, text: string, more = {}) => site(name, { 'configuration-snippet': text, ...more });
const inHost = (name: string, text: string, more = {}) => site(name, { 'server-snippet': text, ...more });
const USERS = secret('users', { auth: 'ann:{PLAIN}secret' });
const BASIC = { 'auth-type': 'basic', 'auth-secret': 'users' };
const ANN = `Basic ${btoa('ann:secret')}`;

describe('in a path', () => {
  test.each(['\n', '\r\n'])('edits response headers, with lines that end in %j', async (end) => {
    const text = `
      # Don't "frame" us; ever {
      more_set_headers "X-Frame-Options: DENY" 'X-Quoted: a "b"; c';  # one more
      more_set_headers "Content-Security-Policy: default-src 'self';
          img-src * data:; report-uri /csp#a";
      more_set_headers "Request-Id: $req_id";more_set_headers "X-Emptied:";
      more_set_headers "Server: ours";
      more_clear_headers X-Powered-By "X-Runtime";
      add_header X-Added "say \\"hi\\"";
      add_header
        X-Always yes
        always;
      add_header X-Hidden ours;
      proxy_hide_header X-Hidden;
      grpc_hide_header X-Trace;
      expires 1h;`;
    const { get, problems } = await startSites([inPath('a', text.replaceAll('\n', end))], SNIPPETS);
    const names = [
      'x-frame-options',
      'x-emptied',
      'x-powered-by',
      'x-runtime',
      'x-added',
      'x-hidden',
      'x-trace',
      'cache-control',
    ];
    const theirs = Object.fromEntries(names.map((name) => [name, 'theirs']));
    const { headers, echo } = await get('a', '/', replying(theirs));
    const always = {
      'x-frame-options': 'DENY',
      'x-quoted': 'a "b"; c',
      'content-security-policy': "default-src 'self'; img-src * data:; report-uri /csp#a",
      'x-always': 'yes',
      server: 'ours',
    };
    expect(problems('a')).toEqual([]);
    expect(headers).toMatchObject({ ...always, 'request-id': echo.headers['x-request-id'] });
    expect(names.map((name) => headers[name]).join('|')).toBe('DENY||||theirs, say "hi"|ours||max-age=3600');
    const failed = await get('a', '/', replying(theirs, { 'x-status': 404 }));
    expect(failed.headers).toMatchObject({ ...always, 'x-added': 'theirs', 'cache-control': 'theirs' });
    expect(await get('a', '/', { method: 'POST', headers: { 'content-length': 2 ** 21 } })).toMatchObject({
      status: 413,
      headers: always,
    });
  });

  test('edits request headers, from what the client and the auth service sent', async () => {
    const auth = await obedientBackend('auth', 'auth');
    const { seen, problems } = await startSites(
      [
        USERS,
        inPath(
          'a',
          `proxy_set_header l5d-dst-override $service_name.$namespace.svc.cluster.local:$service_port;
          grpc_set_header l5d-dst-override $service_name.$namespace.svc.cluster.local:$service_port;
          proxy_set_header Accept-Encoding "";
          proxy_set_header X-Forwarded-Proto https;
          proxy_set_header X_Tenant $http_x_tenant;
          proxy_set_header X-Tenant "";
          more_set_input_headers "X-Input: \${request_method}_1" 'X-Second: 2';
          more_clear_input_headers X-Debug;`,
        ),
        inPath('vhost', 'proxy_set_header X-Seen "$host $http_host $http_proxy $http_x_real_ip";', {
          'upstream-vhost': 'inner.test',
        }),
        inPath('swap', 'proxy_set_header X-A $http_x_b; proxy_set_header X-B $http_x_a;'),
        inPath(
          'user',
          'proxy_set_header X-WEBAUTH-USER $remote_user; proxy_set_header X-Was $http_authorization;',
          BASIC,
        ),
        inPath(
          'token',
          'auth_request_set $token $upstream_http_x_access_token;\nproxy_set_header Authorization "Bearer $token";',
          { 'auth-url': auth.url },
        ),
        inPath(
          'socket',
          'proxy_http_version 1.1;\nproxy_set_header Upgrade $http_upgrade;\nproxy_set_header Connection $connection_upgrade;\nproxy_cache_bypass $http_upgrade;',
        ),
      ],
      SNIPPETS,
    );
    const headers = await seen(
      'a',
      '/',
      sending({ 'accept-encoding': 'gzip', 'x-tenant': 'blue', 'x-debug': '1', 'x-input': 'forged' }),
    );
    expect.soft(headers).toMatchObject({
      'l5d-dst-override': 'app.default.svc.cluster.local:80',
      'x-forwarded-proto': 'https',
      x_tenant: 'blue',
      'x-input': 'GET_1',
      'x-second': '2',
    });
    expect(['accept-encoding', 'x-debug', 'x-tenant'].filter((name) => name in headers)).toEqual([]);
    expect
      .soft(await seen('vhost', '/', sending({ proxy: 'sent', 'x-real-ip': 'untrusted' })))
      .toMatchObject({ host: 'inner.test', 'x-seen': 'vhost.test vhost.test sent' });
    expect.soft(await seen('swap', '/', sending({ 'x-a': 'a', 'x-b': 'b' }))).toMatchObject({ 'x-a': 'b', 'x-b': 'a' });
    expect
      .soft(await seen('token', '/', sending({ 'auth-reply': '{"x-access-token":"t"}' })))
      .toMatchObject({ authorization: 'Bearer t' });
    expect(await seen('socket')).not.toHaveProperty('upgrade');
    expect(problems('socket').filter((it) => !it.includes(' Ignored '))).toEqual([]);
    expect
      .soft(await seen('user', '/', sending({ authorization: ANN, 'x-webauth-user': 'root' })))
      .toMatchObject({ 'x-webauth-user': 'ann', 'x-was': ANN });
  });

  test('a configuration-snippet runs if, set, return and rewrite as nginx does', async () => {
    const both = `set $n "";\nif ($arg_a) { set $n "\${n}a"; }\nif ($http_x_b != "") { set $n "\${n}b"; }\nif ($n = ab) { return 403; }`;
    const cases = [
      ['return 301 https://new.test$request_uri;', '/a%20b?c', '301 https://new.test/a%20b?c'],
      ['return https://new.test/;', '/a', '302 https://new.test/'],
      ['return 307 /b;', '/a', '307 http://HOST/b'],
      ['if ($request_method !~ ^(POST|PUT)$ ) { return 405; }', '/', '405'],
      ["if ( $host != 'www.a.test' ){return 308 $scheme://www.a.test$request_uri;}", '/a', '308 http://www.a.test/a'],
      ['if ($request_uri ~* "^/Old/(\\d{2})$") { return 302 /new/$1; }', '/old/12', '302 http://HOST/new/12'],
      ['if ($uri ~ ^/Old) { return 410; }', '/old', '200 app /old'],
      ['if ($uri ~ ^/admin) { return 403; }', '/%61dmin', '403'],
      ['if ($uri !~* \\.(css|JS)$) { return 404; }', '/a.js', '200 app /a.js'],
      ['if ($arg_debug) { return 403; }', '/?debug=0', '200 app /?debug=0'],
      [both, '/?a=1', '403'],
      [both, '/', '200 app /'],
      ['rewrite ^/old/(.*)$ /new/$1 break;', '/old/a%20b?c', '200 app /new/a%20b?c'],
      ['rewrite ^/old/(.*)$ /new?id=$1 break;', '/old/7?c', '200 app /new?id=7&c'],
      ['rewrite ^/old /new? break;', '/old?c', '200 app /new'],
      ['rewrite ^/a$ /b; rewrite ^/b$ /c;', '/a', '200 app /c'],
      ['rewrite ^/a$ /b break; return 403;', '/a', '200 app /b'],
      ['rewrite ^(/app)$ $1/ redirect;', '/app?c', '302 http://HOST/app/?c'],
      ['rewrite ^/(.*)$ https://new.test/$1 permanent;', '/a?c', '301 https://new.test/a?c'],
      ['rewrite ^ https://new.test$request_uri? permanent;', '/a?c', '301 https://new.test/a?c'],
      ['rewrite ^/a$ /guarded last;', '/a', '403'],
      ['rewrite ^/(.*)$ /x/$1 last;', '/a', '500'],
      ['set $args $args&tenant=blue;', '/a?c', '200 app /a?c&tenant=blue'],
    ];
    const { ask, get } = await startSites(
      [
        cases.map(([text], i) => [
          inPath(`s${i}`, text),
          beside(`s${i}`, '/guarded', { 'allowlist-source-range': '192.0.2.1' }),
        ]),
        inPath('body', `default_type application/json;\nreturn 200 '{"host": "$host"}\\n';`),
        inPath('close', 'return 444;'),
        inPath('cache', 'if ($request_uri ~* \\.(js|css)$) {\n  expires 1M;\n  add_header Cache-Control "public";\n}'),
      ],
      SNIPPETS,
    );
    const answers = await Promise.all(cases.map(([, target], i) => ask(`s${i}`, target, sending({ 'x-b': '1' }))));
    expect.soft(answers.map((it, i) => [cases[i][0], cases[i][1], it.replace(`s${i}.test`, 'HOST')])).toEqual(cases);
    expect(await get('body')).toMatchObject({
      text: '{"host": "body.test"}\n',
      headers: { 'content-type': 'application/json' },
    });
    await expect(get('close')).rejects.toThrow(/socket hang up|ECONNRESET/);
    expect((await get('cache', '/a.js')).headers['cache-control']).toBe('max-age=2592000, public');
    expect((await get('cache', '/a.html')).headers).not.toHaveProperty('cache-control');
  });

  test('has the variables of nginx and of ingress-nginx', async () => {
    const expected = {
      host: 'vars.test',
      http_host: 'VARS.test:8080',
      request_uri: '/shop//a%2Fb/../c?x=1%202&Y=2',
      escaped_request_uri: '%2Fshop%2F%2Fa%252Fb%2F..%2Fc%3Fx%3D1%25202%26Y%3D2',
      uri: '/new/a/c',
      args: 'x=1%202&Y=2',
      query_string: 'x=1%202&Y=2',
      is_args: '?',
      arg_x: '1%202',
      arg_y: '2',
      arg_none: '',
      http_x_two_words: 'value',
      http_none: '',
      cookie_b: '2',
      cookie_none: '',
      scheme: 'http',
      request_method: 'PUT',
      server_port: '80',
      remote_addr: '127.0.0.2',
      binary_remote_addr: '127.0.0.2',
      best_http_host: 'VARS.test:8080',
      pass_access_scheme: 'http',
      pass_port: '80',
      req_id: 'id-1',
      namespace: 'default',
      ingress_name: 'variables',
      service_name: 'app',
      service_port: '80',
      location_path: '/shop',
    };
    const names = Object.keys(expected);
    const text = `rewrite ^/shop/(.*) /new/$1 break; ${names.map((name, i) => `proxy_set_header v${i} "<\${${name}}>";`).join('')}`;
    const { seen } = await startSites(
      [ingress('variables', { 'configuration-snippet': text }, { host: 'vars.test', paths: [path('/shop')] })],
      SNIPPETS,
    );
    const client = from('127.0.0.2', { 'x-two-words': 'value', cookie: 'ab=1; b=2', 'x-request-id': 'id-1' });
    const headers = await seen('vars', expected.request_uri, { ...client, host: expected.http_host, method: 'PUT' });
    expect(Object.fromEntries(names.map((name, i) => [name, headers[`v${i}`].slice(1, -1)]))).toEqual(expected);
  });
});

describe('in a host', () => {
  test("a server-snippet holds for the whole host, and its locations come before the Ingress's paths", async () => {
    const text = `
      if ($http_user_agent ~* "(Mobile|bot)") { return 301 https://m.test$request_uri; }
      rewrite ^/legacy/(.*)$ /other/$1 last;
      add_header X-Host yes;
      more_set_headers "X-Everywhere: yes";
      large_client_header_buffers 4 32k;
      location = /robots.txt { default_type text/x-robots; return 200 "User-agent: *\\nDisallow: /\\n"; }
      location /metrics { deny all; }
      location ^~ /static/ { return 410; }
      location ~* "^/(actuator|static)/" {
        deny all;
        return 404;
      }
      location ~ /\\.git { deny all; }`;
    const { ask, get } = await startSites(
      [
        inHost('a', text),
        beside('a', '/other', { 'configuration-snippet': 'add_header X-Path yes;' }),
        beside('a', '/metrics/public'),
        site('b'),
      ],
      SNIPPETS,
    );
    const cases = [
      ['/legacy/x?y', '200 app /other/x?y'],
      ['/robots.txt2', '200 app /robots.txt2'],
      ['/metrics', '403'],
      ['/metricsfoo', '403'],
      ['//%6detrics', '403'],
      ['/metrics/public/a', '200 app /metrics/public/a'],
      ['/static/a', '410'],
      ['/STATIC/a', '404'],
      ['/Actuator/env', '404'],
      ['/other/.git/config', '403'],
    ];
    expect(await Promise.all(cases.map(async ([target]) => [target, await ask('a', target)]))).toEqual(cases);
    expect(await get('a', '/robots.txt')).toMatchObject({
      text: 'User-agent: *\nDisallow: /\n',
      headers: { 'content-type': 'text/x-robots' },
    });
    const bot = sending({ 'user-agent': 'A-BOT' });
    expect([await ask('a', '/other', bot), await ask('b', '/', bot)]).toEqual([
      '301 https://m.test/other',
      '200 app /',
    ]);
    const added = async (target) =>
      Object.keys((await get('a', target)).headers)
        .filter((name) => /^x-(host|path|every)/.test(name))
        .sort();
    expect([await added('/'), await added('/other')]).toEqual([
      ['x-everywhere', 'x-host'],
      ['x-everywhere', 'x-path'],
    ]);
  });

  test('the first allow or deny that has the address decides, in either snippet', async () => {
    const rules = 'deny 127.0.0.2; allow 127.0.0.0/30; deny 127.0.0.3; deny 127.0.0.4;';
    const { code } = await startSites(
      [
        inPath('path', rules),
        inHost('host', `${rules} deny all;`),
        beside('host', '/other'),
        beside('host', '/own', { 'configuration-snippet': 'allow all;' }),
      ],
      SNIPPETS,
    );
    const codes = (name, target) => times(5, (i) => code(name, target, from(`127.0.0.${i + 1}`)));
    expect(await codes('path', '/')).toEqual([200, 403, 200, 403, 200]);
    expect(await codes('host', '/other')).toEqual([200, 403, 200, 403, 403]);
    expect(await codes('host', '/own')).toEqual([200, 200, 200, 200, 200]);
  });
});

describe('what cannot be honoured', () => {
  async function expectRefused(cases, settings) {
    const { ask, problems } = await startSites(
      [
        USERS,
        secret('empty', { other: 'a' }),
        cases.map(([annotations], i) => [site(`s${i}`), beside(`s${i}`, '/guarded', annotations)]),
      ],
      settings,
    );
    for (const [i, [annotations, advice]] of cases.entries()) {
      const label = JSON.stringify(annotations);
      expect
        .soft([await ask(`s${i}`, '/guarded/a'), await ask(`s${i}`, '/open')], label)
        .toEqual(['503', '200 app /open']);
      expect.soft(problems(`s${i}-guarded`).join(), label).toMatch(advice);
      const told = problems(`s${i}`).filter((it) => !/server-snippet of Ingress .* is refused/.test(it));
      expect.soft(told, label).toEqual([]);
    }
  }

  test("a guard fails its own Ingress's paths, says how to fix it, and leaves the host's others alone", async () => {
    const snippet = (text) => ({ 'configuration-snippet': text });
    await expectRefused(
      [
        [snippet('auth_basic "closed";'), /"auth_basic".*replace it/],
        [snippet('access_by_lua_block { ngx.exit(403) }'), /cannot be parsed|access_by_lua_block/],
        [snippet('limit_except GET { deny all; }'), /"limit_except".*replace it/],
        [snippet('limit_req zone=one;'), /"limit_req".*replace it/],
        [snippet('if ($geoip_country_code = XX) { return 403; }'), /no variable "\$geoip_country_code"; remove it/],
        [snippet('if (-f $request_filename) { return 403; }'), /an if must test one variable/],
        [snippet('if ($uri ~ "(a)\\1") { return 403; }'), /the pattern .* cannot be used/],
        [snippet('deny all'), /no semicolon/],
        [snippet('deny example.com;'), /allow and deny take all or an address/],
        [snippet('add_header A "b;'), /a quote is not closed/],
        [snippet('} location /x { return 200;'), /closes no block/],
        [snippet('proxy_set_header X-A "a\\r\\nX-B: b";'), /control character; remove it/],
        [snippet('more_clear_input_headers "X-Auth-*";'), /name one header/],
        [{ 'auth-snippet': 'return 200;' }, /"return".*replace it/],
        [{ 'enable-modsecurity': true }, /no ModSecurity; guard the paths in another way/],
        [{ 'enable-owasp-core-rules': true }, /no ModSecurity/],
        [{ 'modsecurity-snippet': 'SecRuleEngine On' }, /no ModSecurity/],
        [{ ...BASIC, 'auth-type': 'digest' }, /"digest" is not valid; it must be .*basic/],
        [{ ...BASIC, 'auth-secret': 'absent' }, /Secret default\/absent does not exist; create it/],
        [{ ...BASIC, 'auth-secret': 'other/users' }, /RefNotPermitted/],
        [{ ...BASIC, 'auth-secret': 'empty' }, /auth/],
        [{ 'auth-type': 'basic' }, /name their Secret in auth-secret/],
        [{ 'backend-protocol': 'FCGI' }, /put a web server in front of it/],
        [{ 'auth-url': 'login/check' }, /must be an http or https URL/],
        [
          { 'auth-url': 'http://$host/', 'auth-proxy-set-headers': 'absent' },
          /ConfigMap default\/absent does not exist/,
        ],
        [{ 'allowlist-source-range': '127.0.0.1, 10.0.0.0/33' }, /must be a list, each item an address/],
        [{ 'whitelist-source-range': '' }, /must be a list/],
        [{ 'denylist-source-range': 'nobody' }, /must be a list/],
        [{ 'limit-rps': 'ten' }, /must be a whole number/],
      ],
      SNIPPETS,
    );
  });

  test('so does any snippet while they are off', async () => {
    const names = ['configuration-snippet', 'server-snippet', 'auth-snippet'];
    await expectRefused(
      names.map((name) => [{ [name]: 'proxy_set_header A b;' }, /snippets are off.*--ingress-snippets/]),
      {},
    );
  });

  test("what is understood of a refused server-snippet still guards the host's other paths", async () => {
    const { code, problems } = await startSites(
      [inHost('a', 'auth_basic "closed"; deny 127.0.0.2;'), beside('a', '/other')],
      SNIPPETS,
    );
    expect([await code('a'), await code('a', '/other', from('127.0.0.2'))]).toEqual([503, 403]);
    expect(problems('a-other')).toEqual([
      expect.stringMatching(/DiffersFromIngressNginx.*Ingress default.a is refused/),
    ]);
  });

  test('internal closes only its own location, and $msec is the time', async () => {
    const start = Date.now();
    const more = { 'configuration-snippet': 'proxy_set_header X-Request-Start $msec;' };
    const closed = inHost('a', 'location /private { return 200 secret; internal; }', more);
    const { code, seen } = await startSites([closed], SNIPPETS);
    expect(await code('a', '/private/a')).toBe(404);
    const time = (await seen('a'))['x-request-start'];
    expect(time).toMatch(/^\d{10}\.\d{3}$/);
    expect(Math.abs(time * 1000 - start)).toBeLessThan(600_000);
  });

  test('what guards nothing is skipped with a note', async () => {
    const cases = [
      [
        { 'configuration-snippet': "sub_filter '</head>' '<base href=\"/a/\"></head>';\nsub_filter_once on;" },
        /Differs.*sub_filter is skipped/,
      ],
      [{ 'configuration-snippet': 'error_page 404 /404.html;' }, /Differs.*error_page is skipped/],
      [{ 'configuration-snippet': 'add_header X-Cache $upstream_cache_status;' }, /Differs.*\$upstream_cache_status/],
      [{ 'configuration-snippet': 'more_set_headers -s 404 "A: b";' }, /Differs.*-s or -t is skipped/],
      [{ 'server-snippet': 'keepalive_timeout 600s; proxy_ssl_verify off;' }, /Ignored.*only tunes nginx/],
      [{ 'server-snippet': 'client_max_body_size 9m;' }, /Ignored.*do not inherit.*annotation proxy-body-size/],
      [{ 'configuration-snippet': 'grpc_read_timeout 1h;' }, /Differs.*annotation proxy-read-timeout/],
      [{ 'configuration-snippet': 'proxy_ssl_name $host;' }, /Differs.*proxy-ssl-name, with proxy-ssl-secret/],
      [{ 'configuration-snippet': 'proxy_pass_header Server;' }, /Differs.*proxy_pass_header is skipped/],
      [{ 'configuration-snippet': 'proxy_redirect off; proxy_pass_request_headers on;' }, /^(?!.*Differs).*Ignored/],
      [{ 'configuration-snippet': 'add_header Content-Length 0;' }, /Ignored.*writes "Content-Length" itself/],
      [{ 'auth-snippet': 'auth_request_set $jwt $upstream_http_x_jwt;' }, /Ignored.*leaves its variable empty/],
      [{ 'modsecurity-snippet': 'SecRuleEngine Off' }, /^$/],
      [{ 'enable-modsecurity': false, 'rate-limit': 5 }, /^[^,]*Ignored.*rate-limit/],
      [{ 'proxy-read-timeout': '60s' }, /Ignored.*with no unit/],
      [{ 'proxy-buffer-size': '16k' }, /Ignored.*not needed/],
    ];
    const { code, problems } = await startSites(
      cases.map(([annotations], i) => site(`s${i}`, annotations)),
      SNIPPETS,
    );
    for (const [i, [annotations, note]] of cases.entries()) {
      expect
        .soft([await code(`s${i}`), problems(`s${i}`).join()], JSON.stringify(annotations))
        .toEqual([200, expect.stringMatching(note)]);
    }
  });
});

describe('any text', () => {
  const seed = 1;
  const ODD = [
    '\r\nInjected: 1',
    '\n',
    '\0',
    '\x7f',
    '\x85',
    '\u2028',
    'é',
    '😀',
    '\ud800',
    '\\r\\n',
    '\\',
    '"',
    "'",
    ';',
    '{',
    '}',
    '#',
    '$',
    '${',
    '(',
    '%',
    ',',
    ' ',
    '*',
    '__proto__',
  ];
  const USUAL = [
    'a',
    '/a',
    '1',
    '0',
    'true',
    'on',
    '$uri',
    '$1',
    '$arg_a',
    '$host',
    '$namespace',
    '(.*)',
    'https://a.test/',
    'X-A',
    'X-A: ',
  ];
  const piece = fc.oneof({ arbitrary: fc.constantFrom(...USUAL), weight: 3 }, fc.constantFrom(...ODD));
  const text = fc.array(piece, { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(''));
  const FORMS = [
    'add_header X-A @ always;',
    'add_header @ a;',
    'more_set_headers @;',
    'proxy_set_header X-A @;',
    'proxy_set_header @ a;',
    'proxy_set_header Host @;',
    'more_set_input_headers @;',
    'proxy_hide_header @;',
    'expires @;',
    'return 302 @;',
    'default_type @; return 200 a;',
    'rewrite ^/(.*) @ break;',
    'rewrite ^/(.*) /a?@ redirect;',
    'rewrite @ /b break;',
    'set $v @; add_header X-V $v; proxy_set_header X-V $v;',
    'set $args @;',
    'if ($uri ~ @) { add_header X-A $1; }',
    'location @ { return 204; }',
    'allow @;',
  ];
  const directive = fc
    .tuple(fc.constantFrom(...FORMS), text, fc.constantFrom('"', '"', "'", ''))
    .map(([form, value, mark]) => form.replace('@', () => mark + value + mark));
  const snippet = fc.array(directive, { minLength: 1, maxLength: 2 }).map((lines) => lines.join('\n'));

  test('is parsed into directives, or is said to be wrong', () => {
    const soup = fc.array(fc.oneof(piece, directive), { maxLength: 12 }).map((pieces) => pieces.join(''));
    fc.assert(
      fc.property(soup, (it) => parseDirectives(it) !== ''),
      { seed, numRuns: 2000 },
    );
    fc.assert(
      fc.property(fc.array(text), (args) => {
        const written = args.map((it) => `"${it.replace(/["\\]/g, '\\$&')}"`).join(' ');
        expect(parseDirectives(`name ${written};`)).toEqual([{ name: 'name', args }]);
      }),
      { seed, numRuns: 500 },
    );
  });

  test('in a snippet or an annotation never throws, and never puts a control character into a header', async () => {
    const auth = await obedientBackend('auth', 'auth');
    // A call must stay on loopback, so the URLs are only compiled, on hosts that get no request.
    const urls = fc
      .sample(text, { seed, numRuns: 40 })
      .map((it, i) => site(`url${i}`, { 'auth-url': `http://${it}`, 'mirror-target': `http://a/${it}` }));
    const names = [...ANNOTATIONS.keys()].filter((name) => !/^(?:auth-url|mirror-target|service-upstream)$/.test(name));
    const switches = {
      cors: { 'enable-cors': true },
      session: { affinity: 'cookie' },
      auth: { 'auth-url': auth.url, 'auth-signin': 'https://login.test/' },
      mirror: { 'mirror-target': `${auth.url}$request_uri` },
      x: { 'rewrite-target': '/b' },
    };
    const values = fc.sample(text, { seed, numRuns: names.length * 2 });
    const all = [
      ...values
        .map((_, i) => names[i % names.length])
        .map((name, i) => ({
          ...switches[name.split('-')[0]],
          ...(name === 'auth-realm' && BASIC),
          [name]: values[i],
        })),
      ...fc
        .sample(snippet, { seed, numRuns: 200 })
        .map((it, i) => ({ [i % 3 ? 'configuration-snippet' : 'server-snippet']: it })),
    ];
    const { connect, app } = await startSites(
      [USERS, urls, all.map((annotations, i) => site(`s${i}`, annotations))],
      SNIPPETS,
    );
    const statuses = new Set();
    for (const [i, annotations] of all.entries()) {
      const wire = await connect(80);
      const fields = `Host: s${i}.test\r\nOrigin: https://a.test\r\nAuth-Status: ${i % 2 ? 200 : 401}\r\nConnection: close`;
      wire.send(`GET /a%0D%0AInjected:%201%7F?a=%0D%0A HTTP/1.1\r\n${fields}\r\n\r\n`);
      const head = await wire.read('\r\n\r\n');
      expect(head, JSON.stringify(annotations)).toMatch(
        /^HTTP\/1\.1 \d{3} [ -~]*\r\n(?:(?!Injected:)[!-9;-~]+:[\t -~\x80-\xff]*\r\n)+\r\n$/,
      );
      statuses.add(head.slice(9, 12));
      // A backend's parser answers a control character so.
      expect(head, JSON.stringify(annotations)).not.toMatch(/^HTTP\/1\.1 400 Bad Request\r\n(?!.*content-type)/is);
    }
    expect([...app.requests, ...auth.requests].filter(({ headers }) => 'injected' in headers)).toEqual([]);
    expect([...statuses]).toEqual(expect.arrayContaining(['200', '302', '503']));
  });
});
