import { BEAT, LAST, RUNNING, RUNNING_FILTER_BYTES } from '../filters/plugins/running-filter.ts';

const POLL_INTERVAL = 250;
/** Polls are counted, and not time, so that a process that was paused as a whole blames nobody. */
const POLLS_IN_A_HOOK = 12;
/** Where no filterId is set, the proxy itself may be at work, on a large table or on a starved machine. */
const POLLS_ELSEWHERE = 40;

/** `certain` is false if the Filter is only the last that ran. */
export type OnBlocked = (filterId: number, certain: boolean) => void;

/** Watches the runningFilter of one thread from outside, and tells once if a plugin has kept it from its event loop. */
export class BlockedThreadDetector {
  readonly memory = new SharedArrayBuffer(RUNNING_FILTER_BYTES);
  readonly #cells = new Int32Array(this.memory);
  readonly #timer = setInterval(() => this.#poll(), POLL_INTERVAL).unref();
  #beat = 0;
  #running = 0;
  #stalled = 0;
  #inHook = 0;

  constructor(private readonly onBlocked: OnBlocked) {}

  stop(): void {
    clearInterval(this.#timer);
  }

  #poll(): void {
    const beat = Atomics.load(this.#cells, BEAT);
    const running = Atomics.load(this.#cells, RUNNING);
    const suspect = running || Atomics.load(this.#cells, LAST);
    const stalled = beat === this.#beat && suspect !== 0;
    this.#stalled = stalled ? this.#stalled + 1 : 0;
    this.#inHook = stalled && running !== 0 && running === this.#running ? this.#inHook + 1 : 0;
    this.#beat = beat;
    this.#running = running;
    if (this.#inHook < POLLS_IN_A_HOOK && this.#stalled < POLLS_ELSEWHERE) return;
    this.stop();
    this.onBlocked(suspect, running !== 0);
  }
}
