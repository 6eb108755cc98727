import { Agent } from 'node:http';
import { Agent as TlsAgent } from 'node:https';
import { expect, onTestFinished, test } from 'vitest';
import { echoBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { convert, keyOf } from '../../support/convert.ts';
import { ingress, ingressGateway, path, secret, startIngress } from '../../support/ingress.ts';
import { namespace, service } from '../../support/manifests.ts';
import { tlsSecret } from '../../support/tls.ts';

const ADA = { authorization: `Basic ${Buffer.from('ada:open-sesame').toString('base64')}` };
const BASIC = { 'auth-type': 'basic', 'auth-secret': 'users' };

test('applying the documents one by one, and then deleting the Ingresses, changes no answer', async () => {
  const pair = await (await createAuthority()).issue({ commonName: 'own', hosts: ['app.test', 'regex.test'] });
  const tls = [{ hosts: ['app.test', 'regex.test'], secretName: 'own' }];
  const regex = (id, annotations, value, age) =>
    ingress(id, annotations, { host: 'regex.test', paths: [path(value, 'app', 'ImplementationSpecific')], age, tls });
  const ingresses = [
    ingress('admin', BASIC, { paths: [path('/admin')], age: 2, tls }),
    ingress('team/site', {}, { paths: [path('/'), path('/admin/help')], age: 1 }),
    // The guarded pattern goes first, though the open one has the longer fixed start.
    regex('secrets', { ...BASIC, 'use-regex': true }, '/(docs|wiki)/secrets', 2),
    regex('team/docs', { 'server-snippet': 'location ~ [.]env$ { deny all; }' }, '/docs', 1),
    regex('rest', {}, '/', 0),
  ];
  const manifests = [
    namespace('team'),
    service('app', [await echoBackend('app')]),
    service('team/app', [await echoBackend('team')]),
    secret('users', { auth: 'ada:{PLAIN}open-sesame' }),
    tlsSecret('own', pair),
    ingresses,
  ];
  const proxy = await startIngress(manifests, { options: { snippets: true } });
  const output = await convert([ingressGateway(), manifests]);
  expect(output.code).toBe(0);

  const expected = [
    ['http', 'app.test', '/admin', ADA, '308'],
    ['http', 'app.test', '/page', {}, '308'],
    ['https', 'app.test', '/admin', {}, '401 own'],
    ['https', 'app.test', '/admin', ADA, '200 app own'],
    ['https', 'app.test', '/admin/help', {}, '200 team own'],
    ['https', 'app.test', '/page', {}, '200 team own'],
    ['http', 'regex.test', '/docs/secrets', {}, '308'],
    ['https', 'regex.test', '/docs/secrets', {}, '401 own'],
    ['https', 'regex.test', '/WIKI/secrets', ADA, '200 app own'],
    ['https', 'regex.test', '/docs/.env', {}, '403 own'],
    ['https', 'regex.test', '/docs/a', {}, '200 team own'],
    ['https', 'regex.test', '/other', {}, '200 app own'],
  ];
  const wrong = new Set();
  const counts = expected.map(() => 0);
  let step = 'at the start';
  let running = true;
  const clients = expected.map(async ([scheme, host, target, headers, answer], i) => {
    const agent = new (scheme === 'http' ? Agent : TlsAgent)({ keepAlive: true, maxCachedSessions: 0 });
    onTestFinished(() => agent.destroy());
    for (; running; counts[i]++) {
      const got = await proxy[scheme](target, { host, headers, agent }).then(
        (it) => [it.status, it.headers['x-backend'], it.certificate].filter(Boolean).join(' '),
        (error) => error.message,
      );
      if (got !== answer) wrong.add(`${step}: ${scheme}://${host}${target} got ${got}`);
    }
  });
  /** Every client has then sent a whole request in this state. */
  async function settle() {
    const seen = [...counts];
    await expect.poll(() => counts.every((count, i) => count >= seen[i] + 2), { interval: 2 }).toBe(true);
  }

  await settle();
  for (const object of output.objects) {
    step = `after ${object.kind} ${keyOf(object)}`;
    await proxy.apply(object);
    await settle();
  }
  expect(output.deletable).toHaveLength(ingresses.length);
  for (const key of output.deletable) {
    step = `without Ingress ${key}`;
    await proxy.remove(ingresses.find((it) => keyOf(it) === key));
    await settle();
  }
  running = false;
  await Promise.all(clients);
  expect([...wrong]).toEqual([]);
});
