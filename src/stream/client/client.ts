import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../base/backoff.ts';
import type { Logger } from '../../base/telemetry/logger.ts';
import type { PortReport } from '../../controller/resources/dedicated-proxy.ts';
import type { Reading } from '../../table/reading.ts';
import type { TableChanges } from '../../table/table.ts';
import type { Locality } from '../../table/upstream.ts';
import { HEARTBEAT_MS, type Link } from '../format/link.ts';
import type { ControllerMessage, ProxyMessage } from '../format/messages.ts';
import { type ControllerAccess, type Credentials, dial, MAX_BACKOFF_MS, readCredentials } from './dial.ts';
import { fitReading } from './fit-reading.ts';
import { ReceivedTable } from './received-table.ts';

/** A stream that lasted this long was a success, however it ended. */
const MIN_HEALTHY_STREAM_MS = 5_000;

export interface StreamClientOptions {
  controller: ControllerAccess;
  /** Takes changes in the order of the calls, and resolves when they are live. The first call has a whole table. */
  apply(changes: TableChanges): Promise<void>;
  /** `apply` has rejected, so the state of the proxy is unknown. */
  onFailure(error: unknown): void;
  /** The controller has said where this Pod runs. */
  onLocality?(locality: Locality): void;
  /** What the page is told. Without it, `read` goes unanswered. */
  read?(upstreams: readonly string[]): Promise<Reading>;
  log: Logger;
}

interface Stream {
  link: Link<ProxyMessage>;
  /** What the controller was last sent. */
  token: string;
  ports?: string;
  /** Whether its snapshot is live. */
  synced: boolean;
}

/** Keeps a proxy's table in sync with any replica of the controller. Without one, it changes nothing. */
export class StreamClient {
  readonly #table: ReceivedTable;
  readonly #stopped = new AbortController();
  readonly #links = new Set<Link<ProxyMessage>>();
  readonly #tokenCheck: NodeJS.Timeout;
  #stream: Stream | undefined;
  /** Resolves when every commit so far is live. */
  #applied: Promise<unknown> = Promise.resolve();
  #ports: PortReport | undefined;
  /** The bundle that the controller last sent, which counts until the file no longer holds `file`. */
  #trust: { file: string; bundle: string } | undefined;

  constructor(private readonly options: StreamClientOptions) {
    this.#table = new ReceivedTable(options.log);
    this.#tokenCheck = setInterval(() => void this.#renewToken(), options.controller.heartbeatMs ?? HEARTBEAT_MS);
    void this.#run();
  }

  get connected(): boolean {
    return this.#stream?.synced === true && this.#stream.link.open;
  }

  get unsupportedEntries(): number {
    return this.#table.unsupportedEntries;
  }

  /** The newest report goes to this replica and to each later one. */
  reportPorts(ports: PortReport): void {
    this.#ports = ports;
    this.#sendPorts();
  }

  stop(): void {
    this.#stopped.abort();
    clearInterval(this.#tokenCheck);
    for (const link of this.#links) link.close('the proxy is stopping');
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopped;
    let failures = 0;
    let reported: string | undefined;
    while (!signal.aborted) {
      const previous = this.#stream;
      const startedAt = performance.now();
      const cause = await this.#follow().catch((error: Error) => error.message);
      const welcomed = this.#stream !== previous;
      if (signal.aborted) return;
      failures = welcomed && performance.now() - startedAt > MIN_HEALTHY_STREAM_MS ? 1 : failures + 1;
      if (cause === undefined) this.options.log.info('this replica of the controller is stopping; finding another');
      else if (welcomed || cause !== reported)
        this.options.log.warn({ cause }, 'no stream from the controller; retrying');
      reported = cause;
      await sleep(backoffMs(failures, MAX_BACKOFF_MS), undefined, { signal }).catch(() => {});
    }
  }

  /** Resolves to why the connection ended, or to nothing at a handover, which leaves it open. */
  async #follow(): Promise<string | undefined> {
    const { controller, onLocality, log } = this.options;
    const { token, ca } = await readCredentials(controller);
    this.#stopped.signal.throwIfAborted();
    return new Promise((resolve) => {
      const link = dial(controller, this.#withTrust({ token, ca }), (message, line) => {
        if (message.type === 'welcome') {
          this.#stream?.link.close('another replica has taken over');
          this.#stream = stream;
          this.#table.rollBack();
          log.info({ gateway: message.gateway, version: message.version }, 'connected to the controller');
        } else if (this.#stream !== stream) return;
        else if (message.type === 'entry') this.#table.stage(message, line);
        else if (message.type === 'commit') this.#commit(stream, message);
        else if (message.type === 'trust') void this.#learnTrust(message.bundle, ca);
        else if (message.type === 'locality') onLocality?.({ zone: message.zone, node: message.node });
        else if (message.type === 'read') this.#sendReading(stream, message.upstreams);
        else if (message.type === 'handover') resolve(undefined);
      });
      const stream: Stream = { link, token, synced: false };
      this.#links.add(link);
      void link.closed.then((cause) => {
        this.#links.delete(link);
        resolve(cause);
      });
    });
  }

  #commit(stream: Stream, { number, snapshot = false }: Extract<ControllerMessage, { type: 'commit' }>): void {
    const applied = this.options.apply(this.#table.commit(snapshot));
    this.#applied = Promise.all([this.#applied, applied]).then(() => {
      stream.synced = true;
      stream.link.send({ type: 'ack', number });
      if (snapshot) this.#sendPorts();
    }, this.options.onFailure);
  }

  #sendReading({ link }: Stream, upstreams: readonly string[]): void {
    this.options.read?.(upstreams).then(
      (reading) => link.send({ type: 'reading', ...fitReading(reading) }),
      (err) => this.options.log.error({ err }, 'could not send the controller a reading'),
    );
  }

  #sendPorts(): void {
    const [stream, ports] = [this.#stream, this.#ports];
    if (!stream?.synced || !ports || stream.ports === JSON.stringify(ports)) return;
    stream.ports = JSON.stringify(ports);
    stream.link.send({ type: 'ports', ...ports });
  }

  /** The kubelet takes a minute or two to update the file, and a certificate may be replaced at once. */
  async #learnTrust(bundle: string, fileAtConnect: string): Promise<void> {
    const trust = { file: fileAtConnect, bundle };
    this.#trust = trust;
    trust.file = (await readCredentials(this.options.controller).catch(() => undefined))?.ca ?? fileAtConnect;
  }

  #withTrust({ token, ca }: Credentials): Credentials {
    return { token, ca: this.#trust?.file === ca ? `${ca}\n${this.#trust.bundle}` : ca };
  }

  /** The controller reviews the token again from time to time, and the one that opened the stream will expire. */
  async #renewToken(): Promise<void> {
    const token = (await readCredentials(this.options.controller).catch(() => undefined))?.token;
    const stream = this.#stream;
    if (!stream || token === undefined || token === stream.token) return;
    stream.token = token;
    stream.link.send({ type: 'token', token });
  }
}
