import type { Logger } from '../../base/telemetry/logger.ts';

const FIRST_SUSPENSION_MS = 60_000;
const MAX_SUSPENSION_MS = 3_600_000;
/** Blocks this close together count once: they are one incident, seen on several threads. */
const DEBOUNCE_MS = 2_000;

export interface PluginVersion {
  plugin: string;
  version: string;
}

interface History {
  blocks: number;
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

  onBlocked(key: string, { plugin, version }: PluginVersion): void {
    const now = performance.now();
    const earlier = this.#histories.get(key);
    if (earlier && now - earlier.at < DEBOUNCE_MS) return;
    clearTimeout(earlier?.timer);
    const blocks = earlier && now - earlier.at < 2 * MAX_SUSPENSION_MS ? earlier.blocks + 1 : 1;
    const history: History = { blocks, at: now, timer: undefined };
    this.#histories.set(key, history);
    if (blocks === 1) return;

    const durationMs = Math.min(FIRST_SUSPENSION_MS * 2 ** (blocks - 2), MAX_SUSPENSION_MS);
    const seconds = durationMs / 1000;
    const cause = `${plugin}@${version} blocked a proxy thread ${blocks} times`;
    this.log.error({ filter: key, plugin, version, seconds }, 'suspending a filter that keeps blocking its thread');
    this.suspended.set(key, `${cause}, so it is suspended for ${seconds} s; change its version or config`);
    history.timer = setTimeout(() => this.suspended.delete(key), durationMs).unref();
  }

  /** The Filter was edited or deleted. */
  reset(key: string): void {
    clearTimeout(this.#histories.get(key)?.timer);
    this.#histories.delete(key);
    this.suspended.delete(key);
  }
}
