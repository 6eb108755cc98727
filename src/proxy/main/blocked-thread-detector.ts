import { HEARTBEAT, LAST_RUN, RUNNING, RUNNING_FILTER_BYTES } from '../filters/plugins/running-filter.ts';

const POLL_INTERVAL = 250;
/** The limits count polls and not time, so that pausing the whole process blames no plugin. */
const MAX_POLLS_IN_HOOK = 12;
/** Longer, because outside a hook the proxy itself may be busy, with a large table or on an overloaded machine. */
const MAX_POLLS_OUTSIDE_HOOK = 40;

/** `certain` is false if the Filter is only the last that ran. */
export type OnBlocked = (filterId: number, certain: boolean) => void;

/** Polls one thread's `RunningFilter` from the main thread, and reports once if a plugin blocks its event loop. */
export class BlockedThreadDetector {
  readonly memory = new SharedArrayBuffer(RUNNING_FILTER_BYTES);
  readonly #state = new Int32Array(this.memory);
  readonly #timer = setInterval(() => this.#poll(), POLL_INTERVAL).unref();
  #heartbeat = 0;
  #running = 0;
  #stalled = 0;
  #inHook = 0;

  constructor(private readonly onBlocked: OnBlocked) {}

  stop(): void {
    clearInterval(this.#timer);
  }

  #poll(): void {
    const heartbeat = Atomics.load(this.#state, HEARTBEAT);
    const running = Atomics.load(this.#state, RUNNING);
    const suspect = running || Atomics.load(this.#state, LAST_RUN);
    const stalled = heartbeat === this.#heartbeat && suspect !== 0;
    this.#stalled = stalled ? this.#stalled + 1 : 0;
    this.#inHook = stalled && running !== 0 && running === this.#running ? this.#inHook + 1 : 0;
    this.#heartbeat = heartbeat;
    this.#running = running;
    if (this.#inHook < MAX_POLLS_IN_HOOK && this.#stalled < MAX_POLLS_OUTSIDE_HOOK) return;
    this.stop();
    this.onBlocked(suspect, running !== 0);
  }
}
