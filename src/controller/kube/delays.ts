export { backoffMs } from '../../base/backoff.ts';

/** A sleep that can be cut short. An interrupt that arrives between sleeps ends the next one, so none is lost. */
export class InterruptibleSleep {
  #interrupted = false;
  #wake: (() => void) | undefined;

  /** Resolves to whether it was cut short. */
  async sleep(ms: number): Promise<boolean> {
    if (!this.#interrupted) {
      const timer = setTimeout(() => this.#wake?.(), ms);
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      clearTimeout(timer);
    }
    const interrupted = this.#interrupted;
    this.#interrupted = false;
    return interrupted;
  }

  interrupt(): void {
    this.#interrupted = true;
    this.#wake?.();
  }
}
