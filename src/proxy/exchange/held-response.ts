import type { Headers } from '../../base/http/headers.ts';
import type { Response } from '../../base/http/message.ts';
import type { AddBodyStage, BodyStage, FilterResult, LiveFilter, ResponseHook } from '../filters/filter.ts';
import type { BodySink } from '../http/message/peers.ts';
import { CHUNK_BYTES, compact } from '../memory/costs.ts';
import type { Exchange } from './exchange.ts';

/** Holds a response and buffers its body until asynchronous response filters finish, then streams it. */
export class HeldResponse {
  /** From the backend's side to the client's. */
  readonly #stages: BodyStage[] = [];
  readonly #buffered: Buffer[] = [];
  #ending: { trailers: Headers | undefined } | undefined;
  #sink: BodySink | undefined;
  #closed = false;
  /** Set if the headers went out at once, and no filter changes the body. It then takes no further part. */
  passesThrough = false;
  readonly #addStage: AddBodyStage = (create) => {
    const position = this.#stages.length;
    this.#stages.push(create(() => this.#resumeBefore(position)));
  };

  constructor(
    private readonly exchange: Exchange,
    private readonly filters: readonly LiveFilter[],
    private readonly hooks: readonly ResponseHook[],
    private readonly response: Response,
    private readonly loggedStatus: number,
  ) {}

  filter(from: number): void {
    for (let i = from; i < this.filters.length && !this.#closed; i++) {
      const result = this.#run(this.filters[i]);
      if (result === undefined) continue;
      if (result instanceof Promise) this.#awaitFilter(result, i + 1);
      else if (!this.#closed) this.exchange.reply(result);
      return;
    }
    if (this.#closed) return;
    this.exchange.sendHead(this.response, this.loggedStatus);
    if (from === 0 && this.#stages.length === 0) this.passesThrough = true;
    else this.#streamBody();
  }

  write(chunk: Buffer): boolean {
    if (this.#sink) return this.#sink.write(chunk);
    this.#buffered.push(compact(chunk));
    this.exchange.addMemory(chunk.length + CHUNK_BYTES);
    return false;
  }

  end(trailers: Headers | undefined): void {
    if (this.#sink) this.#sink.end(trailers);
    else this.#ending = { trailers };
  }

  onDrain(): void {
    if (this.#sink) this.#resumeBefore(this.#stages.length);
  }

  close(): void {
    this.#closed = true;
    for (const stage of this.#stages) stage.close();
  }

  #run(filter: LiveFilter | undefined): FilterResult | Promise<FilterResult> {
    filter?.onResponse?.(this.exchange, this.response);
    for (const hook of this.hooks) if (hook.filter === filter) return hook.onResponse(this.response, this.#addStage);
    return undefined;
  }

  #awaitFilter(pending: Promise<FilterResult>, next: number): void {
    pending
      .then((result) => {
        if (this.#closed) return;
        if (result) this.exchange.reply(result);
        else this.filter(next);
        if (!this.#closed && this.#sink) this.exchange.downstream.flush();
      })
      .catch((error: unknown) => this.exchange.failWithException(error));
  }

  #resumeBefore(position: number): void {
    if (position > 0) this.#stages[position - 1]?.resume();
    else this.exchange.resumeResponse();
  }

  #streamBody(): void {
    const { exchange } = this;
    let sink: BodySink = {
      write: (chunk) => exchange.sendChunk(chunk),
      flush: () => exchange.downstream.flush(),
      end: (trailers) => exchange.sendEnd(trailers),
    };
    for (const stage of this.#stages.toReversed()) {
      stage.start(sink);
      sink = stage;
    }
    this.#sink = sink;
    const buffered = this.#buffered.splice(0);
    for (const chunk of buffered) exchange.addMemory(-chunk.length - CHUNK_BYTES);
    let writable = true;
    for (const chunk of buffered) if (!this.#closed) writable = sink.write(chunk);
    if (this.#closed) return;
    if (this.#ending) sink.end(this.#ending.trailers);
    else if (buffered.length > 0 && writable) exchange.resumeResponse();
  }
}
