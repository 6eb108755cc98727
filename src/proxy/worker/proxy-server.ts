import type { Logger } from '../../base/telemetry/logger.ts';
import { applySection } from '../../table/apply.ts';
import type { TableChanges } from '../../table/table.ts';
import { FilterInstances, type PluginAccess } from '../filters/plugins/instances.ts';
import { Scripts } from '../filters/scripts/scripts.ts';
import { Dispatcher } from '../listeners/dispatch.ts';
import { type PortSettings, Ports } from '../listeners/ports.ts';
import type { Lookup } from '../network/dns.ts';
import { type MemoryShare, Network } from '../network/network.ts';
import type { TicketSecrets } from '../network/ticket-keys.ts';
import type { AccessLog } from '../observation/access-log.ts';
import type { Counters } from '../observation/counters.ts';
import { Meters } from '../observation/meters.ts';
import type { ExchangeObserver } from '../observation/observer.ts';
import type { RuleErrors } from '../observation/recent-errors.ts';
import { Router } from '../routing/router.ts';
import { TlsHosts } from '../routing/tls-hosts.ts';
import type { ProxySettings } from '../settings/settings.ts';
import { Upstreams } from '../upstreams/upstreams.ts';

export interface ProxyServerOptions extends Omit<PortSettings, 'bind'> {
  settings: ProxySettings;
  /** The thread's place among the threads. */
  index: number;
  log: Logger;
  memory: MemoryShare;
  plugins?: PluginAccess;
  lookup?: Lookup;
  /** The built `filters/scripts/sandbox/main.ts`. */
  sandboxEntry: URL;
  /** Where the thread shows which Filter it is running. */
  runningFilter: SharedArrayBuffer;
  /** Only for the Gateways that log their requests. */
  accessLog: AccessLog;
  observers: readonly ExchangeObserver[];
  /** Gets each set of counters when it is first used. */
  onCounters(counters: Counters): void;
}

/** The proxy of one thread: it serves a route table, and follows changes to it without a pause. */
export class ProxyServer {
  readonly #network: Network;
  readonly #upstreams: Upstreams;
  readonly #plugins: FilterInstances;
  readonly #scripts: Scripts;
  readonly #router: Router;
  readonly #tlsHosts = new TlsHosts();
  readonly #meters: Meters;
  readonly #ports: Ports;
  #ticketSecrets: TicketSecrets | undefined;

  constructor(options: ProxyServerOptions) {
    const { settings, log, role, onSocket, accessLog } = options;
    const { limits, bind } = settings;
    const network = new Network(settings, log, options.memory, options.lookup);
    this.#network = network;
    this.#upstreams = new Upstreams(network, options.index);
    this.#plugins = new FilterInstances(network, options.plugins, options.runningFilter);
    this.#scripts = new Scripts({ entry: options.sandboxEntry, limits, log });
    this.#router = new Router(this.#upstreams, { network, plugins: this.#plugins, scripts: this.#scripts });
    this.#meters = new Meters((key) => this.#router.route(key), options.onCounters);
    const scope = { flags: settings, accessLog, observers: [this.#meters, ...options.observers] };
    const { watchdog, memory } = network;
    const dispatcher = new Dispatcher(this.#meters, { limits, log, watchdog, memory }, this.#router, this.#tlsHosts);
    this.#ports = new Ports({ bind, role, onSocket }, this.#router, dispatcher, this.#meters, network, scope);
  }

  /** No request sees half a change. Resolves when new ports are open, or reported as failed. */
  async apply(changes: TableChanges): Promise<void> {
    const { log } = this.#network;
    applySection(changes, 'upstreams', log, (key, upstream) => this.#upstreams.set(key, upstream));
    applySection(changes, 'filters', log, (key, filter) => this.#plugins.set(key, filter));
    applySection(changes, 'scripts', log, (key, script) => this.#scripts.set(key, script));
    applySection(changes, 'scriptSettings', log, (key, settings) => this.#scripts.setSettings(key, settings));
    applySection(changes, 'routes', log, (key, route) => {
      this.#router.set(key, route);
      this.#meters.prune(key, route);
    });
    let authoritiesChanged = false;
    applySection(changes, 'tlsHosts', log, (hostname, host) => {
      if (this.#tlsHosts.set(hostname, host)) authoritiesChanged = true;
    });
    if (authoritiesChanged) this.#ports.reviewAuthorities();
    if (!changes.listeners?.length) return;
    applySection(changes, 'listeners', log, (key, listener) => this.#ports.set(key, listener));
    this.#ports.commit();
    this.#tlsHosts.keepListeners(this.#ports.listeners);
    if (this.#ticketSecrets) this.useTicketSecrets(this.#ticketSecrets);
    this.#upstreams.keepIdentitiesOf(Array.from(this.#ports.listeners, ({ spec }) => spec));
    await this.#ports.open();
  }

  useTicketSecrets(secrets: TicketSecrets): void {
    this.#ticketSecrets = secrets;
    this.#tlsHosts.useTicketSecrets(secrets);
    for (const { key, terminator } of this.#ports.listeners) terminator?.useTicketSecrets(secrets, key);
  }

  /** Names the TCP ports that the process already owns, which this thread may therefore share. */
  share(ownedPorts: readonly string[]): Promise<void> {
    return this.#ports.open(new Set(ownedPorts));
  }

  ejections(): [upstream: string, address: string][] {
    return this.#upstreams.ejections();
  }

  recentErrors(): RuleErrors[] {
    return this.#meters.errors.read();
  }

  /** Keeps serving, but asks each client to reconnect for its next request. */
  drain(): void {
    this.#ports.drain();
  }

  async close(graceMs: number): Promise<void> {
    await this.#ports.close(graceMs);
    await this.#plugins.close();
    await this.#scripts.close();
    this.#upstreams.close();
    this.#network.close();
  }
}
