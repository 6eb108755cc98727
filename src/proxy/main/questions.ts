/** What the main thread can ask of each proxy thread, with the answer's type. `thread.ts` says how to answer. */
export interface Answers {
  /** The endpoints that the thread has ejected. */
  ejections: [upstream: string, address: string][];
}

export type Question = keyof Answers;

export type Answerers = { [Q in Question]: () => Answers[Q] };
