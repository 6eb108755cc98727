import type { Response } from '../../../base/http/message.ts';
import type * as Api from '../../../plugins/api/index.ts';
import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import type { AddBodyStage, FilterExchange, FilterResult, LiveFilter, ResponseHook } from '../filter.ts';
import { toReply } from '../headers-view.ts';
import type { FilterInstance, FilterInstances } from './instances.ts';
import { RequestView, ResponseView } from './views.ts';

const DEFAULT_TIMEOUT = 5_000;

type HookResult = FilterResult | Promise<FilterResult>;

/** Runs whatever the Filter is when a request comes, so a change to it touches no route. */
export function pluginFilter(key: string, instances: FilterInstances): LiveFilter {
  const filter: LiveFilter = {
    onRequest(exchange) {
      const instance = instances.get(key);
      if (!instance) return errorReply(500, 'proxy_configuration_error', `Filter ${key} is not in the table`);
      const call = new PluginCall(filter, instance, exchange);
      exchange.addResponseHook(call);
      return call.onRequest();
    },
  };
  return filter;
}

/** One request's passage through one plugin filter. Whatever the plugin does, a hook gives a result in time. */
export class PluginCall implements ResponseHook {
  /** The hook that is under way. */
  phase: 'request' | 'response' | undefined = undefined;
  readonly #request: RequestView;
  #responded = false;
  #reads = 0;
  #timer: NodeJS.Timeout | undefined;
  #abort: AbortController | undefined;
  #cleanUps: (() => void)[] | undefined;
  #closed = false;

  constructor(
    readonly filter: LiveFilter,
    readonly instance: FilterInstance,
    readonly exchange: FilterExchange,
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

  onRequest(): HookResult {
    const { filter, ready } = this.instance;
    if (filter) return this.#hook('request', () => filter.onRequest?.(this.#request));
    // A module may take longer to load than a hook to run.
    return this.#wait(ready, 2 * DEFAULT_TIMEOUT).then((late) => {
      if (late || this.#closed) return late;
      return this.instance.filter ? this.onRequest() : this.#failure('could not be set up');
    });
  }

  /** Runs once at most, so that the 500 for a failure here does not come back to fail again. */
  onResponse(response: Response, addStage: AddBodyStage): HookResult {
    const { filter } = this.instance;
    if (!filter?.onResponse || this.#responded) return undefined;
    this.#responded = true;
    const view = new ResponseView(this, response, addStage);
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

  reply(given: Api.Reply): LocalReply {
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

  #hook(phase: 'request' | 'response', run: () => Api.Awaitable<Api.Verdict>): HookResult {
    this.phase = phase;
    try {
      const result = this.instance.run(run);
      if (isThenable(result)) return this.#wait(result, this.instance.filter?.timeoutMs ?? DEFAULT_TIMEOUT);
      this.phase = undefined;
      return this.#toResult(result);
    } catch (error) {
      return this.#crash(error);
    }
  }

  #wait(pending: PromiseLike<Api.Verdict>, limit: number): Promise<FilterResult> {
    return new Promise((resolve) => {
      const settle = (result: FilterResult): void => {
        clearTimeout(timer);
        if (this.#timer === timer) {
          this.#timer = undefined;
          this.phase = undefined;
        }
        resolve(result);
      };
      const timer = setTimeout(() => {
        if (this.#reads === 0) settle(this.#crash(new Error(`its promise did not settle within ${limit} ms`)));
      }, limit);
      clearTimeout(this.#timer);
      this.#timer = timer;
      // Work that was cancelled with its request is no failure.
      Promise.resolve(pending)
        .then((result) => this.#toResult(result))
        .then(settle, (error: unknown) => settle(this.#timer === timer ? this.#crash(error) : this.#failure('failed')));
    });
  }

  #toResult(result: Api.Verdict): FilterResult {
    return result === undefined || result === null ? undefined : this.reply(result);
  }

  #crash(err: unknown): LocalReply {
    this.phase = undefined;
    this.instance.log.error({ err }, 'a plugin failed a request');
    return this.#failure('failed');
  }

  #failure(what: string): LocalReply {
    return errorReply(500, 'proxy_internal_error', `${this.#label} ${what}`);
  }
}

function isThenable(value: unknown): value is PromiseLike<Api.Verdict> {
  return typeof value === 'object' && value !== null && 'then' in value;
}
