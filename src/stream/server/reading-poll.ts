import type { ProxyReading, Reading } from '../../table/reading.ts';
import type { Link } from '../format/link.ts';
import type { ControllerMessage } from '../format/messages.ts';
import { Poll, type Polled, TOO_OLD } from '../readings/poll.ts';

const OVER_BUDGET = "its Gateway's proxies have too much to report together";

interface Received {
  reading: Reading;
  bytes: number;
}

/** Asks one proxy for what the page shows. Whatever it says of another Gateway is dropped. */
export class ReadingPoll {
  readonly #poll: Poll<readonly string[], Received>;
  #waiting: { resolve(received: Received): void; reject(error: Error): void } | undefined;

  constructor(
    link: Link<ControllerMessage>,
    private readonly gateway: string,
    timeoutMs: number,
  ) {
    const ask = (upstreams: readonly string[]): Promise<Received> =>
      new Promise((resolve, reject) => {
        this.#waiting = { resolve, reject };
        link.send({ type: 'read', upstreams });
      });
    this.#poll = new Poll(ask, timeoutMs);
    void link.closed.then(() => this.#waiting?.reject(new Error('its stream has ended')));
  }

  read(upstreams: readonly string[]): Promise<Polled<Received>> {
    return this.#poll.read(upstreams);
  }

  answer({ process, gateways, endpoints, truncated }: Reading, bytes: number): void {
    if (!this.#waiting) throw new Error('it sent a reading out of turn');
    const own = gateways.filter(({ gateway }) => gateway === this.gateway);
    this.#waiting.resolve({ reading: { process, gateways: own, endpoints, truncated }, bytes });
    this.#waiting = undefined;
  }
}

/** One result for each of a Gateway's proxies. A proxy without a poll is too old to be asked. */
export async function readProxies(
  proxies: readonly { proxy: string; gateway: string; poll: ReadingPoll | undefined }[],
  upstreams: readonly string[],
  maxBytes: number,
): Promise<ProxyReading[]> {
  const results = await Promise.all(proxies.map(({ poll }) => poll?.read(upstreams)));
  let bytes = 0;
  return proxies.map(({ proxy, gateway }, index) => {
    const { answer, cause = TOO_OLD } = results[index] ?? {};
    if (!answer) return { proxy, gateway, cause };
    bytes += answer.bytes;
    return bytes > maxBytes ? { proxy, gateway, cause: OVER_BUDGET } : { proxy, gateway, reading: answer.reading };
  });
}
