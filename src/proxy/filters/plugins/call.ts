import type { Response } from '../../../base/http/message.ts';
import type * as Api from '../../../plugins/api/index.ts';
import type { Exchange } from '../../exchange/exchange.ts';
import { errorReply, type Reply } from '../../http/message/reply.ts';
import type { LiveFilter, Verdict } from '../filter.ts';
import { toReply } from '../headers-view.ts';
import type { Instance } from './instances.ts';
import { RequestView, ResponseView } from './views.ts';

const DEFAULT_TIMEOUT = 5_000;

type Outcome = Verdict | Promise<Verdict>;

/** One request's passage through one plugin filter. Whatever the plugin does, a hook gives a verdict in time. */
export class Call {
  /** The hook that is under way. */
  phase: 'request' | 'response' | undefined = undefined;
  readonly #request: RequestView;
  #responded = false;
  #reads = 0;
  #timer: NodeJS.Timeout | undefined;
  #abort: AbortController | undefined;
  #cleanUps: (() => void)[] | undefined;
  #closed = false;

  /** `place` is the filter of the rule, backend or listener that made this call. */
  constructor(
    readonly place: LiveFilter,
    readonly instance: Instance,
    readonly exchange: Exchange,
  ) {
    instance.hold();
    this.#request = new RequestView(this);
  }

  get closed(): boolean {
    return this.#closed;
  }

  get signal(): AbortSignal {
    this.#abort ??= new AbortController();
    if (this.#closed) this.#abort.abort();
    return this.#abort.signal;
  }

  onRequest(): Outcome {
    const { filter, ready } = this.instance;
    if (filter) return this.#hook('request', () => filter.onRequest?.(this.#request));
    // A module may take longer to load than a hook to run.
    return this.#wait(ready, 2 * DEFAULT_TIMEOUT).then((late) => {
      if (late || this.#closed) return late;
      return this.instance.filter ? this.onRequest() : this.#failure('could not be set up');
    });
  }

  /** Runs once at most, so that the 500 for a failure here does not come back to fail again. */
  onResponse(response: Response, addTransform: (transform: Api.BodyTransform) => void): Outcome {
    const { filter } = this.instance;
    if (!filter?.onResponse || this.#responded) return undefined;
    this.#responded = true;
    const view = new ResponseView(this, response, addTransform);
    return this.#hook('response', () => filter.onResponse?.(view, this.#request));
  }

  /** Time spent waiting for the client is not held against the plugin. */
  async readBody(maxBytes: number): Promise<Buffer> {
    this.#reads++;
    const body = await this.exchange.readBody(maxBytes);
    this.#reads--;
    this.#timer?.refresh();
    return body;
  }

  reply(given: Api.Reply): Reply {
    return toReply(given, `answered by ${this.#label}`);
  }

  /** For a failure outside a hook. */
  abandon(error: unknown): void {
    this.exchange.reply(this.#crash(error));
  }

  onClose(cleanUp: () => void): void {
    this.#cleanUps ??= [];
    this.#cleanUps.push(cleanUp);
  }

  close(): void {
    this.#closed = true;
    this.phase = undefined;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#cleanUps) for (const cleanUp of this.#cleanUps) cleanUp();
    if (this.#abort) this.instance.run(() => this.#abort?.abort());
    this.instance.release();
  }

  get #label(): string {
    const { namespace, name, plugin, version } = this.instance.spec;
    return `Filter ${namespace}/${name} (${plugin}@${version})`;
  }

  #hook(phase: 'request' | 'response', run: () => Api.Awaitable<Api.Verdict>): Outcome {
    this.phase = phase;
    try {
      const result = this.instance.run(run);
      if (isThenable(result)) return this.#wait(result, this.instance.filter?.timeoutMs ?? DEFAULT_TIMEOUT);
      this.phase = undefined;
      return this.#verdict(result);
    } catch (error) {
      return this.#crash(error);
    }
  }

  #wait(pending: PromiseLike<Api.Verdict>, limit: number): Promise<Verdict> {
    return new Promise((resolve) => {
      const settle = (verdict: Verdict): void => {
        clearTimeout(timer);
        if (this.#timer === timer) {
          this.#timer = undefined;
          this.phase = undefined;
        }
        resolve(verdict);
      };
      const timer = setTimeout(() => {
        if (this.#reads === 0) settle(this.#crash(new Error(`its promise did not settle within ${limit} ms`)));
      }, limit);
      clearTimeout(this.#timer);
      this.#timer = timer;
      // Work that was cancelled with its request is no failure.
      Promise.resolve(pending)
        .then((result) => this.#verdict(result))
        .then(settle, (error: unknown) => settle(this.#timer === timer ? this.#crash(error) : this.#failure('failed')));
    });
  }

  #verdict(result: Api.Verdict): Verdict {
    return result === undefined || result === null ? undefined : this.reply(result);
  }

  #crash(err: unknown): Reply {
    this.phase = undefined;
    this.instance.log.error({ err }, 'a plugin failed a request');
    return this.#failure('failed');
  }

  #failure(what: string): Reply {
    return errorReply(500, 'proxy_internal_error', `${this.#label} ${what}`);
  }
}

function isThenable(value: unknown): value is PromiseLike<Api.Verdict> {
  return typeof value === 'object' && value !== null && 'then' in value;
}
