// The least that a proxy on node:tls can do: it copies bytes to a pooled backend connection, and parses and logs nothing.
//
//   node relay.mjs PORT BACKEND_PORT CERTIFICATE_FILE KEY_FILE
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { createServer } from 'node:tls';
import { fileURLToPath } from 'node:url';
import { imageEnvironment } from '../../headgate.mjs';
import { accepts, CORES, freePorts, start } from '../../processes.mjs';
import { PEER_TARGETS } from './setup.mjs';

const PROGRAM = fileURLToPath(import.meta.url);

/** Runs on Headgate's Node and allocator. */
export async function relay({ tools, keyFiles, upstream }) {
  const ports = await freePorts('https');
  const args = [PROGRAM, ports.https, upstream.http, keyFiles.cert, keyFiles.key].map(String);
  const running = start(CORES.proxy, tools.path('node'), args, { env: imageEnvironment() });
  await running.until(() => accepts(ports.https));
  return { ...running, ports, targets: PEER_TARGETS, jit: true };
}

function serve(port, backendPort, certificateFile, keyFile) {
  const idle = new Set();
  function openBackend() {
    const backend = connect({ host: '127.0.0.1', port: Number(backendPort), noDelay: true });
    return backend.on('error', () => {}).on('close', () => idle.delete(backend));
  }
  const options = { cert: readFileSync(certificateFile), key: readFileSync(keyFile), ALPNProtocols: ['http/1.1'] };
  createServer({ ...options, noDelay: true }, (client) => {
    const [backend = openBackend()] = idle;
    idle.delete(backend);
    const toClient = (chunk) => client.write(chunk);
    backend.on('data', toClient);
    client.on('data', (chunk) => backend.write(chunk)).on('error', () => {});
    // The load closes a connection only after a whole reply, so the backend's is ready for the next.
    client.on('close', () => {
      if (backend.off('data', toClient).writable) idle.add(backend);
    });
  }).listen(Number(port), '127.0.0.1');
}

if (process.argv[1] === PROGRAM) serve(...process.argv.slice(2));
