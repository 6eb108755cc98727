import { join } from 'node:path';
import { CORES, freePorts } from '../../processes.mjs';
import { startNginx } from '../backend.mjs';
import { GZIP_LEVEL, LUA_GUARD } from '../filters.mjs';
import { PEER_TARGETS } from './setup.mjs';

/** Only Debian's nginx has the Lua module. It is older than the `http2` directive. */
const WITH_LUA = {
  program: '/usr/sbin/nginx',
  main: ['ndk_http', 'ngx_http_lua'].map((name) => `load_module /usr/lib/nginx/modules/${name}_module.so;`).join(' '),
};
const GZIP = `gzip on; gzip_comp_level ${GZIP_LEVEL}; gzip_types application/json; gzip_vary on;`;

export async function nginx(bench, { guard, gzip } = {}) {
  const { folder, keyFiles, upstream } = bench;
  const ports = await freePorts('https');
  const log = join(folder, `nginx-${ports.https}.log`);
  const http = `
    log_format site '$remote_addr [$time_local] $host "$request" $status $body_bytes_sent $request_length '
                    '$request_time $upstream_addr $request_id';
    access_log ${log} site buffer=64k flush=1s;
    upstream backend { server 127.0.0.1:${upstream.http}; keepalive 256; keepalive_requests 1000000000; }
    server {
      listen 127.0.0.1:${ports.https} ssl; ${guard ? '' : 'http2 on;'}
      ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate ${keyFiles.cert}; ssl_certificate_key ${keyFiles.key};
      ${gzip ? GZIP : ''}
      location / {
        ${guard ? `access_by_lua_block { ${LUA_GUARD} }` : ''}
        proxy_pass http://backend; proxy_http_version 1.1;
        # A page takes one read, and a download never goes to disk.
        proxy_buffer_size 16k; proxy_buffers 8 64k; proxy_max_temp_file_size 0;
        proxy_set_header Connection ""; proxy_set_header Host $host; proxy_set_header X-Request-Id $request_id;
        proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Forwarded-Proto $scheme;
        proxy_set_header X-Forwarded-Host $host; proxy_set_header X-Forwarded-Port $server_port;
      }
    }`;
  const running = await startNginx(bench, { cores: CORES.proxy, port: ports.https, http, ...(guard && WITH_LUA) });
  return { ...running, ports, targets: PEER_TARGETS, log };
}
