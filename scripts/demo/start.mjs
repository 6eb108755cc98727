// `npm start`: serves examples/ with demo backends on loopback. Further arguments are flags for `headgate serve`.
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { loadAll } from 'js-yaml';
import { startBackend } from './backends.mjs';
import { selfSigned } from './certificate.mjs';

const ADMIN_PORT = 1995;
const GATEWAY = join('examples', 'gateway.yaml');
const ENDPOINTS = join('examples', 'local-endpoints.yaml');
const PLUGINS = join('examples', 'plugins');
const GENERATED = join('.headgate', 'demo');
const CERTIFICATE = join(GENERATED, 'certificate.pem');
const SECRET = join(GENERATED, 'secret.json');

const { admin = '127.0.0.1:1995' } = parseArgs({ options: { admin: { type: 'string' } }, strict: false }).values;
const documents = (file) => loadAll(readFileSync(file, 'utf8')).filter(Boolean);

function refuse(port, file) {
  return (error) => {
    console.error(`error: the demo cannot open port ${port} (${error.code}); free it, or change it in ${file}`);
    process.exit(1);
  };
}

function accepts(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(Boolean, () => false)
    .finally(() => socket.destroy());
}

const port = Object.fromEntries(documents(GATEWAY)[0].spec.listeners.map((listener) => [listener.name, listener.port]));
// Headgate reports any taken port in its status, but the commands below would then talk to somebody else's server.
const probe = createServer().listen(port.http, '127.0.0.1');
await once(probe, 'listening').catch(refuse(port.http, GATEWAY));
await once(probe.close(), 'close');

const keyPair = await selfSigned(['localhost', 'vault.localhost']);
const secret = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'demo-certificate' },
  type: 'kubernetes.io/tls',
  stringData: { 'tls.crt': keyPair.cert, 'tls.key': keyPair.key },
};
mkdirSync(GENERATED, { recursive: true });
writeFileSync(CERTIFICATE, keyPair.cert);
writeFileSync(SECRET, JSON.stringify(secret), { mode: 0o600 });

for (const { metadata, ports } of documents(ENDPOINTS)) {
  await startBackend(metadata.name, ports[0].port, keyPair).catch(refuse(ports[0].port, ENDPOINTS));
}

// Other subfolders hold examples that need a cluster.
const manifests = readdirSync('examples').filter((name) => name.endsWith('.yaml'));
// The command runs in this process, so that it and the backends stop together however they are stopped.
process.argv.splice(2, 0, 'serve', ...manifests.map((name) => join('examples', name)), SECRET, '--log-level', 'warn');
process.argv.splice(3, 0, '--plugins', PLUGINS, join(PLUGINS, 'routes.yaml'));
// If the default admin port is taken, Headgate warns and goes on, and the address would show somebody else's page.
const chosenAdmin = /--admin[= ](\S+)/.exec(process.argv.join(' '))?.[1];
const adminPort = chosenAdmin ? Number(chosenAdmin.split(':').at(-1)) : !(await accepts(ADMIN_PORT)) && ADMIN_PORT;
await import('../../dist/cli.js');

// The conditions are printed as the ports open, and these lines should come last.
do await sleep(200);
while (!(await accepts(port.http)));
await sleep(200);

const helloPort = documents(ENDPOINTS)[0].ports[0].port;
const page = adminPort ? `Watch the traffic on the live page: http://localhost:${adminPort}/\n\n` : '';
console.log(`
Headgate is serving examples/. In another terminal, from this folder:

  # HTTP, and HTTPS
  curl -i http://localhost:${port.http}/
  curl --cacert ${CERTIFICATE} https://localhost:${port.https}/

  # A 90/10 split whose canary is missing: exactly one request in ten gets 500
  curl -s -o /dev/null -w '%{http_code}\\n' 'http://localhost:${port.http}/shop/[1-10]'

  # Two versions of one plugin, side by side
  curl -s -o /dev/null -w '%header{x-stamp}\\n' 'http://localhost:${port.http}/stamp/v[1-2]'

  # The admin API: give a new host a server and then a script, with no reload (more in examples/admin-api.sh)
  curl ${admin}/upstream/new.apps.localhost -d '{"servers":[{"host":"127.0.0.1","port":${helloPort}}]}'
  curl ${admin}/lua/script.new.apps.localhost -d 'ngx.header["X-Script"] = "live"'
  curl -X PUT ${admin}/lua/script.new.apps.localhost
  curl -i http://new.apps.localhost:${port.http}/

  # gRPC (a health check), TLS passthrough, TCP and UDP
  printf '\\0\\0\\0\\0\\0' | curl -s -D - -o /dev/null --http2-prior-knowledge -H 'content-type: application/grpc' \\
    --data-binary @- http://grpc.localhost:${port.http}/grpc.health.v1.Health/Check
  curl --cacert ${CERTIFICATE} https://vault.localhost:${port.tls}/
  curl -s telnet://localhost:${port.tcp} </dev/null
  node -e 's = dgram.createSocket("udp4", (m) => { console.log(String(m)); s.close() }); s.send("hello", ${port.udp})'

${page}Then uncomment the Service at the end of examples/canary.yaml, save, and try the split again. Ctrl-C stops.
`);
