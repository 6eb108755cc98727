// The admin API of two replicas, reached as docs/admin-api.md says: by port-forward, with a ServiceAccount's token.
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { httpRoute, upstreamRef } from '../support/manifests.ts';
import { underLoad } from './harness/load.ts';
import { applyQuickstart, sharedCluster } from './harness/shared-cluster.ts';

const NAMESPACE = 'admin';
const SCOPE = `--namespace=${NAMESPACE}`;
const NO_DELETES = 'if ngx.req.get_method() == "DELETE" then return ngx.exit(403) end';

const forwards = [];
let cluster;
let url;
let servers;
let token;
let replicas;

beforeAll(async () => {
  cluster = await sharedCluster({ scriptNamespaces: [NAMESPACE], confHash: 'release 7' });
  url = await applyQuickstart(cluster, NAMESPACE);
  servers = [{ host: (await cluster.get(SCOPE, 'pods')).items[0].status.podIP, port: 3000 }];
  token = await grant('deployer', 'get,create,update,delete');
  replicas = await connect();
});

afterAll(() => {
  for (const forward of forwards) forward.kill();
});

async function grant(name, verbs) {
  const create = (...args) => cluster.kubectl(SCOPE, 'create', ...args);
  await create('serviceaccount', name);
  await create('role', name, `--verb=${verbs}`, '--resource=upstreams.headgate.dev,scripts.headgate.dev');
  await create('rolebinding', name, `--role=${name}`, `--serviceaccount=${NAMESPACE}:${name}`);
  return (await create('token', name)).trim();
}

async function curl(...args) {
  const printed = await cluster.run(['curl', '--silent', '--show-error', '--write-out', '%{http_code}', ...args]);
  return { status: Number(printed.slice(-3)), text: printed.slice(0, -3) };
}

/** For each replica, its admin API and its own port of the Gateway. */
async function connect() {
  const services = (await cluster.get('services', '--namespace=headgate')).items;
  const { spec } = services.find(
    ({ metadata }) => metadata.annotations?.['headgate.dev/gateway'] === `${NAMESPACE}/web`,
  );
  const pods = (await cluster.get('pods', '--namespace=headgate')).items.filter((it) => !it.metadata.deletionTimestamp);
  expect(pods).toHaveLength(2);
  return Promise.all(
    pods.map(async ({ metadata, status }) => {
      const command = ['kubectl', 'port-forward', '--namespace=headgate', metadata.name, ':1995'];
      const forward = cluster.spawn(command, { stdio: ['ignore', 'pipe', 'inherit'] });
      forwards.push(forward);
      const { value: line } = await createInterface({ input: forward.stdout })[Symbol.asyncIterator]().next();
      const [address] = /127\.0\.0\.1:\d+/.exec(line);
      const visit = async (host, method) =>
        (await curl('-X', method, '-H', `Host: ${host}`, `${status.podIP}:${spec.ports[0].targetPort}`)).status;
      return {
        /** The answers to a GET and a DELETE. */
        statuses: async (host) => [await visit(host, 'GET'), await visit(host, 'DELETE')],
        admin(method, path, body = undefined, { as = token, namespace = NAMESPACE } = {}) {
          const data = body === undefined ? [] : ['-d', typeof body === 'string' ? body : JSON.stringify(body)];
          const headers = as ? ['-H', `Authorization: Bearer ${as}`] : [];
          return curl('-X', method, ...data, ...headers, `${address}${path}?namespace=${namespace}`);
        },
      };
    }),
  );
}

const STORIES = [
  { via: 'its own route', host: 'node-dev.example.com', match: 'node-dev.example.com', missing: 500 },
  { via: 'a catch-all route', host: 'node-dev.example.org', match: '*.example.org', missing: 502 },
];

test.for(STORIES)('behind $via, a host gets an upstream and a script on both replicas', async (story) => {
  const { host, match, missing } = story;
  const [first, second] = replicas;
  const backendRefs = [upstreamRef(match === host ? host : '*')];
  await cluster.apply(httpRoute(host, [{ backendRefs }], { hostnames: [match] }), SCOPE);
  for (const replica of replicas) await expect.poll(() => replica.statuses(host)).toEqual([missing, missing]);

  expect(await first.admin('POST', `/upstream/${host}`, { servers })).toEqual({ status: 200, text: '{"status":200}' });
  expect(await first.statuses(host)).toEqual([200, 200]);
  await expect.poll(() => second.statuses(host)).toEqual([200, 200]);

  expect(await first.admin('POST', `/lua/script.${host}`, NO_DELETES)).toEqual({ status: 200, text: '"ok"' });
  for (const replica of replicas) expect(await replica.statuses(host)).toEqual([200, 200]);
  expect((await second.admin('PUT', `/lua/script.${host}`)).status).toBe(200);
  expect(await second.statuses(host)).toEqual([200, 403]);
  await expect.poll(() => first.statuses(host)).toEqual([200, 403]);
});

