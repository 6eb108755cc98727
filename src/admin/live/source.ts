import type { ProxyReading, WantedUpstreams } from '../../table/reading.ts';
import type { LiveSource, LiveView } from '../page/live-view.ts';
import { type Recoveries, SummedView } from './view.ts';

/** How long a view is given to other readers. */
const SHARE_MS = 500;
/** An upstream is asked for this long after a page last wanted it, so that one view suits every open page. */
const WANTED_MS = 5_000;

/** Reads the proxies when a page asks, and at most about twice a second however many do. */
export class SharedLiveSource implements LiveSource {
  /** By Gateway and upstream, when a page last wanted it. */
  readonly #wanted = new Map<string, Map<string, number>>();
  #shared: Promise<LiveView> | undefined;
  #recoveries: Recoveries = new Map();

  constructor(private readonly readProxies: (upstreams: WantedUpstreams) => Promise<ProxyReading[]>) {}

  read(upstreams: WantedUpstreams): Promise<LiveView> {
    const wantsMore = this.#want(upstreams);
    if (this.#shared && !wantsMore) return this.#shared;
    const view = this.readProxies(this.#stillWanted()).then((readings) => this.#sum(readings));
    const expire = (): void => {
      if (this.#shared === view) this.#shared = undefined;
    };
    view.then(() => setTimeout(expire, SHARE_MS).unref(), expire);
    this.#shared = view;
    return view;
  }

  #sum(readings: readonly ProxyReading[]): LiveView {
    const view = new SummedView(readings, this.#recoveries);
    this.#recoveries = view.recoveries;
    return view;
  }

  /** Returns whether any is new. */
  #want(upstreams: WantedUpstreams): boolean {
    const now = performance.now();
    let added = false;
    for (const [gateway, keys] of upstreams) {
      const times = this.#wanted.get(gateway) ?? new Map<string, number>();
      this.#wanted.set(gateway, times);
      added ||= keys.some((key) => !times.has(key));
      for (const key of keys) times.set(key, now);
    }
    return added;
  }

  #stillWanted(): WantedUpstreams {
    const oldest = performance.now() - WANTED_MS;
    for (const [gateway, times] of this.#wanted) {
      for (const [key, time] of times) if (time < oldest) times.delete(key);
      if (times.size === 0) this.#wanted.delete(gateway);
    }
    return new Map([...this.#wanted].map(([gateway, times]) => [gateway, [...times.keys()]]));
  }
}
