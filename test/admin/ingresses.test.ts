// How a running `headgate serve` names Ingresses to its operator.
import { expect, test } from 'vitest';
import { echoBackend } from '../support/backends.ts';
import { request } from '../support/clients.ts';
import { HOST, ingress, path } from '../support/ingress.ts';
import { gateway, service } from '../support/manifests.ts';
import { parseScrape } from '../support/scrape.ts';
import { startServe, unusedPort } from '../support/serve.ts';

test('metrics, the access log, the page and its explain name the Ingress', async () => {
  const port = await unusedPort();
  const objects = [
    gateway([{ port }]),
    service('app', [await echoBackend()]),
    ingress('shop', { 'proxy-buffer-size': '8k' }, { paths: [path('/'), path('/cart')] }),
    ingress('next', { canary: true }, { paths: [path('/lost')] }),
    ingress('refused', { 'auth-type': 'digest' }, { host: 'refused.test' }),
    ingress('foreign', {}, { ingressClassName: 'traefik' }),
  ];
  const flags = ['--ingress-class', 'nginx', '--ingress-gateway', 'default/web', '--access-log'];
  const serve = await startServe({ 'all.json': JSON.stringify(objects.flat()) }, flags);
  expect((await request(port, '/cart', { headers: { host: HOST } })).status).toBe(200);

  const named = { kind: 'Ingress', namespace: 'default', route: 'shop' };
  const [line] = await serve.waitFor(/^\{.*"path":"\/cart".*\n/m);
  expect(JSON.parse(line)).toMatchObject({ ...named, rule: '1', backend: 'default/app:80' });
  const scrape = async () => parseScrape(await (await fetch(`${serve.metrics}/metrics`)).text());
  await expect.poll(async () => (await scrape()).sum('headgate_requests_total', named)).toBe(1);

  const data = JSON.parse((await request(serve.adminPort, '/page/data')).text);
  expect(data).toMatchObject({ totals: { gateways: 1, routes: 3 }, troubled: { routes: 2 } });
  expect(data.sections[0].routes).toMatchObject([
    {
      name: 'default/refused',
      issues: [],
      rules: [{ fault: { answer: '503', message: expect.stringContaining('auth-type') } }],
    },
    { name: 'default/next', canary: true, issues: [{ message: expect.stringContaining('the canary gets nothing') }] },
    { name: 'default/shop', kind: 'Ingress', hostnames: [HOST], issues: [], rules: [{ filters: [] }, { failing: 0 }] },
  ]);

  const body = new URLSearchParams({ url: `http://${HOST}:${port}/cart` }).toString();
  const { answers } = JSON.parse((await request(serve.adminPort, '/page/explain', { method: 'POST', body })).text);
  expect(answers[0].hit).toMatchObject({ route: { kind: 'Ingress', name: 'shop' }, rule: { index: 1 } });
});
