import type { Reading, ReadingResult } from '../../table/reading.ts';
import type { Link } from '../format/link.ts';
import type { ControllerMessage } from '../format/messages.ts';
import { Poll } from '../readings/poll.ts';

/** Asks one proxy for what the page shows. Whatever it says of another Gateway is dropped. */
export class ReadingPoll {
  readonly #poll: Poll<readonly string[], Reading>;
  #waiting: { resolve(reading: Reading): void; reject(error: Error): void } | undefined;

  constructor(
    link: Link<ControllerMessage>,
    private readonly gateway: string,
    timeoutMs: number,
  ) {
    const ask = (upstreams: readonly string[]): Promise<Reading> =>
      new Promise((resolve, reject) => {
        this.#waiting = { resolve, reject };
        link.send({ type: 'read', upstreams });
      });
    this.#poll = new Poll(ask, timeoutMs);
    void link.closed.then(() => this.#waiting?.reject(new Error('its stream has ended')));
  }

  async read(upstreams: readonly string[]): Promise<ReadingResult> {
    const { answer, cause } = await this.#poll.read(upstreams);
    return answer ? { reading: answer } : { cause };
  }

  answer({ process, gateways, endpoints, truncated }: Reading): void {
    if (!this.#waiting) throw new Error('it sent a reading out of turn');
    const own = gateways.filter(({ gateway }) => gateway === this.gateway);
    this.#waiting.resolve({ process, gateways: own, endpoints, truncated });
    this.#waiting = undefined;
  }
}
