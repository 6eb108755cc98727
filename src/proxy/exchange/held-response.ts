import type { Headers } from '../../base/http/headers.ts';
import type { Response } from '../../base/http/message.ts';
import type { LiveFilter, Verdict } from '../filters/filter.ts';
import { BodyPump } from '../filters/plugins/body-pump.ts';
import type { Call } from '../filters/plugins/call.ts';
import type { BodySink } from '../http/message/peers.ts';
import type { Exchange } from './exchange.ts';

/** A response that waits, with what has come of its body, until its filters are done, and then streams on. */
export class HeldResponse {
  readonly #filters: readonly LiveFilter[];
  /** From the backend's side to the client's. */
  readonly #pumps: BodyPump[] = [];
  readonly #held: Buffer[] = [];
  #ending: { trailers: Headers | undefined } | undefined;
  #sink: BodySink | undefined;
  #closed = false;

  constructor(
    private readonly exchange: Exchange,
    private readonly calls: readonly Call[],
    private readonly response: Response,
    private readonly counted: number,
  ) {
    const { rule, backend, listenerFilters } = exchange;
    const ofBackend = backend?.state === 'resolved' ? backend.filters : [];
    this.#filters = [...(rule?.filters ?? []), ...ofBackend, ...listenerFilters];
  }

  filter(from: number): void {
    for (let i = from; i < this.#filters.length && !this.#closed; i++) {
      const verdict = this.#run(this.#filters[i]);
      if (verdict === undefined) continue;
      if (verdict instanceof Promise) this.#await(verdict, i + 1);
      else if (!this.#closed) this.exchange.reply(verdict);
      return;
    }
    if (!this.#closed) this.#release();
  }

  write(chunk: Buffer): boolean {
    if (this.#sink) return this.#sink.write(chunk);
    this.#held.push(chunk);
    return false;
  }

  end(trailers: Headers | undefined): void {
    if (this.#sink) this.#sink.end(trailers);
    else this.#ending = { trailers };
  }

  onDrain(): void {
    if (this.#sink) this.#resumeBefore(this.#pumps.length);
  }

  close(): void {
    this.#closed = true;
    for (const pump of this.#pumps) pump.close();
  }

  #run(filter: LiveFilter | undefined): Verdict | Promise<Verdict> {
    filter?.onResponse?.(this.exchange, this.response);
    const call = this.calls.find(({ place }) => place === filter);
    return call?.onResponse(this.response, (transform) => {
      const position = this.#pumps.length;
      this.#pumps.push(new BodyPump(call, transform, () => this.#resumeBefore(position)));
    });
  }

  #await(pending: Promise<Verdict>, next: number): void {
    pending
      .then((verdict) => {
        if (this.#closed) return;
        if (verdict) this.exchange.reply(verdict);
        else this.filter(next);
        if (!this.#closed && this.#sink) this.exchange.downstream.flush();
      })
      .catch((error: unknown) => this.exchange.crash(error));
  }

  #resumeBefore(position: number): void {
    if (position > 0) this.#pumps[position - 1]?.resume();
    else this.exchange.resumeResponse();
  }

  #release(): void {
    const { exchange } = this;
    exchange.sendHead(this.response, this.counted);
    let sink: BodySink = {
      write: (chunk) => exchange.sendChunk(chunk),
      flush: () => exchange.downstream.flush(),
      end: (trailers) => exchange.sendEnd(trailers),
    };
    for (const pump of this.#pumps.toReversed()) {
      pump.start(sink);
      sink = pump;
    }
    this.#sink = sink;
    const held = this.#held.splice(0);
    let room = true;
    for (const chunk of held) if (!this.#closed) room = sink.write(chunk);
    if (this.#closed) return;
    if (this.#ending) sink.end(this.#ending.trailers);
    else if (held.length > 0 && room) exchange.resumeResponse();
  }
}
