import { setTimeout as sleep } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import type { PortReport } from '../../controller/resources/dedicated-proxy.ts';
import type { Slices } from '../../table/slice.ts';
import type { Locality } from '../../table/upstream.ts';
import type { EntryEncoder } from '../format/entries.ts';
import { Link } from '../format/link.ts';
import { type ControllerMessage, type Hello, lineOf, VERSIONS } from '../format/messages.ts';
import type { PluginArchive } from '../format/plugin-archive.ts';
import { Feed } from './feed.ts';
import { type StreamLimits, TokenBucket } from './limits.ts';
import { readProxyMessage } from './proxy-messages.ts';
import { ReadingPoll } from './reading-poll.ts';
import type { ProxyIdentity, Reviews } from './reviews.ts';

/** Takes the port reports of one stream. */
export interface PortSink {
  report(ports: PortReport): void;
  /** The stream has ended, and another replica may have a newer report. */
  close(): void;
}

export interface SessionScope {
  slices: Slices;
  encoder: EntryEncoder;
  reviews: Reviews;
  limits: StreamLimits;
  heartbeatMs?: number;
  plugins?: PluginArchive;
  portsOf(identity: ProxyIdentity): PortSink | undefined;
  /** Tells `listener` where a Pod runs, as soon as that is known, until the returned function is called. */
  followLocality?(pod: NonNullable<ProxyIdentity['pod']>, listener: (locality: Locality) => void): () => void;
  /** Called once the token is known to be this Gateway's. Returns why the proxy cannot be served, if it cannot. */
  admit(session: Session, gateway: string, identity: ProxyIdentity): string | undefined;
  /** The CA bundle. */
  bundle(): string;
}

const inputCost = (bytes: number, lines: number): number => 1 + lines + bytes / 1024;

/** One connection to the stream server, from its first byte. */
export class Session {
  readonly link: Link<ControllerMessage>;
  identity: ProxyIdentity | undefined;
  /** Present once it is being sent a table. */
  feed: Feed | undefined;
  /** Absent if it is too old to be asked. */
  readings: ReadingPoll | undefined;
  refused = false;
  readonly #ended = new AbortController();
  readonly #input: TokenBucket;
  #token: string | undefined;
  #ports: PortSink | undefined;

  constructor(
    socket: TLSSocket,
    readonly address: string,
    private readonly scope: SessionScope,
  ) {
    const { limits, heartbeatMs } = scope;
    this.#input = new TokenBucket(limits.input);
    const throttle = (bytes: number, lines: number): number => this.#input.spend(inputCost(bytes, lines));
    this.link = new Link(socket, { maxLineBytes: limits.helloBytes, heartbeatMs, throttle });
    this.link.onLine = (line) => this.#receive(line);
    const timer = setTimeout(
      () => this.identity || this.refuse('it was not authenticated in time'),
      limits.helloTimeout,
    );
    void this.link.closed.then(() => {
      clearTimeout(timer);
      this.#ended.abort();
      this.#ports?.close();
    });
  }

  refuse(reason: string): void {
    this.refused ||= this.link.open;
    this.link.close(reason, { type: 'refused', reason });
  }

