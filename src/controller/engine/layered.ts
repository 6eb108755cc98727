import { Source } from './collection.ts';

/** A source with a second writer, whose fallback values apply only to keys that the first has not set. */
class Layered<T> extends Source<T> {
  /** Only keys that have a fallback, so that other keys use no extra memory. */
  readonly #layers = new Map<string, { fallback: T; hidden: boolean }>();

  override set(key: string, value: T): void {
    const layer = this.#layers.get(key);
    if (layer) layer.hidden = true;
    this.write(key, value);
  }

  override delete(key: string): void {
    const layer = this.#layers.get(key);
    if (layer) layer.hidden = false;
    this.write(key, layer?.fallback);
  }

  setFallback(key: string, fallback: T | undefined): void {
    const hidden = this.#layers.get(key)?.hidden ?? this.peek(key) !== undefined;
    if (fallback === undefined) this.#layers.delete(key);
    else this.#layers.set(key, { fallback, hidden });
    if (!hidden) this.write(key, fallback);
  }
}

export type LayeredSources<M> = { readonly [K in keyof M]: Layered<M[K]> };

export function createLayeredSources<M>(names: readonly (keyof M)[]): LayeredSources<M> {
  return Object.fromEntries(names.map((name) => [name, new Layered()])) as LayeredSources<M>;
}
