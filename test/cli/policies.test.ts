// What `check`, `explain` and `serve` print about policies.
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { gateway, httpRoute, manifest, ref, service } from '../support/manifests.ts';
import { listenerSet, marks, runs, setsResponseHeader, trafficPolicy } from '../support/policies.ts';
import { CLI, startProcess, startServe, tempFolder, unusedPort } from '../support/serve.ts';

const asFile = (objects) =>
  objects
    .flat(2)
    .map((it) => stringify(JSON.parse(JSON.stringify(it))))
    .join('---\n');

async function headgate(objects, ...args) {
  const cwd = tempFolder({ 'all.yaml': asFile(objects) }).path;
  const { exited, printed } = startProcess(process.execPath, [CLI, ...args, 'all.yaml'], { cwd, stdio: 'pipe' });
  return { code: await exited, ...printed };
}

/** Each finding as `level reason object field`. */
async function checked(objects) {
  const result = JSON.parse((await headgate(objects, 'check', '-o', 'json', '--channel', 'experimental')).stdout);
  return { ...result, found: result.findings.map((it) => `${it.level} ${it.reason} ${it.object} ${it.field}`).sort() };
}

const toApp = { backendRefs: [ref('app')] };
const routeOn = (name, spec = {}) => httpRoute(name, [toApp], { hostnames: [`${name}.test`], ...spec });
const company = trafficPolicy('company', 'Gateway/web', {
  filters: [
    setsResponseHeader('hsts', 'Strict-Transport-Security', 'hunter2'),
    marks('office', 'hunter2', { enforced: true, exceptPaths: ['/public'] }),
    marks('size'),
    marks('banner'),
  ],
  idleTimeout: '30s',
});
const team = trafficPolicy('team', 'HTTPRoute/shop', {
  filters: [marks('size')],
  disable: ['banner', 'office'],
  idleTimeout: '5m',
});
const SCENE = [gateway(), service('app'), routeOn('a'), routeOn('b'), routeOn('shop'), company, team];

test("explain shows the request's chain with each part's source, also for a 404, and no header's value", async () => {
  const [text, json, unmatched] = await Promise.all([
    headgate(SCENE, 'explain', 'http://shop.test/public/x', '-f'),
    headgate(SCENE, 'explain', 'http://shop.test/', '-o', 'json', '-f'),
    headgate(SCENE, 'explain', 'http://other.test/', '-f'),
  ]);
  expect(text.stdout).toContain(`
Policies    1. hsts: response headers: set strict-transport-security  (from default/company on the Gateway)
            skipped: office: request headers: add x-chain  (from default/company on the Gateway; enforced; except /public)
            2. size: request headers: add x-chain  (from default/team on the route; replaces that of default/company on the Gateway)
            disabled: banner  (from default/company on the Gateway; disabled by default/team on the route)
            ignored: disabling office  (from default/team on the route; default/company on the Gateway enforces it)
            idleTimeout: 5m  (from default/team on the route)
Backends`);
  const [ofGateway, ofRoute] = [
    { policy: 'default/company', level: 'Gateway' },
    { policy: 'default/team', level: 'route' },
  ];
  expect(JSON.parse(json.stdout).answers[0].chain).toMatchObject({
    filters: [
      { name: 'hsts', enforced: false, ...ofGateway },
      { name: 'office', enforced: true, skipped: false, exceptPaths: ['/public'] },
      { name: 'size', ...ofRoute, replaces: ofGateway },
    ],
    disabled: [{ name: 'banner', ...ofGateway, by: ofRoute }],
    ignored: [{ field: 'disable', name: 'office', reason: 'Overridden', ...ofRoute, winner: ofGateway }],
    idleTimeout: { milliseconds: 300_000, ...ofRoute },
  });
  expect(unmatched.stdout).toMatch(/Policies +1\. hsts.*4\. banner.*idleTimeout: 30s.*Answer +404/s);
  expect(text.stdout + json.stdout + unmatched.stdout).not.toContain('hunter2');
});

