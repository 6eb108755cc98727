import type { Watchdog } from '../../network/watchdog.ts';
import { ENHANCE_YOUR_CALM, Http2Error } from './frames.ts';

const BURST = 1000;
const REFILL_PER_MS = 0.1;

/**
 * How many frames a peer may send that cost us work and bring no request nearer its end: pings, settings, resets and
 * the like. Useful frames and time earn it back, so only a flood runs out.
 */
export class FrameRateLimit {
  #left = BURST;
  #refilledAt: number;

  constructor(private readonly clock: Watchdog) {
    this.#refilledAt = clock.now;
  }

  earn(): void {
    if (this.#left < BURST) this.#left++;
  }

  spend(): void {
    const { now } = this.clock;
    this.#left = Math.min(BURST, this.#left + (now - this.#refilledAt) * REFILL_PER_MS) - 1;
    this.#refilledAt = now;
    if (this.#left < 0) throw new Http2Error(ENHANCE_YOUR_CALM, 'too many frames that carry no request');
  }
}
