// Clients that make the proxy hold memory, in a process of their own. It prints a line once they have all started,
// and another with their outcomes when its standard input ends. Then they all leave.
//
//   node overload-client.mjs SCENARIO CONNECTIONS ADDRESS PORT TLS_PORT
import { once } from 'node:events';
import { Agent, get } from 'node:http';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';

const [scenario, connections, host, port, tlsPort] = process.argv.slice(2);
const STREAMS = 100;
const OPENING_AT_ONCE = 100;
const BODY = Buffer.alloc(200 * 1024, 'x');
const outcomes = {};

function count(outcome) {
  outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
}

const head = (line, ...fields) => [`${line} HTTP/1.1`, 'Host: app.test', ...fields, '', ''].join('\r\n');

/** Sends `parts`, and reads only the start of the answer. */
async function send(parts, secure = false) {
  const socket = secure
    ? connectTls({ host, port: Number(tlsPort), servername: 'app.test', rejectUnauthorized: false })
    : connect({ host, port: Number(port) });
  socket.on('error', (error) => count(error.code));
  socket.once('data', (bytes) => {
    socket.pause();
    const answer = bytes.toString('latin1');
    count(`${answer.slice(9, 12)}${/^content-encoding/im.test(answer) ? ' compressed' : ''}`);
  });
  await once(socket, secure ? 'secureConnect' : 'connect');
  for (const part of parts) socket.write(part);
  return socket;
}

async function openStreams(fields, onStream) {
  const session = connectHttp2(`http://${host}:${port}`, { maxSessionMemory: 1024 });
  await once(
    session.on('error', (error) => count(error.code)),
    'connect',
  );
  session.setLocalWindowSize(2 ** 30);
  for (let i = 0; i < STREAMS; i++) {
    const stream = session.request({ ':authority': 'app.test', ...fields });
    stream.on('response', (headers) => count(headers[':status'])).on('error', () => count('reset'));
    onStream?.(stream);
  }
}

const post = (path, length = BODY.length) => head(`POST ${path}`, `Content-Length: ${length}`);
const agent = new Agent({ keepAlive: true });
/** They leave with a reset. A FIN would wait behind the body that nobody reads, and never reach the proxy. */
const stalledUploads = [];

async function stallUpload() {
  stalledUploads.push(await send([post('/http1/stall', 40 * BODY.length), ...Array(40).fill(BODY)]));
}

function fetchPages() {
  const headers = { host: 'app.test', 'accept-encoding': 'br, gzip' };
  get({ host, port, path: '/compress/page', headers, agent }, (response) => {
    count(`${response.statusCode}${response.headers['content-encoding'] ? ' compressed' : ''}`);
    response.resume().on('error', () => count('reset'));
    response.on('close', fetchPages);
  }).on('error', (error) => count(error.code));
}

const SCENARIOS = {
  'hung posts': () => send([post('/http1/hang'), BODY]),
  'hung posts over TLS': () => send([post('/http1/hang'), BODY], true),
  'hung mirror': () => send([post('/mirror/hang'), BODY]),
  'stalled uploads': stallUpload,
  'stalled downloads': () => send([head('GET /http1/download')]),
  'stalled HTTP/2 downloads': () => openStreams({ ':path': '/http2/download' }),
  'stalled HTTP/2 uploads': () =>
    openStreams({ ':method': 'POST', ':path': '/http2/stall' }, (stream) => {
      for (let i = 0; i < 5; i++) stream.write(BODY);
    }),
  'quiet event streams': () => send([head('GET /compress/events', 'Accept-Encoding: br, gzip')]),
  'busy compression': fetchPages,
  'unfinished heads': () => send(['GET /http1/hang HTTP/1.1\r\nCookie: ', BODY.subarray(0, 120 * 1024)]),
  'kept-alive connections': () => send([head('GET /steady')]),
  'kept-alive TLS connections': () => send([post('/steady'), BODY], true),
  'idle TLS connections': () => send([], true),
};

let started = 0;
await Promise.all(
  Array.from({ length: OPENING_AT_ONCE }, async () => {
    // A connection that fails has been counted.
    while (started++ < Number(connections)) await SCENARIOS[scenario]()?.catch(() => {});
  }),
);
console.log('started');
await text(process.stdin);
for (const socket of stalledUploads) socket.resetAndDestroy();
process.stdout.write(`${JSON.stringify(outcomes)}\n`, () => process.exit());
