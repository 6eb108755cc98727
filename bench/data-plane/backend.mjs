// One nginx behind every proxy.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { accepts, CORES, freePorts, start } from '../processes.mjs';
import { API_CALL, DOWNLOAD, PAGE, RESPONSE_HEADERS } from './site.mjs';

export const SMALL = Buffer.alloc(64, 'headgate');
/** One gRPC message, which serves as request and as reply. */
export const MESSAGE = Buffer.concat([Buffer.from([0, 0, 0, 0, SMALL.length]), SMALL]);

/** Starts one process, and resolves once `port` is open. `main` and `http` are the insides of those contexts. */
export async function startNginx({ tools, folder }, { cores, port, main = '', http, program = tools.path('nginx') }) {
  const file = join(folder, `nginx-${port}.conf`);
  const temporary = ['client_body', 'proxy', 'fastcgi', 'scgi', 'uwsgi'].map((use) => `${use}_temp_path ${folder};`);
  writeFileSync(
    file,
    `${main} ${process.getuid() === 0 ? 'user root;' : ''} daemon off; master_process off; pid ${file}.pid;
    events { worker_connections 8192; }
    http { keepalive_requests 1000000000; ${temporary.join(' ')} ${http} }`,
  );
  const running = start(cores, program, ['-e', 'stderr', '-p', folder, '-c', file]);
  await running.until(() => accepts(port));
  return running;
}

export async function startBackend(bench) {
  const { folder } = bench;
  const ports = await freePorts('http', 'grpc');
  const files = { page: PAGE.reply, products: API_CALL.reply, download: DOWNLOAD.reply, message: MESSAGE };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  const headers = Object.entries(RESPONSE_HEADERS).map(([name, value]) => `add_header ${name} "${value}";`);
  const file = ({ path }, name, type, more = '') =>
    `location = ${path.split('?')[0]} { alias ${folder}/${name}; default_type "${type}"; ${headers.join(' ')} ${more} }`;
  const http = `access_log off; root ${folder}; open_file_cache max=8;
    server {
      listen 127.0.0.1:${ports.http} backlog=4096;
      location / { return 200 "${SMALL}"; }
      ${file(PAGE, 'page', 'text/html; charset=utf-8')}
      ${file(API_CALL, 'products', 'application/json')}
      ${file(DOWNLOAD, 'download', 'application/octet-stream', 'sendfile on;')}
    }
    server {
      listen 127.0.0.1:${ports.grpc}; http2 on; default_type application/grpc;
      # A file cannot be posted to, so the call is answered by way of an error page.
      location / { error_page 405 =200 /message; return 405; }
      location = /message { add_trailer grpc-status 0 always; }
    }`;
  return { ...(await startNginx(bench, { cores: CORES.load, port: ports.http, http })), ports };
}
