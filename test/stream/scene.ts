// A real stream server, with slices and tokens that the test sets. test/cluster/api/proxy-stream.test.ts has real ones.
import { once } from 'node:events';
import { connect as connectTcp, createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { connect } from 'node:tls';
import { onTestFinished } from 'vitest';
import { createLogger } from '../../src/base/telemetry/logger.ts';
import { selfSigned } from '../../src/controller/webhook/self-signed.ts';
import { StreamClient } from '../../src/stream/client/client.ts';
import { StreamServer } from '../../src/stream/server/server.ts';
import { SECTIONS } from '../../src/table/table.ts';
import { listen } from '../support/backends.ts';
import { parseScrape } from '../support/scrape.ts';
import { CLI, startProcess, tempFolder } from '../support/serve.ts';

export const HOSTNAME = 'headgate-proxies.system.svc';
export const GATEWAY = 'infra/public';
export const log = createLogger('silent');
export const newPair = () => selfSigned(HOSTNAME, 3_600_000);

export function listener(port, more = {}) {
  return { gateway: GATEWAY, name: 'web', protocol: 'HTTP', port, bindPort: port, hostname: '', ...more };
}

export function backend(name, more = {}) {
  const target = { upstream: `Service/shop/${name}/80/TCP`, protocol: 'http1' };
  return { state: 'resolved', name, weight: 1, target, filters: [], ...more };
}

export function rule(prefix, to, more = {}) {
  return {
    index: 0,
    matches: [{ path: { type: 'prefix', value: prefix } }],
    filters: [],
    backends: [backend(to)],
    ...more,
  };
}

/** As an entry of `routes`. */
export function route(name, rules, more = {}) {
  const attachments = [{ listener: `${GATEWAY}/web`, hostnames: [] }];
  const value = { kind: 'HTTPRoute', namespace: 'shop', name, createdAt: '', attachments, ...more };
  return [`HTTPRoute/shop/${name}`, { ...value, rules: rules.map((it, index) => ({ ...it, index })) }];
}

/** As an entry of `upstreams`. */
export function upstream(name, { port }, more = {}) {
  return [`Service/shop/${name}/80/TCP`, { endpoints: [{ host: '127.0.0.1', port }], ...more }];
}

function applyTo(table, changes) {
  for (const section of SECTIONS) {
    table[section] ??= new Map();
    for (const [key, value] of changes[section] ?? []) {
      if (value === undefined) table[section].delete(key);
      else table[section].set(key, value);
    }
  }
  return table;
}

/** The token `NAME` is that of the ServiceAccount `infra/NAME`, whose Gateway has the same name. */
export async function createInstall() {
  const pair = await newPair();
  const tables = new Map(['infra/public', 'infra/internal'].map((gateway) => [gateway, applyTo({}, {})]));
  const listeners = [];
  const install = {
    pair,
    tables,
    tokens: new Map(['public', 'internal', 'other'].map((name) => [name, { serviceAccount: `infra/${name}` }])),
    reviewed: [],
    reports: [],
    credentials: tempFolder({ token: 'public\n', 'ca.crt': pair.cert }),
    change(changes, gateway = GATEWAY) {
      if (changes) applyTo(tables.get(gateway), changes);
      else tables.delete(gateway);
      for (const notify of listeners) notify(gateway, changes);
    },
    async replica({ started = true, ...options } = {}) {
      const server = new StreamServer({
        slices: {
          gatewayOf: (account) => (tables.has(account) ? account : undefined),
          snapshot: (gateway) => Object.fromEntries(SECTIONS.map((it) => [it, [...tables.get(gateway)[it]]])),
          onChange: (notify) => listeners.push(notify),
        },
        async reviewToken(token) {
          install.reviewed.push(token);
          return install.tokens.get(token) ?? { refusal: 'the token is not valid' };
        },
        portsOf: () => ({ report: (ports) => install.reports.push(ports), close() {} }),
        log,
        ...options,
      });
      onTestFinished(() => server.close());
      server.trust(pair.cert);
      server.present(pair);
      if (started) server.start();
      const port = await server.listen('127.0.0.1', 0);
      const connected = () => server.counts().reduce((sum, it) => sum + it.connected, 0);
      return Object.assign(server, { port, connected });
    },
    /** The real client, with a table of its own in place of a data plane. */
    client({ port }, { apply = undefined, ...access } = {}) {
      const seen = { table: applyTo({}, {}), applied: [], warnings: [] };
      const client = new StreamClient({
        controller: { host: '127.0.0.1', port, serverName: HOSTNAME, credentials: install.credentials.path, ...access },
        async apply(changes) {
          await apply?.(changes);
          applyTo(seen.table, changes);
          seen.applied.push(changes);
        },
        onFailure: (error) => Promise.reject(error),
        log: createLogger('warn', { write: (line) => seen.warnings.push(JSON.parse(line).cause) }),
      });
      onTestFinished(() => client.stop());
      return Object.assign(client, seen);
    },
    /** A peer that sends whatever the test likes. */
    async peer({ port }, hello = undefined) {
      const socket = connect({ host: '127.0.0.1', port, servername: HOSTNAME, ca: pair.cert });
      onTestFinished(() => void socket.destroy());
      await once(socket, 'secureConnect');
      const messages = [];
      const lines = createInterface({ input: socket }).on('error', () => {});
      lines.on('line', (line) => messages.push(JSON.parse(line)));
      const closed = new Promise((resolve) => socket.on('error', () => {}).on('close', resolve));
      const send = (message) => socket.write(`${JSON.stringify(message)}\n`);
      if (hello) send({ type: 'hello', versions: [1], token: 'public', ...hello });
      const next = async (type) => {
        while (!messages.some((it) => it.type === type)) await once(lines, 'line');
        return messages.splice(0, messages.findIndex((it) => it.type === type) + 1).at(-1);
      };
      return { socket, messages, closed, send, next };
    },
    proxy: ({ port }, flags = []) =>
      startProxyCommand([
        ...['proxy', '--controller', `127.0.0.1:${port}`, '--controller-hostname', HOSTNAME, '--allow-local-upstreams'],
        ...['--credentials', install.credentials.path, ...flags],
      ]),
  };
  return install;
}

/** `headgate proxy` as a process on loopback. It does not wait for readiness. */
export async function startProxyCommand(args) {
  const local = ['--bind', '127.0.0.1', '--metrics', '127.0.0.1:0', '--drain-delay', '0s'];
  const running = startProcess(process.execPath, [CLI, args[0], ...local, ...args.slice(1)]);
  const logged = (pattern) => running.waitFor(pattern, 'stderr');
  const [, address] = await logged(/"address":"([^"]+)","msg":"serving metrics/);
  return {
    ...running,
    logged,
    ready: () => logged('"msg":"ready"'),
    probe: async (path) => (await fetch(`http://${address}${path}`)).status,
    scrape: async () => parseScrape(await (await fetch(`http://${address}/metrics`)).text()),
  };
}

/** Stands for the Service: one address, whose new connections go to `target`. */
export async function startService(target) {
  const service = await listen(
    createServer((socket) => {
      const onward = connectTcp(service.target.port, '127.0.0.1').on('error', () => {});
      onward.on('close', () => socket.destroy());
      socket.on('close', () => onward.destroy());
      socket.pipe(onward).pipe(socket);
    }),
  );
  return Object.assign(service, { target });
}