test('all of it holds after both replicas are replaced, and can then be removed', async () => {
  await cluster.kubectl('rollout', 'restart', 'deployment/headgate', '--namespace=headgate');
  await cluster.kubectl('rollout', 'status', 'deployment/headgate', '--namespace=headgate', '--timeout=150s');
  replicas = await connect();
  const [first, second] = replicas;
  for (const { host, missing } of STORIES) {
    for (const replica of replicas) expect(await replica.statuses(host)).toEqual([200, 403]);
    expect(JSON.parse((await first.admin('GET', '/status', undefined, { as: null })).text)).toMatchObject({
      conf_hash: 'release 7',
      [`cls:${host}`]: [[{ server: `${host}:${servers[0].host}:3000` }]],
    });
    expect((await first.admin('DELETE', `/lua/script.${host}`)).status).toBe(200);
    expect(await first.statuses(host)).toEqual([200, 200]);
    expect((await second.admin('DELETE', `/upstream/${host}`)).status).toBe(200);
    expect(await second.statuses(host)).toEqual([missing, missing]);
  }
});

test("a write has the caller's rights and no others, and a refusal is relayed", async () => {
  const reader = await grant('reader', 'get');
  const [{ admin }] = replicas;
  const refused = (status, cause) => ({ status, text: expect.stringContaining(cause) });
  const post = (options) => admin('POST', '/upstream/guarded', { servers }, options);
  expect(await post({ as: null })).toEqual(refused(401, 'Authorization: Bearer'));
  expect(await post({ as: 'forged' })).toEqual(refused(401, 'the token is not valid'));
  expect(await post({ as: reader })).toEqual(refused(403, 'admin:reader\\" cannot create'));
  expect(await post({ namespace: 'default' })).toEqual(refused(403, 'admin:deployer\\" cannot get'));
  expect(await admin('DELETE', '/upstream/guarded')).toEqual(refused(404, 'does not exist'));

  expect((await post()).status).toBe(200);
  expect(await post({ as: reader })).toEqual(refused(403, 'cannot update'));
  expect(await admin('DELETE', '/upstream/guarded', undefined, { as: reader })).toEqual(refused(403, 'cannot delete'));

  const rule = { apiGroups: ['headgate.dev'], apiVersions: ['*'], operations: ['UPDATE'], resources: ['upstreams'] };
  const policy = (kind, spec) =>
    cluster.apply({ apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name: 'guarded' }, spec });
  await policy('ValidatingAdmissionPolicy', {
    matchConstraints: { resourceRules: [{ ...rule, resourceNames: ['guarded'] }] },
    validations: [{ expression: 'false', message: 'this one is frozen' }],
  });
  await policy('ValidatingAdmissionPolicyBinding', { policyName: 'guarded', validationActions: ['Deny'] });
  await expect.poll(post).toEqual(refused(422, 'this one is frozen'));

  const account = `--serviceaccount=${NAMESPACE}:deployer`;
  await cluster.kubectl(
    'create',
    'rolebinding',
    'deployer',
    '--clusterrole=cluster-admin',
    account,
    '--namespace=default',
  );
  await expect
    .poll(() => admin('POST', '/lua/script.a.test', 'return', { namespace: 'default' }))
    .toEqual(refused(403, 'scripts are off in namespace default'));
});

test('writes through both replicas at once, under load, keep the other fields and fail no request', async () => {
  const host = new URL(url).hostname;
  const [first, second] = replicas;
  await first.admin('POST', `/upstream/${host}`, { servers });
  const others = { metadata: { labels: { team: 'shop' } }, spec: { balancer: { type: 'WeightedRoundRobin' } } };
  await cluster.kubectl(SCOPE, 'patch', `upstream/${host}`, '--type=merge', `--patch=${JSON.stringify(others)}`);
  const patch = [{ op: 'replace', path: '/spec/rules', value: [{ backendRefs: [upstreamRef('*')] }] }];
  await cluster.kubectl(SCOPE, 'patch', 'httproute/store', '--type=json', `--patch=${JSON.stringify(patch)}`);
  for (const replica of replicas) await expect.poll(() => replica.statuses('other.test')).toEqual([502, 502]);

  const rounds = 20;
  const outcomes = await underLoad(cluster, url, async () => {
    const writeAll = async ({ admin }, offset) => {
      for (let round = 1; round <= rounds; round++) {
        const weighted = { servers: [{ ...servers[0], weight: offset + round }] };
        const replies = await Promise.all([
          admin('POST', `/upstream/${host}`, weighted),
          admin('POST', `/lua/script.${host}`, `local round = ${offset + round}`),
        ]);
        replies.push(await admin('PUT', `/lua/script.${host}`));
        expect(replies).toMatchObject([{ status: 200 }, { status: 200 }, { status: 200 }]);
      }
    };
    await Promise.all([writeAll(first, 100), writeAll(second, 200)]);
  });

  expect(outcomes).toEqual({ 200: expect.any(Number) });
  const stored = await cluster.get(SCOPE, `upstream/${host}`);
  expect(stored).toMatchObject(others);
  expect(stored.metadata.generation).toBe(2 + 2 * rounds);
});
