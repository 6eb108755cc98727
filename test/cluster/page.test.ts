// The admin port's page in a real browser, in front of a real `headgate serve`.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { deadBackend, echoBackend, httpBackend } from '../support/backends.ts';
import { createAuthority, secretData } from '../support/certificates.ts';
import { request } from '../support/clients.ts';
import { gateway, httpRoute, manifest, ref, service, upstream, upstreamRef } from '../support/manifests.ts';
import { marks, runs, trafficPolicy } from '../support/policies.ts';
import { startServe, unusedPort } from '../support/serve.ts';
import { launchBrowser, openPage } from './support/browser.ts';
import { pageStories } from './support/page-stories.ts';

let browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

const asFile = (...objects) =>
  objects
    .flat()
    .map((object) => JSON.stringify(object))
    .join('\n---\n');

async function start(objects, listeners = []) {
  const port = await unusedPort();
  const serve = await startServe({ 'all.yaml': asFile(gateway([{ port }, ...listeners]), ...objects) });
  return { serve, port, origin: `http://127.0.0.1:${serve.adminPort}` };
}

async function open(objects, listeners = []) {
  const started = await start(objects, listeners);
  return { ...started, ...(await openPage(browser, started.origin)) };
}

pageStories(async (routes) => {
  const store = await httpBackend(({ url }, response) => response.writeHead(Number(url.split('/')[2] ?? 200)).end());
  const { serve, port, origin } = await start([service('store', [store]), service('dead', [await deadBackend()])]);
  const apply = (route) => serve.write(`${route.metadata.name}.json`, JSON.stringify(route));
  routes.forEach(apply);
  return {
    apply,
    open: (viewport) => openPage(browser, origin, viewport),
    url: (host, path = '/') => `http://${host}:${port}${path}`,
    send: (host, path) => request(port, path, { headers: { host } }),
    totals: '2 routes with problems',
    disconnect: () => serve.stop('SIGKILL'),
  };
});

test('a failing share is red with its reason, rates follow traffic, and a fix shows without a reload', async () => {
  const backend = await echoBackend();
  const split = httpRoute('shop', [{ backendRefs: [ref('app', { weight: 3 }), ref('canary')] }]);
  const { page, serve, port, texts } = await open([service('app', [backend]), split]);
  expect(await texts('.backend .share')).toEqual(['75%', '25%']);
  expect(await texts('.backend.failing .issue')).toEqual([
    expect.stringMatching(/^500 BackendNotFound .*default\/canary/),
  ]);
  const colourOf = (selector, property) =>
    page.$eval(selector, (node, name) => getComputedStyle(node)[name].match(/\d+/g).map(Number), property);
  const [red, green, blue] = await colourOf('.backend.failing .share', 'color');
  expect(red).toBeGreaterThan(green + blue);
  const wires = await page.$$eval('.wires > path', (paths) => paths.map((path) => path.getTotalLength() > 10));
  expect(wires).toEqual([true, true, true]);

  const ratesUnderTraffic = async () => {
    for (let i = 0; i < 4; i++) await request(port);
    return texts('.backend .rate');
  };
  const moving = /(?!0\/s)[\d.]+\/s$/.source;
  await expect
    .poll(ratesUnderTraffic)
    .toEqual([expect.stringMatching(`^${moving}`), expect.stringMatching(`^all fail\\s${moving}`)]);

  serve.write('canary.yaml', asFile(service('canary', [backend])));
  await expect.poll(() => texts('.backend .issue')).toEqual([]);

  const [light] = await colourOf('html', 'backgroundColor');
  await page.emulateMedia({ colorScheme: 'dark' });
  expect([light > 200, (await colourOf('html', 'backgroundColor'))[0] < 50]).toEqual([true, true]);
});

test('failing endpoints, refused routes and files, and routes without a Gateway are shown', async () => {
  const [alive, dead] = [await echoBackend(), await deadBackend()];
  const { page, serve, texts } = await open([
    upstream('pool', [alive, dead], { healthCheck: { interval: '1s' } }),
    httpRoute('pooled', [{ backendRefs: [upstreamRef('pool')] }]),
    httpRoute('refused', [{}], { parentRefs: [{ name: 'web', sectionName: 'https' }] }),
    httpRoute('orphan', [{}], { parentRefs: [{ name: 'wbe' }] }),
    httpRoute('alone', [{}], { parentRefs: undefined }),
  ]);
  await expect.poll(() => texts('.endpoints')).toEqual(['1 of 2 down']);
  expect(await texts('.backend .issue')).toEqual([expect.stringContaining(`127.0.0.1:${dead.port}`)]);
  await page.getByLabel('Only problems').check();
  await expect.poll(() => texts('.head .name')).toEqual(['default/alone', 'default/orphan', 'default/refused']);
  expect(await texts('.head .issue strong')).toEqual(['NoParent', 'ParentNotFound', 'NoMatchingParent']);

  serve.write('typo.json', JSON.stringify(httpRoute('typo', [{ backendRef: [] }])));
  await expect
    .poll(() => texts('.refused'))
    .toEqual([expect.stringMatching(/^typo.json .*Nothing in it is served.*typo.json:1: HTTPRoute .*backendRef/s)]);
  expect(await texts('.pill')).toEqual(['3 routes, 1 file with problems']);
  serve.remove('typo.json');
  await expect.poll(() => texts('.refused')).toEqual([]);
});

