const MAX_VALUES = 2000;
const MAX_TEXT_LENGTH = 2000;

/**
 * Gives one object for all values that are equal. Most Ingresses have the same default filters, and a copy for each
 * would be most of the table's memory, here and on every proxy thread. It never changes a result.
 */
export class Interner {
  readonly #values = new Map<string, unknown>();

  intern<T>(value: T): T {
    const text = JSON.stringify(value);
    if (value === undefined || text.length > MAX_TEXT_LENGTH) return value;
    if (this.#values.size >= MAX_VALUES) this.#values.clear();
    if (!this.#values.has(text)) this.#values.set(text, value);
    return this.#values.get(text) as T;
  }
}
