import type { ProxyStats, StatsQuery } from '../../table/proxy-stats.ts';
import type { Link } from '../format/link.ts';
import type { ControllerMessage } from '../format/messages.ts';

/** Asks one proxy for what the page shows. It has at most one query open, so an idle page costs nothing. */
export class StatsPoll {
  #last: ProxyStats = { traffic: [], endpoints: [] };
  #open: Promise<void> | undefined;
  #onAnswer: (() => void) | undefined;

  constructor(
    private readonly link: Link<ControllerMessage>,
    private readonly gateway: string,
    private readonly timeoutMs: number,
  ) {}

  /** If the proxy is slow, its last answer. It can speak only of its own Gateway, and of the upstreams in the query. */
  async read(query: StatsQuery): Promise<ProxyStats> {
    this.#open ??= new Promise((resolve) => {
      const timer = setTimeout(resolve, this.timeoutMs);
      this.#onAnswer = () => resolve(clearTimeout(timer));
      this.link.send({ type: 'query', ...query });
    });
    await this.#open;
    const upstreams = new Set(query.upstreams);
    return {
      traffic: this.#last.traffic.map((row) => ({ ...row, gateway: this.gateway })),
      endpoints: this.#last.endpoints.filter(([key]) => upstreams.has(key)),
    };
  }

  answer(stats: ProxyStats): void {
    if (!this.#open) throw new Error('it sent stats out of turn');
    this.#last = stats;
    this.#open = undefined;
    this.#onAnswer?.();
  }
}
