// `check --against cluster`, with a real API server.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { KINDS } from '../../../src/controller/resources/kinds.ts';
import { asYaml, extensionRef, pluginFilter } from '../../support/against.ts';
import { endpointSlice, gateway, httpRoute, manifest, ref, service } from '../../support/manifests.ts';
import { CLI, startProcess, tempFolder } from '../../support/serve.ts';
import { startApiServer } from '../support/api-server.ts';
import { createClass, createScene, RBAC } from '../support/run.ts';

let api;

beforeAll(async () => {
  api = await startApiServer();
  await api.installCrds();
  await createClass(api);
});
afterAll(() => api?.stop());

const at = (value, name, fields = {}) => ({ matches: [{ path: { value } }], backendRefs: [ref(name)], ...fields });
const route = (name, ...rules) => httpRoute(name, rules, { hostnames: ['shop.test'] });

test("manifests are laid over the cluster's objects, with whatever rights the user has", async () => {
  const { namespace } = await createScene(api);
  const admin = at('/admin', 'app', { filters: [extensionRef('office')] });
  const shop = route('shop', at('/', 'app'), admin);
  const legacy = httpRoute('legacy', [at('/', 'app')], { parentRefs: [{ name: 'old' }] });
  const sso = manifest('gateway.envoyproxy.io/v1alpha1', 'SecurityPolicy', 'sso', {
    spec: { targetRefs: [{ kind: 'HTTPRoute', name: 'legacy' }], basicAuth: {} },
  });
  const objects = [
    gateway(),
    gateway([{ port: 81 }], { gatewayClassName: 'envoy' }, 'old'),
    legacy,
    ...['app', 'idle'].flatMap((name) => service(name)),
    endpointSlice('app', { address: '10.0.0.1', port: 8080 }),
    pluginFilter('office', 'ip-access', { allow: ['10.0.0.0/8'] }),
    shop,
  ];
  for (const it of objects) {
    const root = it.apiVersion === 'v1' ? '/api/v1' : `/apis/${it.apiVersion}`;
    await api.create(`${root}/namespaces/${namespace}/${KINDS[it.kind].plural}`, it);
  }

  const cluster = { server: api.url, 'certificate-authority-data': Buffer.from(api.ca).toString('base64') };
  const config = JSON.stringify({
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: { token: api.token } }],
    contexts: [{ name: 'team', context: { cluster: 'test', user: 'test', namespace } }],
  });
  const { path } = tempFolder({ config });
  async function check(...manifests) {
    const args = [CLI, 'check', '-', '--against', 'cluster', '--kubeconfig', 'config', '--context', 'team'];
    const { child, exited, printed } = startProcess(process.execPath, args, { cwd: path, stdio: 'pipe' });
    child.stdin.end(asYaml(manifests));
    const code = await exited;
    return `${printed.stdout}${printed.stderr}exit ${code}`.replaceAll(namespace, 'team');
  }
  const grant = async (root, kind, kinds) => {
    const metadata = { name: 'reader' };
    const rules = kinds.map(({ group, plural }) => ({
      apiGroups: [group],
      resources: [plural],
      verbs: ['get', 'list'],
    }));
    await api.create(`${root}/${kind.toLowerCase()}s`, { metadata, rules });
    const binding = { metadata, roleRef: { kind, ...metadata }, subjects: [{ kind: 'User', name: 'headgate' }] };
    await api.create(`${root}/${kind.toLowerCase()}bindings`, binding);
  };

  await grant(`${RBAC}/namespaces/${namespace}`, 'Role', Object.values(KINDS));
  await expect
    .poll(() => check(route('shop', at('/', 'app'))))
    .toMatch(/^shop.test, prefix \/admin .*loses Filter team\/office.*only the routes of team.*exit 1$/s);

  await grant(RBAC, 'ClusterRole', Object.values(KINDS));
  await expect.poll(() => check(shop)).toBe('exit 0');
  const renamed = manifest('v1', 'Service', 'app', { spec: { ports: [{ name: 'http', port: 80 }] } });
  const [younger, idle, created, ports, mistyped, migrated] = await Promise.all([
    // Its name sorts first, and it still loses the tie. The route shop is not pruned.
    check(route('a', at('/', 'idle'))),
    check(route('shop', at('/', 'idle'), admin)),
    check(service('new'), route('shop', at('/', 'new'), admin)),
    check(renamed),
    check(httpRoute('shop', shop.spec.rules, { parentRefs: [{ name: 'wbe' }] })),
    check(gateway([{ port: 81 }], {}, 'old'), legacy, sso),
  ]);
  expect(migrated).toMatch(/SecurityPolicy team\/sso: .*without this guard.*exit 1$/s);
  expect(younger).toBe('exit 0');
  expect(idle).toMatch(/except prefix \/admin .*100% fails \(503\): it has no ready endpoint.*exit 1$/s);
  expect(created).toMatch(/^[^\n]*\n {2}answer {3}team\/app:80 -> team\/new:80\n.*\n1 change in traffic.\nexit 0$/s);
  expect(ports).toMatch(/may fail \(503\): its Service's ports change.*exit 0$/s);
  expect(mistyped).toMatch(/-> 404.*Gateway team\/wbe does not exist.*exit 1$/s);
});
