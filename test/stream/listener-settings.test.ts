import { expect, test } from 'vitest';
import { echoBackend } from '../support/backends.ts';
import { createAuthority } from '../support/certificates.ts';
import { head } from '../support/clients.ts';
import { unusedPort } from '../support/serve.ts';
import { connectTls } from '../support/tls.ts';
import { createInstall, GATEWAY, listener, route, rule, upstream } from './scene.ts';

test("a dedicated proxy keeps a last good pair and its Gateway's settings, also beside a listener that it cannot serve", async () => {
  const ca = await createAuthority();
  const { cert, key } = await ca.issue({ hosts: ['app.test'] });
  const [install, port, app] = await Promise.all([createInstall(), unusedPort(), echoBackend()]);
  const settings = {
    clients: { trustedProxies: ['127.0.0.1'] },
    tls: { minVersion: '1.3' },
    accessLog: { enabled: true, fields: ['client', 'status'] },
  };
  const entry = (name, more) => [`${GATEWAY}/${name}`, listener(port, { name, protocol: 'HTTPS', settings, ...more })];
  const secret = 'infra/app';
  install.change({
    listeners: [entry('web', { tls: { mode: 'terminate', keyPairs: [{ certificate: cert, key, secret }] } })],
    routes: [route('app', [rule('/', 'app')])],
    upstreams: [upstream('app', app)],
  });
  const proxy = await install.proxy(await install.replica());
  await proxy.ready();

  const withLastGood = { mode: 'terminate', keyPairs: [], invalidSecrets: [{ secret, index: 0 }] };
  const newer = entry('newer', { hostname: 'newer.test', tls: { mode: 'newer' } });
  install.change({ listeners: [entry('web', { tls: { mode: 'refuse', withLastGood } }), newer] });
  await proxy.logged('serving its last good certificate');
  const open = (options = {}) => connectTls(port, { servername: 'app.test', ca: ca.cert, ...options });
  await expect.poll(() => open({ servername: 'newer.test' }).catch(({ message }) => message)).toMatch('unrecognized');

  await (await open()).send(head('GET /', 'X-Forwarded-For: 203.0.113.7')).message();
  await proxy.waitFor('{"client":"203.0.113.7","status":200}\n');
  await expect(open({ maxVersion: 'TLSv1.2' })).rejects.toThrow(/protocol version/);
  expect((await proxy.scrape()).sum('headgate_certificate_secret_invalid', { serving: 'last_good' })).toBe(1);
});