test("a rule and its explanation show the policies' chain as text, and an invalid policy is its route's problem", async () => {
  const office = marks('office', 'hunter2', { enforced: true, exceptPaths: ['/public'] });
  const { page, port, texts, ask } = await open([
    service('app', [{ port: 1 }]),
    ['a', 'b'].map((name) => httpRoute(name, [{ backendRefs: [ref('app')] }], { hostnames: [`${name}.test`] })),
    trafficPolicy('company', 'Gateway/web', { filters: [office] }),
    trafficPolicy('team', 'HTTPRoute/b', { filters: [runs('login', '<b>gone')] }),
  ]);
  const line = 'office: request headers: add x-chain (from default/company on the Gateway; enforced; except /public)';
  await page.getByText('Policies: office', { exact: true }).click();
  expect(await texts('.route:not(.troubled) .chain li')).toEqual([`1. ${line}`]);
  expect(await texts('.route.troubled .issue')).toEqual([expect.stringMatching(/^500 .*default\/team .*<b>gone/)]);
  await ask(`http://a.test:${port}/public`);
  await expect.poll(() => texts('#answer .chain li')).toEqual([`skipped: ${line}`]);
  expect(await page.content()).not.toMatch(/hunter2|<b>/);
});

test('a listener whose port is taken is a problem of only its own routes', async () => {
  const on = (name, sectionName) =>
    httpRoute(name, [{ backendRefs: [ref('app')] }], { parentRefs: [{ name: 'web', sectionName }] });
  const app = await echoBackend();
  const { texts } = await open(
    [service('app', [app]), on('a', 'listener-0'), on('b', 'listener-1')],
    [{ port: app.port }],
  );
  await expect
    .poll(() => texts('.route.troubled .head'))
    .toEqual([expect.stringMatching(/default\/b.*PortUnavailable/s)]);
  expect(await texts('.pill')).toEqual(['1 route, 1 Gateway with problems']);
});

test('Explain answers for the Gateway that is chosen, also after a reload', async () => {
  const inner = httpRoute('staff', [{}], { parentRefs: [{ name: 'inner' }] });
  const { page, serve, port, texts, ask } = await open([httpRoute('shop', [{}])]);
  const field = page.getByLabel('Gateway', { exact: true });
  expect(await field.isVisible()).toBe(false);
  serve.write('inner.yaml', asFile(gateway([{ port, hostname: 'staff.test' }], {}, 'inner'), inner));
  await field.fill('default/inner');
  expect(await page.locator('#gateways option').allTextContents()).toEqual(['default/inner', 'default/web']);
  await ask(`http://staff.test:${port}/`);
  await page.reload();
  await expect.poll(() => texts('.steps li:first-child')).toEqual(['Gateway default/inner']);
});

test('hostile text in names, matches, messages and questions stays text, and no key reaches the browser', async () => {
  const hostile = `"><img src=x onerror=alert(1)><script>alert(2)</script>`;
  const pair = await (await createAuthority()).issue({ hosts: ['a.test'] });
  const https = {
    protocol: 'HTTPS',
    port: await unusedPort(),
    tls: { certificateRefs: [{ name: 'cert' }, { name: hostile }] },
  };
  const rule = {
    matches: [{ queryParams: [{ name: 'q', value: hostile }] }],
    backendRefs: [ref('x', { name: hostile })],
  };
  const { page, port, origin, texts, ask } = await open(
    [
      manifest('v1', 'Secret', 'cert', { type: 'kubernetes.io/tls', data: secretData(pair) }),
      httpRoute('evil', [rule], { parentRefs: [{ name: 'web' }, { name: hostile }] }),
    ],
    [https],
  );
  for (const place of [
    '.gateway h2',
    '.gateway .issue',
    '.head .issue',
    '.matches',
    '.backend .name',
    '.backend .issue',
  ]) {
    expect((await texts(place)).join(), place).toContain(hostile);
  }
  await ask(`http://a.test:${port}/?q=${encodeURIComponent(hostile)}`);
  await expect.poll(() => texts('#answer')).toEqual([expect.stringContaining(`default/${hostile}`)]);
  await ask(`http://a.test:${port}/?q=<b>bold</b>`, `X-Evil: ${hostile}`);
  await expect.poll(() => texts('#answer')).toEqual([expect.stringMatching(/404.*the request has <b>bold<\/b>/s)]);
  await ask('http://a.test', hostile);
  await expect.poll(() => texts('#answer')).toEqual([expect.stringContaining('a header is not valid')]);
  expect(await page.locator('main img, main script, main b').count()).toBe(0);

  const body = new URLSearchParams({ url: `https://a.test:${https.port}/` });
  const replies = await Promise.all([
    fetch(`${origin}/page/data`),
    fetch(`${origin}/page/explain`, { method: 'POST', body }),
  ]);
  for (const reply of replies)
    expect([reply.status, await reply.text()]).toEqual([200, expect.not.stringContaining('-----')]);
  expect((await fetch(`${origin}/page/..%2Fcli.js`)).status).toBe(404);
});

test('with 2,000 routes the browser holds one page of them, and search and explain find any', async () => {
  const routes = Array.from({ length: 2000 }, (_, i) =>
    httpRoute(`r${i}`, [{ backendRefs: [ref(i === 1321 ? 'gone' : 'app')] }], { hostnames: [`h${i}.test`] }),
  );
  const { page, port, texts, names, ask } = await open([service('app', [{ port: 1 }]), routes]);
  expect(await names()).toHaveLength(40);
  expect((await names())[0]).toBe('default/r1321');
  await page.getByRole('button', { name: 'Next' }).click();
  await expect.poll(() => texts('#position')).toEqual(['Page 2 of 50']);

  await page.getByLabel('Search').fill('H1718.test');
  await expect.poll(names).toEqual(['default/r1718']);
  await page.reload();
  await expect.poll(names).toEqual(['default/r1718']);
  await ask(`http://h1414.test:${port}/`);
  await expect.poll(() => texts('.steps li')).toContain('HTTPRoute default/r1414');
});
