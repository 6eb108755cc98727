import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { ingress, path } from '../support/ingress.ts';
import { httpRoute, ref, service } from '../support/manifests.ts';
import { CLI, startProcess } from '../support/serve.ts';

const SAMPLES = fileURLToPath(new URL('../support/ingresses/', import.meta.url));
const NGINX = ['--ingress-class', 'nginx'];

async function headgate(args, items = []) {
  const { child, exited, printed } = startProcess(process.execPath, [CLI, ...args], { cwd: SAMPLES, stdio: 'pipe' });
  child.stdin.end(items.length > 0 ? JSON.stringify({ apiVersion: 'v1', kind: 'List', items: items.flat() }) : '');
  return { code: await exited, ...printed };
}

async function checkList(items, ...flags) {
  const { code, stdout } = await headgate(['check', '-', '-o', 'json', ...flags], items);
  return { code, ...JSON.parse(stdout) };
}

/** As `kubectl get` prints it. */
function stored(object) {
  const managedFields = [{ manager: 'helm', operation: 'Update', fieldsType: 'FieldsV1', fieldsV1: { 'f:spec': {} } }];
  const metadata = { ...object.metadata, managedFields, resourceVersion: '7', generation: 2 };
  return { ...object, metadata, status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } };
}

test('each sample gets a verdict with its place, and a refusal fails only a check that names the class', async () => {
  const [assumed, named, allowed] = await Promise.all([
    headgate(['check', '.', '--strict']),
    headgate(['check', '.', ...NGINX]),
    headgate(['check', '.', ...NGINX, '--ingress-snippets', '--strict']),
  ]);
  expect([assumed.code, named.code, allowed.code]).toEqual([0, 1, 0]);
  expect(assumed.stdout).toMatch(/^Ingress grafana\/grafana {2}grafana\.yaml:\d+ {2}the same$/m);
  expect(assumed.stdout).toMatch(/^note: .*assumed to serve the Ingresses of class nginx/m);
  expect(assumed.stdout).toMatch(/\nChecked 7 objects: no errors.*\n7 Ingresses: 6 the same, 0 differ, 1 refused\n$/);
  expect(named.stdout).toMatch(/^error: nextcloud\.yaml:\d+: Ingress nextcloud\/nextcloud: .*server-snippet.*refused/m);
  expect(allowed.stdout).toMatch(/\n7 Ingresses: 7 the same, 0 differ, 0 refused\n$/);
});

test("a cluster's List is judged without its Services and Secrets, and a difference is a warning", async () => {
  const guarded = { 'auth-type': 'basic', 'auth-secret': 'users', 'custom-headers': 'headers' };
  const items = [
    ingress('a/guarded', guarded, { tls: [{ hosts: ['app.test'], secretName: 'tls' }] }),
    ingress(
      'b/ewma',
      { 'load-balance': 'ewma' },
      { host: 'b.test', age: 5, paths: [path('/', 'app', 'Prefix', 'web')] },
    ),
    ingress('b/shares', {}, { host: 'shares.test', paths: [path('/', 'app', 'Prefix', 'web')] }),
    ingress('c/main', {}, { host: 'c.test', paths: [path('/a'), path('/b')] }),
    ingress('d/canary', { canary: true, 'canary-weight': 5 }, { host: 'c.test', paths: [path('/a')] }),
    ingress('e/foreign', { 'auth-type': 'digest' }, { ingressClassName: 'traefik' }),
  ].map(stored);
  const [plain, strict] = await Promise.all([checkList(items, ...NGINX), checkList(items, ...NGINX, '--strict')]);
  expect([plain.code, strict.code]).toEqual([0, 1]);
  expect(plain.ingresses).toMatchObject({ total: 5, same: 2, differ: 3, refused: 0, otherClass: 1 });
  expect(plain.objects).toHaveLength(5);
  const warned = plain.findings.filter(({ level }) => level === 'warning').map(({ object }) => object);
  expect(warned.sort()).toEqual(['Ingress b/ewma', 'Ingress b/shares', 'Ingress d/canary']);
  expect(plain.findings.at(-1).level).toBe('note');
  expect(plain.findings.map(({ message }) => message)).toContainEqual(expect.stringMatching('--ingress-class traefik'));
});

test('Ingresses, even malformed ones, change nothing about the routes beside them', async () => {
  const parentRefs = [{ name: 'ingress', namespace: 'headgate', sectionName: 'custom' }];
  const routes = [service('app'), httpRoute('shop', [{ backendRefs: [ref('app')] }], { parentRefs })];
  const lacking = httpRoute('b/cart', [{ backendRefs: [ref('app')] }], { parentRefs });
  const ingresses = [
    ingress('shop', {}, { paths: [path('/'), path('/typo', 'ap')] }),
    ingress('b/cart', {}, { host: 'b.test' }),
    ingress('broken', {}, { paths: [{ path: '/' }] }),
    { ...ingress('old'), apiVersion: 'extensions/v1beta1' },
  ];
  const [alone, beside, passing] = await Promise.all([
    checkList([...routes, lacking]),
    checkList([...routes, lacking, ...ingresses]),
    checkList([...routes, ...ingresses]),
  ]);
  expect([alone.code, beside.code, passing.code]).toEqual([1, 1, 0]);
  expect(Object.keys(alone)).toEqual(['code', 'ok', 'findings', 'objects']);
  const ofRoutes = ({ findings, objects }) => [
    findings.filter(({ object }) => object?.startsWith('HTTPRoute')),
    objects.filter(({ kind }) => kind !== 'Ingress'),
  ];
  expect(ofRoutes(beside)).toEqual(ofRoutes(alone));
  expect(beside.ingresses).toMatchObject({ total: 4, same: 2, refused: 2 });
  expect(beside.findings).toContainEqual(expect.objectContaining({ reason: 'BackendNotFound', level: 'note' }));
});

test('explain on files assumes what check does, and gives the line of the path', async () => {
  const { code, stdout } = await headgate(['explain', 'https://harbor.example.test/v2/', '-f', 'harbor.yaml']);
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /^Route +Ingress harbor\/harbor-ingress\nRule +rules\[0\]\.http\.paths\[\d\] {2}harbor\.yaml:\d\d$/m,
  );
  expect(stdout).toMatch(/^Backends +100% {2}harbor\/\S+ {2}assumed healthy$/m);
});
