// One nginx behind every proxy.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { accepts, CORES, freePorts, start } from '../processes.mjs';

export const SMALL = Buffer.alloc(64, 'headgate');
export const LARGE = randomBytes(1024 * 1024);
/** One gRPC message, which serves as request and as reply. */
export const MESSAGE = Buffer.concat([Buffer.from([0, 0, 0, 0, SMALL.length]), SMALL]);

export async function startNginx(cores, { tools, folder }, name, port, http) {
  const file = join(folder, `${name}.conf`);
  const temporary = ['client_body', 'proxy', 'fastcgi', 'scgi', 'uwsgi'].map((use) => `${use}_temp_path ${folder};`);
  writeFileSync(
    file,
    `${process.getuid() === 0 ? 'user root;' : ''} daemon off; master_process off; pid ${file}.pid;
    events { worker_connections 8192; }
    http { access_log off; keepalive_requests 1000000000; ${temporary.join(' ')} ${http} }`,
  );
  const running = start(cores, tools.path('nginx'), ['-e', 'stderr', '-p', folder, '-c', file]);
  await running.until(() => accepts(port));
  return running;
}

export async function startBackend(bench) {
  const { folder } = bench;
  const ports = await freePorts('http', 'grpc');
  writeFileSync(join(folder, 'large'), LARGE);
  writeFileSync(join(folder, 'message'), MESSAGE);
  const running = await startNginx(
    CORES.load,
    bench,
    'backend',
    ports.http,
    `root ${folder}; sendfile on; open_file_cache max=8;
    server {
      listen 127.0.0.1:${ports.http} backlog=4096;
      location / { return 200 "${SMALL}"; }
      location = /large { }
    }
    server {
      listen 127.0.0.1:${ports.grpc}; http2 on; default_type application/grpc;
      # A file cannot be posted to, so the call is answered by way of an error page.
      location / { error_page 405 =200 /message; return 405; }
      location = /message { add_trailer grpc-status 0 always; }
    }`,
  );
  return { ...running, ports };
}
