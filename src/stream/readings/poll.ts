/** An answer that came too late for its own reader is still given to the next, for this long. */
const FRESH_MS = 3_000;

export const TOO_OLD = 'it runs a version that is too old to report';
export const TOO_SLOW = 'it did not answer in time';

export type Polled<Answer> = { answer: Answer; cause?: undefined } | { answer?: undefined; cause: string };

/** Asks one proxy or replica, with at most one question open. Once that is overdue, no reader waits for it. */
export class Poll<Question, Answer> {
  #last: Polled<Answer> | undefined;
  #open: Promise<void> | undefined;
  readonly #forget = setTimeout(() => {
    this.#last = undefined;
  }, FRESH_MS).unref();

  constructor(
    private readonly ask: (question: Question) => Promise<Answer>,
    private readonly timeoutMs: number,
  ) {}

  async read(question: Question): Promise<Polled<Answer>> {
    this.#open ??= new Promise((resolve) => {
      const timer = setTimeout(resolve, this.timeoutMs);
      void this.#askOnce(question).then(() => resolve(clearTimeout(timer)));
    });
    await this.#open;
    return this.#last ?? { cause: TOO_SLOW };
  }

  async #askOnce(question: Question): Promise<void> {
    this.#last = await this.ask(question).then(
      (answer) => ({ answer }),
      (error: Error) => ({ cause: error.message }),
    );
    this.#open = undefined;
    this.#forget.refresh();
  }
}
