// Runs the built command as a process, as a user would. `npm test` builds it first.
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

const handedOut = new Set<number>();

/**
 * A port that is free for TCP and UDP, for a manifest that must name one before it is opened. It lies below the
 * kernel's own range, so that no outgoing connection or `listen(0)` takes it meanwhile.
 */
export async function unusedPort(): Promise<number> {
  for (;;) {
    const port = randomInt(15_000, 32_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const tcp = createServer().listen(port, '127.0.0.1');
    const udp = createSocket('udp4').bind(port, '127.0.0.1');
    const results = await Promise.allSettled([once(tcp, 'listening'), once(udp, 'listening')]);
    await Promise.all([tcp, udp].map((socket) => new Promise((closed) => socket.close(closed))));
    if (results.every(({ status }) => status === 'fulfilled')) return port;
  }
}

/** A folder that is removed when the test ends. `write` replaces a file in one step. */
export function tempFolder(files: Record<string, string | Buffer> = {}, atEnd = onTestFinished) {
  const path = mkdtempSync(join(tmpdir(), 'headgate-'));
  atEnd(() => rmSync(path, { recursive: true, force: true }));
  const write = (name: string, content: string | Buffer) => {
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, '.next'), content);
    renameSync(join(path, '.next'), join(path, name));
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  return { path, atEnd, write, remove: (name: string) => rmSync(join(path, name), { recursive: true }) };
}

/** Starts a program and collects what it prints. It is killed when the test ends. */
export function startProcess(command: string, args: string[], options = {}, atEnd = onTestFinished) {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  const printed = { stdout: '', stderr: '' };
  let ended = false;
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      printed[name] += text;
      child.emit('progress');
    });
  }
  /** The exit code, or the signal that ended it. */
  const exited = once(child, 'close').then(([code, signal]) => {
    ended = true;
    child.emit('progress');
    return code ?? signal;
  });
  atEnd(async () => {
    child.kill('SIGKILL');
    await exited;
  });
  return {
    child,
    printed,
    exited,
    /** Waits until the stream holds `pattern`, and fails with all that was printed if the program ends first. */
    async waitFor(pattern: RegExp | string, stream: 'stdout' | 'stderr' = 'stdout') {
      for (;;) {
        const text = printed[stream];
        const match = typeof pattern === 'string' ? text.includes(pattern) && [pattern] : pattern.exec(text);
        if (match) return match;
        if (ended) throw new Error(`It ended without printing ${pattern}:\n${printed.stdout}${printed.stderr}`);
        await once(child, 'progress');
      }
    },
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return exited;
    },
  };
}

/** Starts `headgate serve` on a new folder of `files`, and waits until it is ready. Call it inside a test. */
export function startServe(files: Record<string, string>, flags: string[] = [], command = [process.execPath, CLI]) {
  return serveFolder(tempFolder(files), flags, command);
}

/** The same on a folder that exists, as after a restart. */
export async function serveFolder(folder, flags: string[] = [], command = [process.execPath, CLI]) {
  const [program, ...args] = [...command, 'serve', '.', '--metrics', '127.0.0.1:0', '--admin', '127.0.0.1:0', ...flags];
  const running = startProcess(program, args, { cwd: folder.path }, folder.atEnd);
  const [, address] = await running.waitFor(/"address":"([^"]+)","msg":"serving metrics/, 'stderr');
  await running.waitFor('"msg":"ready"', 'stderr');
  const adminPort = Number(/:(\d+)","msg":"serving the admin API/.exec(running.printed.stderr)?.[1]);
  return { ...running, ...folder, metrics: `http://${address}`, adminPort };
}

/** A Gateway named `web` with one HTTP listener. */
export function gatewayYaml(port: number) {
  return `apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: web }
spec:
  gatewayClassName: headgate
  listeners: [{ name: http, protocol: HTTP, port: ${port} }]
`;
}

/** An HTTPRoute on `web` that sends a path prefix to port 80 of a Service. */
export function routeYaml(name: string, service: string, prefix = '/') {
  return `apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: ${name}
spec:
  parentRefs:
    - name: web
  rules:
    - matches:
        - path: { value: ${prefix} }
      backendRefs:
        - name: ${service}
          port: 80
`;
}

/** A Service whose port 80 leads to a port on loopback. */
export function serviceYaml(name: string, port: number) {
  return `apiVersion: v1
kind: Service
metadata: { name: ${name} }
spec:
  ports: [{ port: 80 }]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: { name: ${name}, labels: { kubernetes.io/service-name: ${name} } }
addressType: IPv4
ports: [{ port: ${port} }]
endpoints: [{ addresses: [127.0.0.1] }]
`;
}
