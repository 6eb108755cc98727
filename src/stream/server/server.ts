import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { createSecureContext, type SecureContext, TLSSocket } from 'node:tls';
import type { Logger } from '../../base/telemetry/logger.ts';
import type { ProxyReading, WantedUpstreams } from '../../table/reading.ts';
import type { TableChanges } from '../../table/table.ts';
import { EntryEncoder } from '../format/entries.ts';
import { KeyedRateLimit, STREAM_LIMITS, type StreamLimits, TokenBucket } from './limits.ts';
import { readProxies } from './reading-poll.ts';
import { type ProxyIdentity, Reviews, type ReviewToken } from './reviews.ts';
import { Session, type SessionScope } from './session.ts';

/** Anyone who can connect can cause a line in the log. */
const LOG_RATE = { burst: 100, perSecond: 1 };

export interface StreamServerOptions
  extends Pick<SessionScope, 'slices' | 'plugins' | 'portsOf' | 'followLocality' | 'heartbeatMs'> {
  reviewToken: ReviewToken;
  log: Logger;
  limits?: Partial<StreamLimits>;
}

/** Sends each dedicated proxy its Gateway's slice. It takes connections once it has a certificate and has been started. */
export class StreamServer {
  /** Connections that were turned away, or that lost their right to a stream. */
  refusals = 0;
  readonly #server = createServer((socket) => this.#accept(socket));
  readonly #scope: SessionScope;
  readonly #log: Logger;
  readonly #logRate = new TokenBucket(LOG_RATE);
  /** The oldest first. */
  readonly #strangers = new Set<Session>();
  readonly #byGateway = new Map<string, Set<Session>>();
  readonly #addressRate: KeyedRateLimit;
  readonly #gatewayRate: KeyedRateLimit;
  #context: SecureContext | undefined;
  #bundle = '';
  #phase: 'starting' | 'serving' | 'draining' = 'starting';

  constructor({ reviewToken, log, limits: given, ...scope }: StreamServerOptions) {
    const limits = { ...STREAM_LIMITS, ...given };
    this.#log = log;
    this.#addressRate = new KeyedRateLimit(limits.connectsPerAddress);
    this.#gatewayRate = new KeyedRateLimit(limits.connectsPerGateway);
    this.#scope = {
      ...scope,
      limits,
      reviews: new Reviews(reviewToken, limits),
      encoder: new EntryEncoder(),
      admit: (session, gateway, identity) => this.#admit(session, gateway, identity),
      bundle: () => this.#bundle,
    };
    scope.slices.onChange((gateway, changes) => this.#onChange(gateway, changes));
  }

