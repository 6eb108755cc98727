import type { Watchdog } from '../../network/watchdog.ts';
import { ENHANCE_YOUR_CALM, Http2Error } from './frames.ts';

const BURST = 1000;
const REFILL_PER_MS = 0.1;

/**
 * A token bucket for frames that cost work but advance no request, such as PING, SETTINGS and RST_STREAM. Useful frames
 * and time refill it, so only a flood empties it.
 */
export class FrameRateLimit {
  #tokens = BURST;
  #refilledAt: number;

  constructor(private readonly clock: Watchdog) {
    this.#refilledAt = clock.now;
  }

  refill(): void {
    if (this.#tokens < BURST) this.#tokens++;
  }

  consume(): void {
    const { now } = this.clock;
    this.#tokens = Math.min(BURST, this.#tokens + (now - this.#refilledAt) * REFILL_PER_MS) - 1;
    this.#refilledAt = now;
    if (this.#tokens < 0) throw new Http2Error(ENHANCE_YOUR_CALM, 'too many frames that carry no request');
  }
}
