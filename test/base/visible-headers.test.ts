import { expect, test } from 'vitest';
import { headOf } from '../../src/base/http/head-scanner.ts';
import { formatRequest, parseRequest, parseResponse } from '../../src/base/http/http1-messages.ts';
import { visibleHeaders } from '../../src/base/http/visible-headers.ts';

const head = (...lines: string[]) => headOf(`${lines.join('\r\n')}\r\n\r\n`);

test.each([
  ['X-A: 1', 'X-A: 2'],
  ['Content-Length: 0'],
  ['Content-Length: 007', 'Connection: close'],
  ['Transfer-Encoding: Chunked', 'TE: gzip, trailers'],
  ['Connection: keep-alive, upgrade', 'Upgrade: websocket', 'TE: trailers'],
  ['Connection: Upgrade, HTTP2-Settings', 'Upgrade: h2c', 'HTTP2-Settings: AA'],
  ['Connection: X-A', 'X-A: 1', 'Upgrade: websocket'],
])('the visible headers of a request with %s are those that the backend gets', (...lines) => {
  const { request } = parseRequest(head('POST / HTTP/1.1', 'Host: a', ...lines), 100);
  const sent = formatRequest(request).trimEnd().split('\r\n').slice(2);
  const expected = sent.map((line) => line.split(': ')).map(([name, value]) => [name.toLowerCase(), value]);
  expect(visibleHeaders(request)).toEqual(expected);
});

test.each([
  [['200 OK', 'Content-Length: 5'], { 'content-length': '5' }],
  [['200 OK', 'X-A: 1'], { 'x-a': '1', 'transfer-encoding': 'chunked' }],
  [['204 No Content'], {}],
  [['101 Switching', 'Upgrade: websocket'], { connection: 'Upgrade', upgrade: 'websocket' }],
])('a response %j shows its framing', ([status, ...lines], expected) => {
  const { response } = parseResponse(head(`HTTP/1.1 ${status}`, ...lines), 'GET', 100);
  expect(Object.fromEntries(visibleHeaders(response))).toEqual(expected);
});