  /** Resolves to the port. */
  async listen(host: string, port: number): Promise<number> {
    await once(this.#server.listen(port, host), 'listening');
    this.#server.on('error', (err) => this.#log.warn({ err }, "could not accept a proxy's connection"));
    return (this.#server.address() as AddressInfo).port;
  }

  /** Call it once the slices are complete. */
  start(): void {
    if (this.#phase === 'starting') this.#phase = 'serving';
  }

  /** New connections get this certificate, and open ones go on. */
  present({ cert, key }: { cert: string; key: string }): void {
    this.#context = createSecureContext({ cert, key, minVersion: 'TLSv1.3' });
  }

  /** Tells the proxies which certificates to expect when they next connect. */
  trust(bundle: string): void {
    if (bundle === this.#bundle) return;
    this.#bundle = bundle;
    for (const { link } of this.#streams()) link.send({ type: 'trust', bundle });
  }

  /** Resolves once every connected proxy serves the changes so far, or has had its time. */
  async live(): Promise<void> {
    await Promise.all(this.#streams().map(({ feed }) => feed?.live()));
  }

  /** One for each connected proxy. */
  async readings(upstreams: WantedUpstreams): Promise<ProxyReading[]> {
    const results = [...this.#byGateway].map(([gateway, sessions]) => {
      const proxies = [...sessions]
        .filter(({ feed }) => feed)
        .map(({ identity, address, readings }) => ({ proxy: identity?.pod?.name ?? address, gateway, poll: readings }));
      return readProxies(proxies, upstreams.get(gateway) ?? [], this.#scope.limits.readingBytesPerGateway);
    });
    return (await Promise.all(results)).flat();
  }

  /** For each Gateway that has any, its proxies that are connected, and those of them that are behind. */
  counts(): { gateway: string; connected: number; lagging: number }[] {
    return [...this.#byGateway].map(([gateway, sessions]) => {
      const feeds = [...sessions].flatMap(({ feed }) => feed ?? []);
      return { gateway, connected: feeds.length, lagging: feeds.filter(({ lagging }) => lagging).length };
    });
  }

  /** Takes no more proxies, and asks those that it has to find another replica. Until they do, they get changes. */
  drain(): void {
    this.#phase = 'draining';
    this.#server.close();
    for (const { link } of this.#streams()) link.send({ type: 'handover' });
  }

  close(): void {
    this.#server.close();
    for (const sessions of [this.#strangers, ...this.#byGateway.values()]) {
      for (const { link } of sessions) link.close('the controller has stopped');
    }
  }

  #streams(): Session[] {
    return [...this.#byGateway.values()].flatMap((sessions) => [...sessions].filter(({ feed }) => feed));
  }

  #accept(socket: Socket): void {
    const { limits } = this.#scope;
    const { remoteAddress: address = '' } = socket;
    const secureContext = this.#context;
    if (!secureContext || this.#phase !== 'serving') return void socket.destroy();
    const neighbours = [...this.#strangers].filter((session) => session.address === address).length;
    if (neighbours >= limits.strangersPerAddress || !this.#addressRate.take(address)) {
      this.refusals++;
      return void socket.destroy();
    }
    // A real proxy is a stranger only briefly, so connections that just sit there must not keep it out.
    const [oldest] = this.#strangers;
    if (oldest && this.#strangers.size >= limits.strangers) {
      this.#strangers.delete(oldest);
      oldest.link.close('too many connections are waiting to be authenticated');
    }
    const session = new Session(new TLSSocket(socket, { isServer: true, secureContext }), address, this.#scope);
    this.#strangers.add(session);
    void session.link.closed.then((cause) => this.#onClosed(session, cause));
  }

  #admit(session: Session, gateway: string, { pod }: ProxyIdentity): string | undefined {
    const { streamsPerGateway, streamsPerPod } = this.#scope.limits;
    const sessions = this.#byGateway.get(gateway) ?? new Set();
    if (this.#phase !== 'serving') return 'this replica is stopping';
    if (sessions.size >= streamsPerGateway) return `Gateway ${gateway} has ${streamsPerGateway} proxies here already`;
    if (!this.#gatewayRate.take(gateway)) return `the proxies of Gateway ${gateway} are connecting too often`;
    // The oldest goes, since it may be a connection that the proxy has given up.
    const siblings = [...sessions].filter(({ link, identity }) => pod && link.open && identity?.pod?.uid === pod.uid);
    if (siblings.length >= streamsPerPod) siblings[0]?.refuse('its Pod has opened too many newer streams');
    this.#strangers.delete(session);
    this.#byGateway.set(gateway, sessions.add(session));
    void session.link.closed.then(() => {
      sessions.delete(session);
      if (sessions.size === 0) this.#byGateway.delete(gateway);
    });
    if (this.#logRate.take()) this.#log.info({ gateway, address: session.address }, 'a proxy has connected');
    return undefined;
  }

  #onClosed(session: Session, cause: string): void {
    const { address, identity, refused, feed } = session;
    this.#strangers.delete(session);
    if (refused) this.refusals++;
    if (!this.#logRate.take()) return;
    const fields = { address, serviceAccount: identity?.serviceAccount, pod: identity?.pod?.name, cause };
    if (refused) this.#log.warn(fields, 'refused a proxy');
    else this.#log[feed ? 'info' : 'debug'](fields, "a proxy's connection has ended");
  }

  #onChange(gateway: string, changes: TableChanges | undefined): void {
    for (const session of this.#byGateway.get(gateway) ?? []) {
      if (changes) session.feed?.push(changes);
      else session.refuse(`Gateway ${gateway} no longer has its own proxies`);
    }
  }
}
