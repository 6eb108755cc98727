import type { Logger } from '../../base/telemetry/logger.ts';

const FIRST_PAUSE = 60_000;
const LONGEST_PAUSE = 3_600_000;
/** Blocks that follow each other this closely are one offence, seen on several threads. */
const SAME_OFFENCE = 2_000;

export interface Offender {
  plugin: string;
  version: string;
}

interface History {
  offences: number;
  at: number;
  timer: NodeJS.Timeout | undefined;
}

/** Takes a Filter out of service when it blocks a thread again, so that it cannot keep other routes down. */
export class Suspensions {
  readonly #histories = new Map<string, History>();

  /** `suspended` holds the reason for each Filter that is out of service. */
  constructor(
    private readonly suspended: { set(key: string, reason: string): void; delete(key: string): void },
    private readonly log: Logger,
  ) {}

  onBlocked(key: string, { plugin, version }: Offender): void {
    const now = performance.now();
    const earlier = this.#histories.get(key);
    if (earlier && now - earlier.at < SAME_OFFENCE) return;
    clearTimeout(earlier?.timer);
    const offences = earlier && now - earlier.at < 2 * LONGEST_PAUSE ? earlier.offences + 1 : 1;
    const history: History = { offences, at: now, timer: undefined };
    this.#histories.set(key, history);
    if (offences === 1) return;

    const pause = Math.min(FIRST_PAUSE * 2 ** (offences - 2), LONGEST_PAUSE);
    const seconds = pause / 1000;
    const cause = `${plugin}@${version} blocked a proxy thread ${offences} times`;
    this.log.error({ filter: key, plugin, version, seconds }, 'suspending a filter that keeps blocking its thread');
    this.suspended.set(key, `spec.plugin: ${cause}, so it is suspended for ${seconds} s; change its version or config`);
    history.timer = setTimeout(() => this.suspended.delete(key), pause).unref();
  }

  /** The Filter was edited or deleted. */
  pardon(key: string): void {
    clearTimeout(this.#histories.get(key)?.timer);
    this.#histories.delete(key);
    this.suspended.delete(key);
  }
}
