// A real etcd and kube-apiserver on loopback, with no kubelet and no controllers.
import { spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { vi } from 'vitest';
import { gatewayApiCrds, installTools } from '../../../scripts/tools.mjs';
import { createAuthority } from '../../support/certificates.ts';
import { unusedPort } from '../../support/serve.ts';

export const GATEWAY_API = '/apis/gateway.networking.k8s.io/v1';
export const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

const OWN_CRDS = join(import.meta.dirname, '../../../crds');
const PATIENCE = { timeout: 120_000, interval: 100 };

/** The user `headgate` has `token` and no rights yet. The methods act as an administrator. */
export async function startApiServer() {
  const tools = installTools('kubernetes');
  const folder = mkdtempSync(join(tmpdir(), 'headgate-api-'));
  const file = (name, content) => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const [etcdPort, peerPort, port] = [await unusedPort(), await unusedPort(), await unusedPort()];
  const [adminToken, token] = [randomUUID(), randomUUID()];
  const authority = await createAuthority();
  const { cert, key } = await authority.issue({ hosts: ['127.0.0.1'] });
  const signingKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
  const signingFile = file('signing.key', signingKey.export({ type: 'sec1', format: 'pem' }));
  const agent = new Agent({ ca: authority.cert, keepAlive: true });
  const url = `https://127.0.0.1:${port}`;

  function launch(program, flags) {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const child = spawn(tools.path(program), args, { stdio: ['ignore', 'ignore', openSync(join(folder, 'log'), 'a')] });
    const exited = once(child, 'exit');
    return async () => {
      child.kill('SIGKILL');
      await exited;
    };
  }

  async function call(method, path, body, type = 'application/json') {
    const headers = { Authorization: `Bearer ${adminToken}`, 'Content-Type': type };
    const payload = typeof body === 'object' ? JSON.stringify(body) : body;
    const [response] = await once(request(url + path, { method, agent, headers }).end(payload), 'response');
    const reply = await text(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${response.statusCode} ${reply}`);
    return reply.startsWith('{') ? JSON.parse(reply) : reply;
  }

  const killEtcd = launch('etcd', {
    'data-dir': join(folder, 'etcd'),
    'listen-client-urls': `http://127.0.0.1:${etcdPort}`,
    'advertise-client-urls': `http://127.0.0.1:${etcdPort}`,
    'listen-peer-urls': `http://127.0.0.1:${peerPort}`,
    'initial-advertise-peer-urls': `http://127.0.0.1:${peerPort}`,
    'initial-cluster': `default=http://127.0.0.1:${peerPort}`,
    'unsafe-no-fsync': true,
    'log-level': 'error',
  });
  const flags = {
    'etcd-servers': `http://127.0.0.1:${etcdPort}`,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'tls-cert-file': file('server.crt', cert),
    'tls-private-key-file': file('server.key', key),
    'token-auth-file': file('tokens', `${adminToken},admin,admin,system:masters\n${token},headgate,headgate\n`),
    'authorization-mode': 'RBAC',
    'service-account-issuer': url,
    'service-account-key-file': signingFile,
    'service-account-signing-key-file': signingFile,
    'service-cluster-ip-range': '10.96.0.0/16',
  };
  let killApiServer;

  const api = {
    url,
    token,
    adminToken,
    ca: authority.cert,
    get: (path) => call('GET', path),
    list: async (path) => (await call('GET', path)).items,
    create: (path, object) => call('POST', path, object),
    patch: (path, changes) => call('PATCH', path, changes, 'application/merge-patch+json'),
    delete: (path) => call('DELETE', path),

    /** Installs or upgrades the CRDs of the given plurals, or all of a Gateway API bundle and all of ours. */
    async installCrds(bundle = {}, plurals = undefined) {
      const files = [gatewayApiCrds(bundle), OWN_CRDS].flatMap((it) => readdirSync(it).map((name) => join(it, name)));
      for (const file of files) {
        const manifest = readFileSync(file, 'utf8');
        const [, plural, group] =
          /^ {2}name: (\w+)\.(gateway\.networking\.k8s\.io|headgate\.dev)$/m.exec(manifest) ?? [];
        if (!plural || !/^kind: CustomResourceDefinition$/m.test(manifest)) continue;
        if (plurals && !plurals.includes(plural)) continue;
        const path = `${CRDS}/${plural}.${group}?fieldManager=test&force=true`;
        const { spec } = await call('PATCH', path, manifest, 'application/apply-patch+yaml');
        const version = spec.versions.find(({ served }) => served).name;
        await vi.waitFor(() => api.list(`/apis/${spec.group}/${version}/${plural}`), PATIENCE);
      }
    },

    /** Ends kube-apiserver alone. `resume` starts it again, with its data but with no history to watch from. */
    kill: () => killApiServer(),
    async resume() {
      killApiServer = launch('kube-apiserver', flags);
      await vi
        .waitFor(() => api.get('/readyz'), PATIENCE)
        .catch((cause) => {
          throw new Error(`kube-apiserver did not start:\n${readFileSync(join(folder, 'log'), 'utf8').slice(-4000)}`, {
            cause,
          });
        });
    },
    async stop() {
      await Promise.all([killApiServer(), killEtcd()]);
      agent.destroy();
      rmSync(folder, { recursive: true });
    },
  };
  await api.resume().catch(async (error) => {
    await api.stop();
    throw error;
  });
  return api;
}
