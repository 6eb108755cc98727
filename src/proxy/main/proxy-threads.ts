import type { Backlog } from '../../base/telemetry/backlog.ts';
import type { Logger } from '../../base/telemetry/logger.ts';
import type { Span } from '../../base/telemetry/span.ts';
import type { PluginFilter } from '../../table/plugin-filter.ts';
import { SECTIONS, type Section, type TableChanges } from '../../table/table.ts';
import type { PortRole, SocketState } from '../listeners/ports.ts';
import type { Command, ProxySettings } from '../worker/messages.ts';
import { FilterShares } from './filter-shares.ts';
import type { Answers, Question } from './questions.ts';
import { SupervisedThread, type Supervisor } from './supervised-thread.ts';
import { Ledger } from './traffic-totals.ts';

/** Takes the threads' batches, and releases each from the backlog once it is written. */
interface Output<Batch> {
  backlog: Backlog;
  write(batch: Batch): void;
}

export interface ProxyThreadsOptions {
  /** The built `thread.ts`. */
  entry: URL;
  threads: number;
  settings: ProxySettings;
  outputs: { lines: Output<string> | undefined; spans: Output<Span[]> | undefined };
  log: Logger;
  /** A port could not be opened, or its failure is over. */
  onSocket(key: string, failure: string | undefined): void;
  /** A Filter has blocked a thread, which is being replaced. */
  onBlocked?(key: string, filter: PluginFilter): void;
}

/** The proxy as the main thread sees it. It keeps the current table, for any thread that has to be replaced. */
export class ProxyThreads {
  readonly ledger = new Ledger();
  readonly #table = new Map<Section, Map<string, unknown>>(SECTIONS.map((section) => [section, new Map()]));
  readonly #shares = new FilterShares();
  readonly #held = new Set<string>();
  readonly #threads: SupervisedThread[];
  #sharing: Promise<unknown> = Promise.resolve();
  #draining = false;

  constructor(private readonly options: ProxyThreadsOptions) {
    const { entry, settings, outputs, log } = options;
    const count = canSharePorts() ? options.threads : 1;
    if (count < options.threads) log.warn('several threads need Node 22.12 or later on Linux; running one');
    const backlogs = { lines: outputs.lines?.backlog.memory, spans: outputs.spans?.backlog.memory };
    this.#threads = Array.from({ length: count }, (_, i) => {
      const role: PortRole = count === 1 ? 'only' : i === 0 ? 'first' : 'further';
      const supervisor: Supervisor = {
        catchUp: () => this.#catchUp(),
        onBlocked: (mark, certain) => this.#onBlocked(mark, certain),
        onReport: (report) => {
          if (report.type === 'access') outputs.lines?.write(report.lines);
          else if (report.type === 'spans') outputs.spans?.write(report.spans);
          else if (report.type === 'cell') this.ledger.enter(i, report.cell);
          else if (role !== 'further') this.#onSocket(report.key, report.socket);
        },
      };
      return new SupervisedThread(entry, { ...settings, role, backlogs }, supervisor, log);
    });
  }

  get restarts(): number {
    return this.#threads.reduce((sum, thread) => sum + thread.restarts, 0);
  }

  /** Resolves when the changes are live on every thread. */
  async apply(given: TableChanges): Promise<void> {
    const changes = this.#shares.attach(given);
    this.ledger.follow(changes);
    for (const [section, entries] of this.#table) {
      for (const [key, value] of changes[section] ?? []) {
        if (value === undefined) entries.delete(key);
        else entries.set(key, value);
      }
    }
    await this.#broadcast({ type: 'apply', changes });
    await this.#sharing;
  }

  /** Each thread's answer, in a fixed order. A thread that is stuck, or being replaced, has none. */
  ask<Q extends Question>(question: Q): Promise<(Answers[Q] | undefined)[]> {
    return Promise.all(this.#threads.map((thread) => thread.ask(question)));
  }

  drain(): void {
    this.#draining = true;
    void this.#broadcast({ type: 'drain' });
  }

  async close(graceMs: number): Promise<void> {
    await Promise.all(this.#threads.map((thread) => thread.stop(graceMs)));
  }

  #broadcast(command: Command): Promise<unknown> {
    return Promise.all(this.#threads.map((thread) => thread.send(command)));
  }

  #catchUp(): Command[] {
    const changes: TableChanges = Object.fromEntries(
      [...this.#table].map(([section, entries]) => [section, [...entries]]),
    );
    const commands: Command[] = [{ type: 'share', held: [...this.#held] }];
    if (this.#draining) commands.push({ type: 'drain' });
    return [...commands, { type: 'apply', changes }];
  }

  #onBlocked(mark: number, certain: boolean): void {
    const { log, onBlocked } = this.options;
    const blamed = this.#shares.marked(mark);
    if (!blamed) {
      log.error('a plugin blocked a proxy thread; its Filter has changed since');
      return;
    }
    const { namespace, name, plugin, version } = blamed;
    const filter = `${namespace}/${name}`;
    const message = certain ? 'a plugin blocked a proxy thread' : 'a proxy thread is blocked, and this plugin ran last';
    log.error({ plugin, version, filter }, message);
    onBlocked?.(filter, blamed);
  }

  #onSocket(key: string, socket: SocketState): void {
    if (socket.state === 'open') this.#held.add(key);
    else this.#held.delete(key);
    if (this.#threads.length > 1 && socket.state !== 'failed') {
      this.#sharing = this.#broadcast({ type: 'share', held: [...this.#held] });
    }
    this.options.onSocket(key, socket.state === 'failed' ? socket.cause : undefined);
  }
}

/** Older versions accept `reusePort` and ignore it. */
function canSharePorts(): boolean {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  return process.platform === 'linux' && (major > 23 || (major === 23 && minor >= 1) || (major === 22 && minor >= 12));
}