  #receive(line: string): void {
    const message = readProxyMessage(line);
    if (!message || message.type === 'ping') return;
    if (message.type === 'hello' && this.#token === undefined) {
      this.#token = message.token;
      this.#greet(message).catch((error) => this.link.close(error.message));
    } else if (!this.feed || message.type === 'hello') {
      throw new Error(`it sent ${message.type} out of turn`);
    } else if (message.type === 'token') {
      this.#token = message.token;
    } else if (message.type === 'ports') {
      this.#ports?.report({ open: message.open, failed: message.failed });
    } else {
      if (message.type === 'ack') this.feed.acknowledge(message.number);
      else if (this.readings) this.readings.answer(message, line.length);
      else throw new Error('it sent a reading out of turn');
      // Each was asked for, or it would have thrown, so it is refunded.
      this.#input.spend(-inputCost(line.length + 1, 1));
    }
  }

  async #greet(hello: Hello): Promise<void> {
    const { slices, reviews, limits } = this.scope;
    const version = VERSIONS.findLast((it) => hello.versions.includes(it));
    if (version === undefined) {
      return this.refuse(`the controller speaks only version ${VERSIONS.join(' or ')}; run the same release in both`);
    }
    const identity = await reviews.review(hello.token, this.#ended.signal).catch((error: Error) => {
      // The cause is for our log alone, since the peer is still a stranger.
      this.refused ||= this.link.open;
      const reason = 'the controller cannot review tokens at present; see its log';
      this.link.close(`cannot review its token: ${error.message}`, { type: 'refused', reason });
    });
    if (!identity || !this.link.open) return;
    if ('refusal' in identity) return this.refuse(identity.refusal);
    const { serviceAccount } = identity;
    const gateway = slices.gatewayOf(serviceAccount);
    if (!gateway) return this.refuse(`the ServiceAccount ${serviceAccount} is not that of any Gateway's proxies`);
    if (hello.gateway !== undefined && hello.gateway !== gateway) {
      return this.refuse(`the token is for the proxies of Gateway ${gateway}, and not of ${hello.gateway}`);
    }
    const refusal = this.scope.admit(this, gateway, identity);
    if (refusal) return this.refuse(refusal);

    this.identity = identity;
    if (hello.plugins !== undefined) return this.#sendPlugins(hello.plugins, { type: 'welcome', version, gateway });
    this.link.maxLineBytes = limits.messageBytes;
    this.link.send({ type: 'welcome', version, gateway });
    this.link.send({ type: 'trust', bundle: this.scope.bundle() });
    this.#sendLocality(identity);
    this.#ports = this.scope.portsOf(identity);
    if (hello.readings) this.readings = new ReadingPoll(this.link, gateway, limits.readingTimeout);
    this.feed = new Feed(this.link, slices.snapshot(gateway), this.scope.encoder, limits);
    await this.#keepReviewing(serviceAccount, gateway);
  }

  #sendLocality({ pod }: ProxyIdentity): void {
    const stop = pod && this.scope.followLocality?.(pod, (it) => this.link.send({ type: 'locality', ...it }));
    void this.link.closed.then(stop);
  }

  async #sendPlugins(digest: string, welcome: ControllerMessage): Promise<void> {
    const { plugins, limits } = this.scope;
    if (plugins?.digest !== digest) return this.refuse('this replica has other plugins, as it may during an upgrade');
    function* lines(parts: readonly Buffer[]): Iterable<string> {
      yield lineOf(welcome);
      for (const part of parts) yield lineOf({ type: 'plugins', data: part.toString('base64') });
      yield lineOf({ type: 'plugins' });
    }
    await this.link.sendAll(lines(plugins.parts), limits.sendTimeout);
    // The proxy closes once it has read everything.
    await sleep(limits.sendTimeout, undefined, { signal: this.#ended.signal });
    this.link.close('it reads too slowly');
  }

  /** A token stops being valid when its Pod or ServiceAccount is deleted. An outage of the API server ends no stream. */
  async #keepReviewing(serviceAccount: string, gateway: string): Promise<void> {
    const { slices, reviews, limits } = this.scope;
    const { signal } = this.#ended;
    while (this.link.open) {
      await sleep(limits.reviewInterval * (0.75 + Math.random() / 2), undefined, { signal });
      const identity = await reviews.review(this.#token ?? '', signal).catch(() => this.identity);
      if (identity && 'refusal' in identity) this.refuse(identity.refusal);
      else if (identity?.serviceAccount !== serviceAccount || identity.pod?.uid !== this.identity?.pod?.uid) {
        this.refuse("its new token is another Pod's or ServiceAccount's");
      } else if (slices.gatewayOf(serviceAccount) !== gateway) {
        this.refuse(`the ServiceAccount ${serviceAccount} is no longer that of the proxies of Gateway ${gateway}`);
      }
    }
  }
}
