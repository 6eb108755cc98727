import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { LineOutput } from '../base/telemetry/line-output.ts';
import type { SpanExporter } from '../base/telemetry/span-exporter.ts';
import { createHealthView } from '../proxy/main/health/health-view.ts';
import { UpstreamMonitor } from '../proxy/main/health/monitor.ts';
import { LastGoodPairs } from '../proxy/main/last-good-pairs.ts';
import { ProxyThreads, type ProxyThreadsOptions } from '../proxy/main/proxy-threads.ts';
import { Reader } from '../proxy/main/reader.ts';
import type { Lookup } from '../proxy/network/dns.ts';
import { testSocketLayer } from '../proxy/network/self-test.ts';
import type { DataPlane, DataPlaneReport, HealthView } from '../table/data-plane.ts';
import type { Reading } from '../table/reading.ts';
import type { TableChanges } from '../table/table.ts';
import type { Locality } from '../table/upstream.ts';

/** At shutdown, how long a slow reader of the access log, or a slow collector, gets. */
const FLUSH_TIMEOUT = 2_000;

interface DataPlaneOptions extends Pick<ProxyThreadsOptions, 'settings' | 'threads' | 'startThread' | 'log'> {
  /** For the Gateways whose own settings do not say. */
  accessLog?: boolean;
  /** Instead of standard output. */
  accessLogStream?: Writable;
  /** Where spans are posted. */
  tracesUrl?: string;
  /** Takes the lines that the proxy threads log. */
  logOutput?: LineOutput;
  /** Instead of the system's resolver. */
  lookup?: Lookup;
}

/** Where the proxy threads' log, access log lines and spans go. */
interface Outputs {
  log: LineOutput | undefined;
  lines: LineOutput;
  spans: SpanExporter | undefined;
}

/** The data plane of this process: the proxy threads, and the health checks, DNS and outputs that they share. */
export class LocalDataPlane implements DataPlane {
  readonly threads: ProxyThreads;
  readonly health: HealthView;
  readonly lastGoodPairs: LastGoodPairs;
  readonly #monitor: UpstreamMonitor;
  readonly #reader: Reader;
  readonly #reportListeners: ((report: DataPlaneReport) => void)[] = [];

  static async start(options: DataPlaneOptions): Promise<LocalDataPlane> {
    const { accessLogStream = process.stdout, tracesUrl: url, logOutput, log } = options;
    await testSocketLayer(log);
    const lines = new LineOutput(accessLogStream, 'latin1');
    lines.reportDrops((dropped) => {
      log.warn({ lines: dropped }, 'standard output is not being read fast enough; dropped access log lines');
      return true;
    });
    return new LocalDataPlane(options, {
      log: logOutput,
      lines,
      spans: url ? new (await import('../base/telemetry/span-exporter.ts')).SpanExporter(url, log) : undefined,
    });
  }

  private constructor(
    { settings: given, accessLog = given.accessLog, threads, startThread, log, lookup }: DataPlaneOptions,
    readonly outputs: Outputs,
  ) {
    const onReport = (report: DataPlaneReport): void => {
      for (const listener of this.#reportListeners) listener(report);
    };
    const settings = { ...given, accessLog };
    this.threads = new ProxyThreads({ settings, threads, startThread, log, outputs, onReport });
    const { allowLocal, reserved } = settings;
    this.#monitor = new UpstreamMonitor({ apply: (it) => this.threads.apply(it), allowLocal, reserved, log, lookup });
    this.lastGoodPairs = new LastGoodPairs(log, (changes) => void this.threads.apply(changes));
    this.health = createHealthView(this.#monitor, () => this.threads.query('ejections'));
    this.#reader = new Reader(this.threads, this.health);
  }

  apply(changes: TableChanges): Promise<void> {
    return this.#monitor.apply(this.lastGoodPairs.substitute(changes));
  }

  /** Says where this replica runs, so that it prefers the endpoints that are meant for it. It may change at any time. */
  setLocality(locality: Locality): void {
    this.#monitor.setLocality(locality);
  }

  onReport(listener: (report: DataPlaneReport) => void): void {
    this.#reportListeners.push(listener);
  }

  /** `upstreams` are those whose healthy endpoints are wanted too. */
  read(upstreams: readonly string[]): Promise<Reading> {
    return this.#reader.read(upstreams);
  }

  /** Keeps serving, but asks each client to reconnect for its next request. */
  drain(): void {
    this.threads.drain();
  }

  /** Stops accepting, and gives open requests `graceMs` to finish. */
  async close(graceMs: number): Promise<void> {
    const { lines, spans } = this.outputs;
    this.#monitor.stop();
    this.lastGoodPairs.stop();
    await this.threads.close(graceMs);
    // Standard output may be stalled by other text, which is no reason to wait here.
    const logged = lines.backlog.waiting > 0 ? lines.flush() : undefined;
    await Promise.race([Promise.all([logged, spans?.flush()]), sleep(FLUSH_TIMEOUT)]);
  }
}
