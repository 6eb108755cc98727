import type { Logger } from '../../base/telemetry/logger.ts';
import type { TableChanges } from '../../table/table.ts';
import { createTrust, type TrustSettings } from '../clients/trust.ts';
import type { ExchangeObserver, ProxyContext } from '../context.ts';
import { Instances } from '../filters/plugins/instances.ts';
import { Scripts } from '../filters/scripts/scripts.ts';
import { type PortSettings, Ports } from '../listeners/ports.ts';
import { Watchdog } from '../network/watchdog.ts';
import type { Cell } from '../observation/cell.ts';
import { Meters } from '../observation/meters.ts';
import { Router } from '../routing/router.ts';
import { DEFAULT_LIMITS, type Limits } from '../settings/limits.ts';
import type { ReservedSocket } from '../upstreams/reserved-socket.ts';
import { Upstreams } from '../upstreams/upstreams.ts';

const READ_BUFFER_BYTES = 256 * 1024;
/** Smaller, because one read of it may hold a great many requests, and because it counts against the retry buffer. */
const CLIENT_BUFFER_BYTES = 64 * 1024;

export interface ProxyOptions extends Partial<PortSettings> {
  bind: string;
  log: Logger;
  reserved?: ReservedSocket;
  allowLocal?: boolean;
  limits?: Partial<Limits>;
  trust?: TrustSettings;
  plugins?: Instances;
  /** The built `scripts/sandbox/main.ts`, if it is not beside this code. */
  sandboxEntry?: URL;
  observers?: readonly ExchangeObserver[];
  /** Gets each cell of counters when it is first used. */
  onCell?(cell: Cell): void;
}

/** The proxy of one thread: it serves a route table, and follows changes to it without a pause. */
export class ProxyServer {
  readonly #context: ProxyContext;
  readonly #upstreams: Upstreams;
  readonly #router: Router;
  readonly #ports: Ports;

  constructor({
    bind,
    log,
    reserved,
    allowLocal = false,
    limits,
    trust,
    plugins = new Instances(log),
    sandboxEntry = new URL('./script-sandbox.js', import.meta.url),
    observers = [],
    onCell,
    role = 'only',
    onSocket = () => {},
  }: ProxyOptions) {
    const allLimits = { ...DEFAULT_LIMITS, ...limits };
    this.#context = {
      limits: allLimits,
      watchdog: new Watchdog(),
      trust: createTrust(trust),
      log,
      reserved,
      allowLocal,
      plugins,
      scripts: new Scripts({ entry: sandboxEntry, limits: allLimits, log }),
      meters: new Meters((key) => this.#router.route(key), onCell),
      observers,
      clientBuffer: Buffer.allocUnsafeSlow(CLIENT_BUFFER_BYTES),
      readBuffer: Buffer.allocUnsafeSlow(READ_BUFFER_BYTES),
    };
    plugins.callThrough(this.#context);
    this.#upstreams = new Upstreams(this.#context);
    this.#router = new Router(this.#upstreams, this.#context);
    this.#ports = new Ports({ bind, role, onSocket }, this.#router, this.#context);
  }

  /** No request sees half a change. Resolves when new ports are open, or reported as failed. */
  async apply({ listeners, routes, filters, scripts, scriptSettings, upstreams }: TableChanges): Promise<void> {
    for (const [key, upstream] of upstreams ?? []) this.#upstreams.set(key, upstream);
    for (const [key, filter] of filters ?? []) this.#context.plugins.set(key, filter);
    for (const [key, script] of scripts ?? []) this.#context.scripts.set(key, script);
    for (const [key, settings] of scriptSettings ?? []) this.#context.scripts.setSettings(key, settings);
    for (const [key, route] of routes ?? []) this.#router.set(key, route);
    if (!listeners?.length) return;
    this.#ports.apply(listeners);
    await this.#ports.open();
  }

  /** Names the TCP ports that the process holds already, which this thread may therefore share. */
  share(held: readonly string[]): Promise<void> {
    return this.#ports.open(new Set(held));
  }

  ejections(): [upstream: string, address: string][] {
    return this.#upstreams.ejections();
  }

  /** Keeps serving, but asks each client to take its next request elsewhere. */
  drain(): void {
    this.#ports.drain();
  }

  async close(graceMs: number): Promise<void> {
    await this.#ports.close(graceMs);
    await this.#context.plugins.close();
    await this.#context.scripts.close();
    this.#upstreams.close();
    this.#context.watchdog.stop();
  }
}
