import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { accepts, CORES, start } from '../../processes.mjs';
import { listenerPorts, PEER_TARGETS, printingTo } from './setup.mjs';

const LOGGING_AND_FORWARDING = `
  log stdout format raw local0
  unique-id-format %[uuid]
  log-format "%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %tsc %ID %{+Q}r"
  unique-id-header X-Request-Id
  http-request set-header X-Forwarded-Proto %[ssl_fc,iif(https,http)]
  http-request set-header X-Forwarded-Host %[req.hdr(host)]
  http-request set-header X-Forwarded-Port %[dst_port]`;

/** What the `jwt` plugin checks of these tokens: algorithm, issuer, audience, expiry and signature. */
function tokenChecks({ name, audience }, keyFile) {
  const conditions = [
    'var(txn.alg) -m str RS256',
    `var(txn.token),jwt_payload_query('$.iss') -m str ${name}`,
    `var(txn.token),jwt_payload_query('$.aud') -m str ${audience}`,
    "var(txn.token),jwt_payload_query('$.exp','int'),sub(txn.now) -m int gt 0",
    `var(txn.token),jwt_verify(txn.alg,"${keyFile}") -m int 1`,
  ];
  return `
  http-request set-var(txn.token) http_auth_bearer
  http-request set-var(txn.alg) var(txn.token),jwt_header_query('$.alg')
  http-request set-var(txn.now) date()
  http-request deny deny_status 401 unless ${conditions.map((condition) => `{ ${condition} }`).join(' ')}`;
}

export async function haproxy({ tools, folder, keyPair, upstream }, { bare, issuer } = {}) {
  const ports = await listenerPorts();
  const file = join(folder, `haproxy-${ports.http}.cfg`);
  writeFileSync(`${file}.pem`, keyPair.cert + keyPair.key);
  if (issuer) writeFileSync(`${file}.issuer`, issuer.publicKey);
  const everyRequest = `option forwardfor ${bare ? '' : LOGGING_AND_FORWARDING}`;
  writeFileSync(
    file,
    `global
  nbthread 1
  maxconn 4000
defaults
  mode http
  timeout connect 5s
  timeout client 75s
  timeout server 300s
frontend web
  bind 127.0.0.1:${ports.http}
  bind 127.0.0.1:${ports.https} ssl crt ${file}.pem alpn h2,http/1.1
  ${everyRequest}
  ${issuer ? tokenChecks(issuer, `${file}.issuer`) : ''}
  default_backend http
backend http
  http-reuse always
  server nginx 127.0.0.1:${upstream.http}
listen grpc
  bind 127.0.0.1:${ports.grpc} proto h2
  ${everyRequest}
  http-reuse always
  server nginx 127.0.0.1:${upstream.grpc} proto h2
listen tcp
  mode tcp
  bind 127.0.0.1:${ports.tcp}
  server nginx 127.0.0.1:${upstream.http}
`,
  );
  const log = `${file}.log`;
  const args = ['-db', '-f', file];
  const running = await printingTo(log, (stdio) => start(CORES.proxy, tools.path('haproxy'), args, { stdio }));
  await running.until(() => accepts(ports.tcp));
  return { ...running, ports, targets: PEER_TARGETS, log: bare ? undefined : log };
}
