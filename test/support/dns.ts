// A name server on loopback, and a lookup that asks only that one.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createLookup } from '../../src/proxy/network/dns.ts';
import { tempFolder } from './serve.ts';

const [A, SERVER_FAILURE, NO_SUCH_NAME] = [1, 2, 3];

/** `zone` gives each name's IPv4 addresses, a promise of them, or `'failure'`. The test may edit it. */
export async function nameServer(zone = {}, { ttl = 0, hosts = '', resolvConf = '' } = {}) {
  const asked: string[] = [];
  const socket = createSocket('udp4', async (query, client) => {
    const labels = [];
    let at = 12;
    for (; query[at] > 0; at += query[at] + 1) labels.push(query.toString('latin1', at + 1, at + 1 + query[at]));
    const name = labels.join('.').toLowerCase();
    asked.push(name);
    const entry = await zone[name];
    const addresses = Array.isArray(entry) && query.readUInt16BE(at + 1) === A ? entry : [];
    const code = entry === 'failure' ? SERVER_FAILURE : entry ? 0 : NO_SUCH_NAME;
    const header = [query[0], query[1], 0x81, 0x80 | code, 0, 1, 0, addresses.length, 0, 0, 0, 0];
    const records = addresses.flatMap((ip) => [0xc0, 12, 0, A, 0, 1, 0, 0, 0, ttl, 0, 4, ...ip.split('.').map(Number)]);
    socket.send(Buffer.from([...header, ...query.subarray(12, at + 5), ...records]), client.port, client.address);
  });
  onTestFinished(() => void socket.close());
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  const { path } = tempFolder({ hosts, resolvConf });
  const servers = [`127.0.0.1:${socket.address().port}`];
  const lookup = createLookup({ hostsFile: join(path, 'hosts'), resolvConf: join(path, 'resolvConf'), servers });
  return { zone, asked, lookup };
}
