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

const FIRST_DELAY_MS = 200;

/** Exponential backoff after `failures` consecutive failures, with jitter so that replicas do not retry together. */
export function backoffMs(failures: number, maxMs: number): number {
  const ceiling = Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), maxMs);
  return ceiling * (0.5 + Math.random() / 2);
}
