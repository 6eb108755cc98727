import type { Response } from '../../../base/http/message.ts';
import type * as Api from '../../../plugins/api/index.ts';
import { takeCookies } from '../../../plugins/auth/cookies.ts';
import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import type { AddBodyStage, FilterExchange, FilterResult, LiveFilter, ResponseHook } from '../filter.ts';
import { toReply } from '../headers-view.ts';
import type { FilterInstance, FilterInstances } from './instances.ts';
import { RequestView, ResponseView } from './views.ts';

const DEFAULT_TIMEOUT = 5_000;
/** No chain has it, so a call that names it never sees the response. */
const SKIPPED: LiveFilter = {};

type HookResult = FilterResult | Promise<FilterResult>;

/** Looks the Filter up for each request, so that changing it recompiles no route. */
export function pluginFilter(key: string, instances: FilterInstances): LiveFilter {
  function start(exchange: FilterExchange, skipped: boolean): HookResult {
    const instance = instances.get(key);
    if (!instance) return errorReply(500, 'proxy_configuration_error', `Filter ${key} is not in the table`);
    const call = new PluginCall(skipped ? SKIPPED : filter, instance, exchange);
    exchange.addResponseHook(call);
    return call.onRequest(skipped);
  }
  const filter: LiveFilter = {
    onRequest: (exchange) => start(exchange, false),
    onSkip: (exchange) => start(exchange, true),
  };
  return filter;
}

/**
 * Runs one plugin filter for one request. Every hook yields a result within its timeout, even if it throws or hangs.
 */
export class PluginCall implements ResponseHook {
  /** The hook that is running. */
  phase: 'request' | 'response' | undefined = undefined;
  readonly #request: RequestView;
  #responded = false;
  #pendingReads = 0;
  #timer: NodeJS.Timeout | undefined;
  #abort: AbortController | undefined;
  #cleanups: (() => void)[] | undefined;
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

  /** A filter that is `skipped` may answer its own paths. On any other, its identity headers and cookies are removed. */
  onRequest(skipped: boolean): HookResult {
    const { filter, ready } = this.instance;
    if (filter) {
      if (this.exchange.withheldCookies) this.#restoreCookies(filter);
      return skipped ? this.#skip(filter) : this.#runHook('request', () => filter.onRequest?.(this.#request));
    }
    // Loading a module may take longer than running a hook.
    return this.#withTimeout(ready, 2 * DEFAULT_TIMEOUT).then((timeoutReply) => {
      if (timeoutReply || this.#closed) return timeoutReply;
      return this.instance.filter ? this.onRequest(skipped) : this.#failureReply('could not be set up');
    });
  }

  /** Runs at most once, so that the 500 for a failure here does not run the failing hook again. */
  onResponse(response: Response, addStage: AddBodyStage): HookResult {
    const { filter } = this.instance;
    if (!filter?.onResponse || this.#responded) return undefined;
    this.#responded = true;
    const view = new ResponseView(this, response, addStage);
    return this.#runHook('response', () => filter.onResponse?.(view, this.#request));
  }

  /** Time spent waiting for the client does not count towards the hook's timeout. */
  async awaitBody<T>(reading: Promise<T>): Promise<T> {
    this.#pendingReads++;
    const result = await reading;
    this.#pendingReads--;
    this.#timer?.refresh();
    return result;
  }

  reply(given: Api.Reply): LocalReply {
    return toReply(given, `answered by ${this.#label}`);
  }

  failOutsideHook(error: unknown): void {
    this.exchange.reply(this.#logAndFail(error));
  }

  onClose(cleanup: () => void): void {
    this.#cleanups ??= [];
    this.#cleanups.push(cleanup);
  }

  close(): void {
    this.#closed = true;
    this.phase = undefined;
    if (this.#timer) clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#cleanups) for (const cleanup of this.#cleanups) cleanup();
    if (this.#abort) this.instance.run(() => this.#abort?.abort());
    this.instance.release();
  }

  #skip(filter: Api.Filter): HookResult {
    const result = this.#runHook('request', () => filter.onSkip?.(this.#request));
    const finish = (reply: FilterResult): FilterResult => reply ?? this.#withhold(filter);
    return result instanceof Promise ? result.then(finish) : finish(result);
  }

  /** No script, mirror or backend may get a session that is valid elsewhere. */
  #withhold({ cookiePrefix }: Api.Filter): undefined {
    const { exchange } = this;
    const { headers } = this.#request;
    for (const name of this.instance.unverified) exchange.request.headers.removeClients(name);
    const cookies = cookiePrefix ? takeCookies(headers, cookiePrefix) : [];
    if (!cookiePrefix || cookies.length === 0) return;
    exchange.withheldCookies ??= new Map();
    exchange.withheldCookies.set(cookiePrefix, cookies);
  }

  /** A login that replaces another of the same client shares its session. */
  #restoreCookies({ cookiePrefix = '' }: Api.Filter): void {
    const cookies = this.exchange.withheldCookies?.get(cookiePrefix);
    if (cookies) this.#request.headers.append('cookie', cookies.join('; '));
    this.exchange.withheldCookies?.delete(cookiePrefix);
  }

  get #label(): string {
    const { namespace, name, plugin, version } = this.instance.spec;
    return `Filter ${namespace}/${name} (${plugin}@${version})`;
  }

  #runHook(phase: 'request' | 'response', run: () => Api.Awaitable<Api.Verdict>): HookResult {
    this.phase = phase;
    try {
      const result = this.instance.run(run);
      if (isThenable(result)) return this.#withTimeout(result, this.instance.filter?.timeoutMs ?? DEFAULT_TIMEOUT);
      this.phase = undefined;
      return this.#toResult(result);
    } catch (error) {
      return this.#logAndFail(error);
    }
  }

  #withTimeout(pending: PromiseLike<Api.Verdict>, limit: number): Promise<FilterResult> {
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
        if (this.#pendingReads === 0)
          settle(this.#logAndFail(new Error(`its promise did not settle within ${limit} ms`)));
      }, limit);
      clearTimeout(this.#timer);
      this.#timer = timer;
      // A rejection after the request was cancelled is not logged.
      Promise.resolve(pending)
        .then((result) => this.#toResult(result))
        .then(settle, (error: unknown) =>
          settle(this.#timer === timer ? this.#logAndFail(error) : this.#failureReply('failed')),
        );
    });
  }

  #toResult(result: Api.Verdict): FilterResult {
    return result === undefined || result === null ? undefined : this.reply(result);
  }

  #logAndFail(err: unknown): LocalReply {
    this.phase = undefined;
    this.instance.log.error({ err }, 'a plugin failed a request');
    return this.#failureReply('failed');
  }

  #failureReply(what: string): LocalReply {
    return errorReply(500, 'proxy_internal_error', `${this.#label} ${what}`);
  }
}

function isThenable(value: unknown): value is PromiseLike<Api.Verdict> {
  return typeof value === 'object' && value !== null && 'then' in value;
}
