/** Together these keep one function's results under 100 KiB. */
const MAX_RESULTS = 256;
const MAX_KEY_LENGTH = 96;

/**
 * Remembers a pure function's results for its latest arguments. It suits what depends only on the client, whose
 * requests come in bursts. A result must be small.
 */
export function memoize<T>(compute: (key: string) => T): (key: string) => T {
  let results = new Map<string, T>();
  return (key) => {
    if (key.length > MAX_KEY_LENGTH) return compute(key);
    const known = results.get(key);
    if (known !== undefined || results.has(key)) return known as T;
    // The key may be a slice of a request's headers, which it would keep alive. V8 copies a joined string to slice it.
    const copy = ` ${key}`.slice(1);
    const result = compute(copy);
    if (results.size >= MAX_RESULTS) results = new Map();
    results.set(copy, result);
    return result;
  };
}
