import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { json } from 'node:stream/consumers';
import type { ProxyReading, WantedUpstreams } from '../../table/reading.ts';
import { parseProxyReadings, printable } from '../readings/parse.ts';
import { Poll, TOO_OLD, TOO_SLOW } from '../readings/poll.ts';
import { type PeerCredentials, READINGS_PATH, tlsOptions } from './protocol.ts';

/** How long the page waits. A replica gives up on its own dedicated proxies sooner. */
const WAIT_MS = 1_200;
/** How long a question stays open. Meanwhile the page goes on without that replica. */
const TIMEOUT_MS = 10_000;
const IDLE_MS = 5_000;

/** Another replica. It has no port if its Pod has none for peers. */
export interface Peer {
  name: string;
  host: string;
  port: number | undefined;
}

/** Asks the other replicas. Its connections close soon after the page does. */
export class PeerClient {
  #agent: Agent | undefined;
  #polls = new Map<string, Poll<WantedUpstreams, ProxyReading[]>>();

  /** `serverName` is the name in the certificate. */
  constructor(private readonly serverName: string) {}

  use(credentials: PeerCredentials): void {
    this.#agent?.destroy();
    const verify = { servername: this.serverName, rejectUnauthorized: true };
    this.#agent = new Agent({ ...tlsOptions(credentials), ...verify, keepAlive: true, timeout: IDLE_MS });
  }

  async read(peers: readonly Peer[], upstreams: WantedUpstreams): Promise<ProxyReading[]> {
    const known = this.#polls;
    this.#polls = new Map();
    const results = peers.map(async (peer): Promise<ProxyReading[]> => {
      const id = `${peer.name} ${peer.host} ${peer.port}`;
      const poll = known.get(id) ?? new Poll((wanted: WantedUpstreams) => this.#ask(peer, wanted), WAIT_MS);
      this.#polls.set(id, poll);
      const { answer, cause } = await poll.read(upstreams);
      if (!answer) return [{ proxy: peer.name, cause }];
      return answer.map((it) => (it.gateway === undefined ? { ...it, proxy: peer.name } : it));
    });
    return (await Promise.all(results)).flat();
  }

  async #ask({ host, port }: Peer, upstreams: WantedUpstreams): Promise<ProxyReading[]> {
    const agent = this.#agent;
    if (port === undefined) throw new Error(TOO_OLD);
    if (!agent) throw new Error('this replica has no certificate for its peers yet; see its log');
    const options = { agent, host, port, method: 'POST', path: READINGS_PATH, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(options, resolve)
        .on('error', (error) => reject(new Error(causeOf(error))))
        .end(JSON.stringify({ upstreams: [...upstreams] }));
    });
    if (response.statusCode === 200) return parseProxyReadings(Object(await json(response)).readings);
    response.resume();
    throw new Error(`it answered ${response.statusCode}; see its log`);
  }
}

function causeOf({ code = '', message }: NodeJS.ErrnoException): string {
  if (code === 'ABORT_ERR') return TOO_SLOW;
  if (/CERT|SIGNATURE/.test(code)) return "it does not have the replicas' certificate";
  return `it is unreachable (${code || printable(message)})`;
}
