export interface ManifestProblem {
  /** `unreadable`: the text could not be parsed. `invalid`: an API server would reject the object. */
  type: 'unreadable' | 'invalid' | 'duplicate';
  file: string;
  line?: number;
  /** Such as `HTTPRoute shop/cart`. */
  object?: string;
  /** Such as `spec.rules[0].backendRefs`. */
  field?: string;
  message: string;
}

/** Text that cannot be turned into data. `line` counts from 1, within the text that was given. */
export class UnreadableError extends Error {
  constructor(
    message: string,
    readonly line?: number,
  ) {
    super(message);
  }
}

/** One line, which starts with `file:line` as editors and CI systems expect. */
export function formatProblem({ file, line, object, field, message }: ManifestProblem): string {
  return [line === undefined ? file : `${file}:${line}`, object, field, message].filter(Boolean).join(': ');
}
