import type { Failure } from '../../table/failure.ts';
import type { RequestLimit } from '../../table/upstream.ts';
import { type Refusal, SlotCounts } from './slot-counts.ts';

/** A request in the queue. */
export interface Waiter {
  readonly ticket: number;
  readonly timer: NodeJS.Timeout;
  /** Without a refusal, it has been given a slot. */
  done(refusal?: Failure): void;
  /** Leaves the queue, if it is still there. `done` is then never called. */
  leave(): void;
}

/**
 * One thread's requests in flight to one upstream, and its part of the queue for `maxRequests`. They are counted without
 * a limit too, so that one which is added under load covers those that have already begun. The variants of a Service port
 * share one, since they lead to the same servers.
 */
export class RequestSlots {
  #inFlight = 0;
  #limiter: Limiter | undefined = undefined;
  /** The keys of the upstreams that have the limit. */
  #limited: Set<string> | undefined = undefined;

  constructor(private readonly thread: number) {}

  /** `memory` stays the same for as long as there is a limit. */
  configure(key: string, limit: RequestLimit | undefined, memory: SharedArrayBuffer | undefined): void {
    if (limit && memory) {
      this.#limited ??= new Set();
      this.#limited.add(key);
      this.#limiter ??= new Limiter(limit, new SlotCounts(memory), this.thread, this.#inFlight, () => this.#inFlight++);
      this.#limiter.setLimit(limit);
    } else if (this.#limited?.delete(key) && this.#limited.size === 0) {
      this.#limiter?.lift();
      this.#limiter = undefined;
    }
  }

  /** Takes a free slot, unless a waiting request has a claim to it. */
  take(): boolean {
    if (this.#limiter && !this.#limiter.take()) return false;
    this.#inFlight++;
    return true;
  }

  release(): void {
    this.#inFlight--;
    this.#limiter?.release();
  }

  /** After `take` has failed. If the queue is full, `done` is called at once. */
  wait(done: Waiter['done']): Waiter | undefined {
    return this.#full().enqueue(done);
  }

  /** After `take` has failed, for traffic that does not wait. */
  refuse(): Failure {
    return this.#full().refuse('cannot_wait');
  }

  #full(): Limiter {
    if (!this.#limiter) throw new Error('an upstream without a limit is never full');
    return this.#limiter;
  }
}

/**
 * A thread's queue is first in, first out. Between threads, one free slot is left for each thread whose oldest request
 * has waited longer. So no thread starves, and one that is busy or stuck holds up one slot and no more.
 */
class Limiter {
  /** In the order of arrival. */
  readonly #queue = new Set<Waiter>();
  #serveScheduled = false;
  #listening = false;

  constructor(
    private limit: RequestLimit,
    private readonly counts: SlotCounts,
    private readonly thread: number,
    inFlight: number,
    private readonly onGranted: () => void,
  ) {
    counts.add(thread, 'admitted', inFlight);
    counts.add(thread, 'inFlight', inFlight);
  }

  setLimit(limit: RequestLimit): void {
    this.limit = limit;
    this.#serveSoon();
  }

  take(): boolean {
    if (this.#queue.size > 0 || !this.#admit()) return false;
    if (this.#takeSlot(undefined)) return true;
    this.counts.add(this.thread, 'admitted', -1);
    return false;
  }

  release(): void {
    const { counts, thread } = this;
    counts.add(thread, 'inFlight', -1);
    counts.add(thread, 'admitted', -1);
    counts.wakeOthers(thread);
    this.#serveSoon();
  }

  enqueue(done: Waiter['done']): Waiter | undefined {
    if (!this.#admit()) {
      done(this.refuse('queue_full'));
      return undefined;
    }
    const leave = (): void => {
      if (!this.#queue.has(waiter)) return;
      this.#remove(waiter);
      this.counts.add(this.thread, 'admitted', -1);
    };
    const expire = (): void => {
      leave();
      done(this.refuse('queue_timeout'));
    };
    const timer = setTimeout(expire, this.limit.queueTimeout);
    const waiter: Waiter = { ticket: this.counts.nextTicket(), timer, done, leave };
    if (this.#queue.add(waiter).size === 1) this.counts.setOldest(this.thread, waiter.ticket);
    this.#serveSoon();
    return waiter;
  }

  refuse(refusal: Refusal): Failure {
    const { maxRequests, maxQueued, queueTimeout } = this.limit;
    const why = {
      queue_full: `and its maxQueued of ${maxQueued}`,
      queue_timeout: `and its queueTimeout of ${queueTimeout} ms expired`,
      cannot_wait: 'and this request cannot wait',
    }[refusal];
    this.counts.countRefusal(refusal);
    return { cause: 'connection_limit_reached', detail: `the backend is at its maxRequests of ${maxRequests}, ${why}` };
  }

  /** The limit is gone, so all that wait may go. */
  lift(): void {
    this.setLimit({ ...this.limit, maxRequests: Number.POSITIVE_INFINITY });
    // Ends `#serveAfter`, which would otherwise hold the memory for ever.
    this.counts.wakeAll();
  }

  /** The bound covers requests in flight too, or one whose slot is free but not yet taken would fill the queue. */
  #admit(): boolean {
    return this.counts.tryAdd(this.thread, 'admitted', this.limit.maxRequests + this.limit.maxQueued);
  }

  #takeSlot(ticket: number | undefined): boolean {
    const { counts, thread } = this;
    return counts.tryAdd(thread, 'inFlight', this.limit.maxRequests - counts.threadsAhead(thread, ticket));
  }

  #remove(waiter: Waiter): void {
    clearTimeout(waiter.timer);
    this.#queue.delete(waiter);
    const [oldest] = this.#queue;
    this.counts.setOldest(this.thread, oldest?.ticket);
    this.counts.wakeOthers(this.thread);
  }

  /** Not at once, because the request that frees a slot has yet to close its connection, or return it to the pool. */
  #serveSoon(): void {
    if (this.#queue.size === 0 || this.#serveScheduled) return;
    this.#serveScheduled = true;
    queueMicrotask(() => {
      this.#serveScheduled = false;
      this.#serve();
    });
  }

  #serve(): void {
    for (const waiter of this.#queue) {
      const { signal } = this.counts;
      if (!this.#takeSlot(waiter.ticket)) {
        if (!this.#listening) void this.#serveAfter(signal);
        return;
      }
      this.#remove(waiter);
      this.onGranted();
      waiter.done();
    }
  }

  async #serveAfter(signal: number): Promise<void> {
    this.#listening = true;
    await this.counts.changeSince(signal);
    this.#listening = false;
    this.#serve();
  }
}
