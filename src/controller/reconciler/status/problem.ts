/** Something wrong with an object. `reason` is a condition's; `message` names the field, the cause and the mend. */
export interface Problem {
  reason: string;
  message: string;
}

export type Result<T> = { value: T; problem?: undefined } | { value?: undefined; problem: Problem };

export function failure(reason: string, message: string): { problem: Problem } {
  return { problem: { reason, message } };
}

/** Puts the path of the field at fault before a problem's message. */
export function at(path: string, { reason, message }: Problem): Problem {
  return { reason, message: `${path}: ${message}` };
}

/** Resolves each item of the list at `path`, and parts the values from the problems. */
export function resolveEach<I, T>(
  path: string,
  items: readonly I[],
  resolve: (item: I) => Result<T>,
): { values: T[]; problems: Problem[] } {
  const values: T[] = [];
  const problems: Problem[] = [];
  for (const [index, item] of items.entries()) {
    const result = resolve(item);
    if (result.problem) problems.push(at(`${path}[${index}]`, result.problem));
    else values.push(result.value);
  }
  return { values, problems };
}