test('check lists each distinct chain once, and fails on an attempt to disable an enforced filter', async () => {
  const [{ code, stdout }, { chains, objects }, plain] = await Promise.all([
    headgate(SCENE, 'check'),
    checked(SCENE),
    headgate(SCENE.slice(0, -2), 'check', '-o', 'json'),
  ]);
  expect(stdout.match(/\[policy chain \d\]|^Policy chain.*/gm)).toEqual([
    ...['[policy chain 1]', '[policy chain 1]', '[policy chain 2]'],
    ...['Policy chain 1  of 2 rules', 'Policy chain 2  of 1 rule'],
  ]);
  const line = asFile(SCENE).split('\n').indexOf('    - office') + 1;
  expect(stdout).toContain(
    `error: all.yaml:${line}: TrafficPolicy default/team: spec.disable[1]: the filter "office" is enforced`,
  );
  expect([code, stdout.split('\n').at(-2)]).toEqual([1, 'Checked 6 objects: 1 error.']);
  expect(chains.map(({ id, rules, filters }) => [id, rules, filters.length])).toEqual([
    [1, 2, 4],
    [2, 1, 3],
  ]);
  expect(objects.find(({ name }) => name === 'shop').rules[0].chains).toEqual([{ id: 2 }]);
  expect(stdout + JSON.stringify(chains)).not.toContain('hunter2');
  expect(plain.stdout).not.toContain('chain');
});

test("check reports each of a policy's problems once, whatever the number of its Gateways and routes", async () => {
  const parentRefs = [{ name: 'web' }, { name: 'second' }];
  const { found, findings, objects } = await checked([
    [gateway(), gateway([{}], {}, 'second'), service('app'), routeOn('a', { parentRefs }), routeOn('b')],
    trafficPolicy('broken', 'Gateway/web', { filters: [runs('login', 'gone')] }),
    trafficPolicy('first', 'HTTPRoute/a', { filters: [marks('size')] }),
    trafficPolicy('second', ['HTTPRoute/a', 'HTTPRoute/a#nope'], { filters: [marks('size')], disable: ['typo'] }),
    trafficPolicy('lost', 'Gateway/wbe'),
  ]);
  expect(found).toEqual([
    'error Conflicted TrafficPolicy default/second spec.filters[0]',
    'error FilterNotFound TrafficPolicy default/broken spec.filters[0].extensionRef',
    'error TargetNotFound TrafficPolicy default/lost spec.targetRefs[0]',
    'error TargetNotFound TrafficPolicy default/second spec.targetRefs[1]',
    'note FilterNotFound TrafficPolicy default/second spec.disable[0]',
  ]);
  expect(findings.find(({ object }) => object.endsWith('lost')).message).toContain('did you mean web?');
  const [onBoth, onOne] = objects.flatMap(({ rules }) => rules);
  expect(onBoth).toMatchObject({
    failing: 0,
    chains: [{ listeners: ['default/web/listener-0'] }, { listeners: ['default/second/listener-0'] }],
  });
  expect(onOne).toMatchObject({ failing: 1, fault: { answer: '500', policy: 'default/broken' } });
  expect(onOne.fault.message).toContain('filters[0].extensionRef: Filter default/gone does not exist');
});

test('without any Gateway a missing target is a note, and the policy is still checked', async () => {
  const { ok, found, chains } = await checked([
    [service('app'), routeOn('a', { parentRefs: [{ name: 'web', sectionName: 'https' }] })],
    trafficPolicy('edge', ['Gateway/web#https', 'Gateway/web#http', 'HTTPRoute/b'], { filters: [marks('size')] }),
  ]);
  expect([ok, chains.length]).toEqual([true, 1]);
  expect(found).toEqual([
    'note ParentNotFound HTTPRoute default/a spec.parentRefs[0]',
    'note TargetNotFound TrafficPolicy default/edge spec.targetRefs[0]',
    'note TargetNotFound TrafficPolicy default/edge spec.targetRefs[2]',
  ]);
});

test("a rule's own policy may stand in for its backend, and a Gateway's may not", async () => {
  const script = manifest('headgate.dev/v1alpha1', 'Script', 'answer', { spec: { source: 'ngx.exit(204)' } });
  const filters = (name) => [runs(name, 'answer', { kind: 'Script' })];
  const { found } = await checked([
    [gateway(), script, httpRoute('a', [{}], { hostnames: ['a.test'] }), httpRoute('b', [{}])],
    trafficPolicy('all', 'Gateway/web', { filters: filters('all') }),
    trafficPolicy('own', 'HTTPRoute/a', { filters: filters('own') }),
  ]);
  expect(found).toEqual(['error NoBackend HTTPRoute default/b spec.rules[0]']);
});

