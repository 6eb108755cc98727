// The Ingresses of test/support/ingresses on a real cluster, and what their users expect of them.
import { readdirSync, readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { expect } from 'vitest';
import { createAuthority, secretData } from '../../support/certificates.ts';
import { tempFolder } from '../../support/serve.ts';
import { STORE } from './dedicated.ts';

const FOLDER = new URL('../../support/ingresses/', import.meta.url);
const OBJECTS = readdirSync(FOLDER).flatMap((name) => loadAll(readFileSync(new URL(name, FOLDER), 'utf8')));
const CHALLENGE = '/.well-known/acme-challenge/Zm9yLXRoZS10ZXN0_token-1';
/** The echo server's ports. The second container stands in wherever a host has two backends. */
const [FIRST, SECOND, TLS] = [3000, 3010, 8443];
const PORTS = { 'harbor-core': SECOND, 'cm-acme-http-solver-b9q4d': SECOND, 'argocd-server': TLS };

const authority = await createAuthority();
const list = (items) => ({ apiVersion: 'v1', kind: 'List', items });

/** Installs or upgrades a release that owns the default class `nginx`, as ingress-nginx's does. It runs nothing. */
export function installOldRelease(cluster, { withClass = true } = {}) {
  const ingressClass = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'IngressClass',
    metadata: { name: 'nginx', annotations: { 'ingressclass.kubernetes.io/is-default-class': 'true' } },
    spec: { controller: 'example.com/old' },
  };
  const { path } = tempFolder({
    'Chart.yaml': JSON.stringify({ apiVersion: 'v2', name: 'ingress-nginx', version: '1.0.0' }),
    'templates/class.yaml': withClass ? JSON.stringify(ingressClass) : '',
  });
  return cluster.run(['helm', 'upgrade', '--install', 'ingress-nginx', path]);
}

async function tlsSecret(namespace, name, hosts) {
  const data = secretData(await authority.issue({ hosts }));
  return { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, type: 'kubernetes.io/tls', data };
}

/** Starts one Pod to be every backend, and resolves to its address. */
async function startEcho(cluster) {
  const [echo] = STORE.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers;
  const container = (name, port, env, more = {}) => ({
    ...echo,
    name,
    env: Object.entries({ HTTP_PORT: port, H2C_PORT: port + 1, ...env }).map(([name, it]) => ({
      name,
      value: `${it}`,
    })),
    readinessProbe: { tcpSocket: { port }, periodSeconds: 1 },
    ...more,
  });
  const keys = { TLS_SERVER_CERT: '/tls/tls.crt', TLS_SERVER_PRIVKEY: '/tls/tls.key' };
  const spec = {
    containers: [
      container('first', FIRST, keys, { volumeMounts: [{ name: 'tls', mountPath: '/tls' }] }),
      container('second', SECOND, {}),
    ],
    volumes: [{ name: 'tls', secret: { secretName: 'echo' } }],
  };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'echo' }, spec };
  await cluster.apply(list([await tlsSecret('default', 'echo', ['localhost']), pod]));
  await cluster.kubectl('wait', 'pod/echo', '--for=condition=Ready', '--timeout=120s');
  return (await cluster.get('pod/echo')).status.podIP;
}

/** Applies the Ingresses as they are, with every certificate but the one that the ACME solver is there for. */
export async function applyIngresses(cluster) {
  const address = await startEcho(cluster);
  const namespaces = new Set(OBJECTS.map(({ metadata }) => metadata.namespace));
  const items = [...namespaces].map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }));
  for (const object of OBJECTS) {
    const { namespace, name } = object.metadata;
    if (object.kind !== 'Service') items.push(object);
    else {
      items.push(
        { ...object, spec: { ...object.spec, selector: undefined } },
        {
          apiVersion: 'discovery.k8s.io/v1',
          kind: 'EndpointSlice',
          metadata: { namespace, name, labels: { 'kubernetes.io/service-name': name } },
          addressType: 'IPv4',
          ports: object.spec.ports.map((port) => ({ name: port.name, port: PORTS[name] ?? FIRST })),
          endpoints: [{ addresses: [address] }],
        },
      );
    }
    const [tls] = object.spec?.tls ?? [];
    if (tls && namespace !== 'wiki') items.push(await tlsSecret(namespace, tls.secretName, tls.hosts));
  }
  await cluster.apply(list(items));
}

/** Waits until every application answers on `address` as it does behind ingress-nginx. */
export async function expectIngresses(cluster, address) {
  const { path: folder } = tempFolder({ 'ca.crt': authority.cert, layer: Buffer.alloc(2 * 2 ** 20) });
  async function ask(url, ...options) {
    const curl = ['curl', '--silent', '--show-error', '--max-time', '5', '--cacert', `${folder}/ca.crt`];
    const report = ['--write-out', '\f%{http_code}\f%{header_json}', '--connect-to', `::${address}:`];
    const [body, status, json] = (await cluster.run([...curl, ...report, ...options, url])).split('\f');
    const headers = Object.entries(JSON.parse(json)).map(([name, values]) => [name, values.join()]);
    return { status: Number(status), ...Object.fromEntries(headers), echo: body.startsWith('{') && JSON.parse(body) };
  }
  const reaches = (port, path, more = {}) => ({ status: 200, echo: { httpPort: `${port}`, path, ...more } });
  const redirect = (status, location) => ({ status, location });
  const upload = ['--data-binary', `@${folder}/layer`];
  const cases = [
    [['http://monitoring.example.test/grafana/d/home?orgId=1'], reaches(FIRST, '/d/home?orgId=1')],
    [['http://monitoring.example.test/other'], { status: 404 }],
    [['http://argocd.example.test/applications'], redirect(308, 'https://argocd.example.test/applications')],
    [['https://argocd.example.test/applications'], reaches(FIRST, '/applications', { tls: expect.any(Object) })],
    [['https://harbor.example.test/projects'], reaches(FIRST, '/projects')],
    [['https://harbor.example.test/v2/app/blobs/uploads/', ...upload], reaches(SECOND, '/v2/app/blobs/uploads/')],
    [['https://keycloak.example.test/admin', ...upload], { status: 413 }],
    [
      ['https://keycloak.example.test/realms/master'],
      {
        ...reaches(FIRST, '/realms/master', {
          headers: { 'X-Forwarded-Proto': ['https'], 'X-Forwarded-Port': ['443'] },
        }),
        'set-cookie': expect.stringMatching(/^KC_ROUTE=.*Max-Age=172800/),
        'strict-transport-security': 'max-age=31536000; includeSubDomains',
      },
    ],
    [
      ['https://nextcloud.example.test/.well-known/webfinger?resource=ada'],
      { ...reaches(FIRST, '/index.php/.well-known/webfinger?resource=ada'), 'access-control-allow-origin': '*' },
    ],
    [
      ['https://nextcloud.example.test/.well-known/caldav'],
      redirect(301, 'https://nextcloud.example.test/remote.php/dav'),
    ],
    [['https://nextcloud.example.test/config/config.php'], { status: 403 }],
    [[`http://wiki.example.test${CHALLENGE}`], reaches(SECOND, CHALLENGE)],
    [['http://wiki.example.test/home'], redirect(308, 'https://wiki.example.test/home')],
    [['https://wiki.example.test/home', '--insecure'], { status: 401 }],
    [['https://wiki.example.test/home', '--insecure', '--user', 'ada:open-sesame'], reaches(FIRST, '/home')],
  ];
  for (const [request, expected] of cases) {
    await expect.poll(() => ask(...request), { message: request[0] }).toMatchObject(expected);
  }
}
