/** A sleep that can be cut short. A ring that finds nobody asleep ends the next sleep, so none is lost. */
export class Alarm {
  #rung = false;
  #wake: (() => void) | undefined;

  /** Resolves to whether it was cut short. */
  async sleep(ms: number): Promise<boolean> {
    if (!this.#rung) {
      const timer = setTimeout(() => this.#wake?.(), ms);
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      clearTimeout(timer);
    }
    const rung = this.#rung;
    this.#rung = false;
    return rung;
  }

  ring(): void {
    this.#rung = true;
    this.#wake?.();
  }
}
