import type { Headers } from '../../../base/http/headers.ts';
import type { Response } from '../../../base/http/message.ts';
import type { Detour } from '../../exchange/detour.ts';
import type { Exchange } from '../../exchange/exchange.ts';
import { HeldResponse } from '../../exchange/held-response.ts';
import { errorReply } from '../../http/message/reply.ts';
import type { LiveFilter } from '../filter.ts';
import { Call } from './call.ts';

/** Runs whatever the Filter is when a request comes, so a change to it touches no route. */
export function pluginFilter(key: string): LiveFilter {
  const filter: LiveFilter = {
    onRequest(exchange) {
      const instance = exchange.context.plugins.get(key);
      if (!instance) return errorReply(500, 'proxy_configuration_error', `Filter ${key} is not in the table`);
      const calls = exchange.detour instanceof Calls ? exchange.detour : new Calls(exchange);
      exchange.detour = calls;
      return calls.add(new Call(filter, instance, exchange)).onRequest();
    },
  };
  return filter;
}

/** The plugin filters that one request has reached. */
class Calls implements Detour {
  readonly #calls: Call[] = [];
  #response: HeldResponse | undefined;

  constructor(private readonly exchange: Exchange) {}

  add(call: Call): Call {
    this.#calls.push(call);
    return call;
  }

  respond(response: Response, counted: number): void {
    this.#response?.close();
    this.#response = new HeldResponse(this.exchange, this.#calls, response, counted);
    this.#response.filter(0);
  }

  write(chunk: Buffer): boolean {
    return this.#response?.write(chunk) ?? false;
  }

  end(trailers: Headers | undefined): void {
    this.#response?.end(trailers);
  }

  onDrain(): void {
    this.#response?.onDrain();
  }

  close(): void {
    this.#response?.close();
    for (const call of this.#calls) call.close();
  }
}