test("check notes a ListenerSet that skips a listener's filters, unless it or an enforced policy has them", async () => {
  const { name: _name, ...office } = runs('office', 'office', { kind: 'Script' });
  const filters = { requests: [office] };
  const on = (name, port, fields = {}) => ({ name, port, protocol: 'HTTP', hostname: `${name}.test`, ...fields });
  const scene = [
    manifest('headgate.dev/v1alpha1', 'Script', 'office', { spec: { source: 'return' } }),
    gateway([{ filters }], { allowedListeners: { namespaces: { from: 'All' } } }),
    listenerSet('open', [on('a', 81), on('b', 80)]),
    listenerSet('apart', [on('c', 81)]),
    listenerSet('same', [on('d', 80, { filters })]),
  ];
  const policy = (enforced) => trafficPolicy('all', 'Gateway/web', { filters: [{ name: 'o', enforced, ...office }] });
  const [byDefault, enforced] = await Promise.all([checked([scene, policy(false)]), checked([scene, policy(true)])]);
  expect(byDefault.found).toEqual([
    'note ListenerFiltersSkipped ListenerSet default/apart spec.listeners[0]',
    'note ListenerFiltersSkipped ListenerSet default/open spec.listeners[1]',
  ]);
  expect(byDefault.findings[0].message).toMatch(
    /the same port: Script default\/office; .*TrafficPolicy on the Gateway/,
  );
  expect(enforced.found).toEqual([]);
});

test('check reports the policies on backends and XBackends, and explain names an XBackend and a limit', async () => {
  const [group, experimental] = ['gateway.networking.x-k8s.io', 'gateway.networking.x-k8s.io/v1alpha1'];
  const on = (name) => [{ group: '', kind: 'Service', name }];
  const limit = (id, name) =>
    manifest('headgate.dev/v1alpha1', 'BackendPolicy', id, { spec: { targetRefs: on(name), maxRequests: 4 } });
  const spec = { type: 'ExternalHostname', externalHostname: { hostname: 'pay.test' }, port: { number: 443 } };
  const scene = [
    [gateway(), service('app'), service('idle'), manifest(experimental, 'XBackend', 'pay', { spec })],
    httpRoute('shop', [{ backendRefs: [ref('app'), { group, kind: 'XBackend', name: 'pay' }] }]),
    [limit('a', 'app'), limit('b', 'app'), limit('c', 'gone'), limit('d', 'idle')],
    manifest(experimental, 'XBackendTrafficPolicy', 'budget', { spec: { targetRefs: on('gone') } }),
  ];
  const [{ found }, listing, { stdout }] = await Promise.all([
    checked(scene),
    headgate(scene, 'check', '--allow-external-name'),
    headgate(scene, 'explain', 'http://shop.test/', '--allow-external-name', '-f'),
  ]);
  expect(found).toEqual([
    'error Conflicted BackendPolicy default/b spec.targetRefs[0]',
    'error RefNotPermitted HTTPRoute default/shop spec.rules[0].backendRefs[1]',
    'error RefNotPermitted XBackend default/pay spec.externalHostname.hostname',
    'error TargetNotFound BackendPolicy default/c spec.targetRefs[0]',
    'error TargetNotFound XBackendTrafficPolicy default/budget spec.targetRefs[0]',
    'note NoTraffic BackendPolicy default/d spec.targetRefs[0]',
  ]);
  expect(listing.stdout).toContain('\n  Service default/gone: Accepted=False (TargetNotFound)\n');
  expect(stdout).toMatch(
    /app:80 +assumed healthy; at most 4 at once, 100 more may wait\n +50% {2}XBackend default\/pay /,
  );
});

test("serve names a policy's ancestors, and the policies that apply to a route", async () => {
  const objects = [gateway([{ port: await unusedPort() }]), service('app'), routeOn('a'), company];
  const serve = await startServe({ 'all.yaml': asFile([objects, trafficPolicy('lost', 'HTTPRoute/gone')]) });
  await serve.waitFor('\n    PolicyAttached: These TrafficPolicies apply: default/company on the Gateway\n');
  await serve.waitFor(/\n {2}HTTPRoute default\/gone: Accepted=False.*\n {4}TargetNotFound: targetRefs\[0\]/);
  expect(serve.printed.stdout).not.toContain('undefined');
});
