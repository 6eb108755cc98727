import { once } from 'node:events';
import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { httpBackend } from '../support/backends.ts';
import { connectHttp2, H2C, http2Backend } from '../support/http2.ts';
import { MIB, routed, startScene } from './support/scene.ts';

const TOTAL = 5 * 1024 * MIB;
/** The reader stops for half a second this often. In that time an unchecked writer would get far ahead. */
const STRETCH = 256 * MIB;
const BLOCK = Buffer.alloc(MIB / 4);

describe.each(['HTTP/1.1', 'HTTP/2'])('over %s', (protocol) => {
  test.each(['upload', 'download'])('a 5 GiB %s to a slow reader leaves memory flat', async (direction) => {
    const uploads = direction === 'upload';
    const seen = { written: 0, read: 0, lead: 0, resident: [] };

    async function write(stream) {
      for (; seen.written < TOTAL; seen.written += BLOCK.length) if (!stream.write(BLOCK)) await once(stream, 'drain');
      stream.end();
    }

    async function read(stream) {
      stream.on('data', async ({ length }) => {
        seen.read += length;
        if (seen.read % STRETCH >= length) return;
        stream.pause();
        await sleep(500);
        seen.lead = Math.max(seen.lead, seen.written - seen.read);
        seen.resident.push(Math.round(scene.resident()));
        stream.resume();
      });
      await once(stream, 'end');
    }

    const handler = (incoming, response) => (uploads ? read(incoming).then(() => response.end()) : write(response));
    const speaksHttp2 = protocol === 'HTTP/2';
    const backend = await (speaksHttp2 ? http2Backend : httpBackend)(handler);
    backend.server.requestTimeout = 0;
    const scene = await startScene(routed('big', backend, { port: speaksHttp2 ? H2C : {} }));
    const load = await scene.load();
    const before = Math.round(scene.resident());

    const outgoing = speaksHttp2
      ? connectHttp2(scene.port).request({ ':method': 'POST', ':path': '/big' })
      : request({ host: '127.0.0.1', port: scene.port, method: 'POST', path: '/big', agent: false });
    const [[head]] = await Promise.all([once(outgoing, 'response'), uploads ? write(outgoing) : outgoing.end()]);
    if (!uploads) await read(speaksHttp2 ? outgoing : head);

    const peaks = [seen.resident.slice(0, 10), seen.resident.slice(10)].map((half) => Math.max(...half));
    console.log(`Resident: ${before} MiB before, at most ${peaks.join(' and ')} MiB in the two halves`);
    console.log(`The writer was at most ${Math.ceil(seen.lead / MIB)} MiB ahead`);
    expect((await load.stop(`Beside an ${protocol} ${direction}`)).failures).toEqual({});
    expect([head.statusCode ?? head[':status'], seen.read]).toEqual([200, TOTAL]);
    // The kernel's buffers for two connections, and buffers that wait for the garbage collector.
    expect(seen.lead).toBeLessThan(96 * MIB);
    expect(Math.max(...peaks) - before).toBeLessThan(128);
    expect(peaks[1] - peaks[0]).toBeLessThan(48);
  });
});
