import type { Logger } from '../../../base/telemetry/logger.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode, messageOf } from '../../kube/errors.ts';
import type { PodId } from '../../kube/token-review.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import { PORTS_ANNOTATION, type PortReport } from '../../resources/dedicated-proxy.ts';

/** The pause after a Pod's first write. It doubles with each write, and halves with each quiet `MAX_PAUSE_MS`. */
const FIRST_PAUSE_MS = 50;
const MAX_PAUSE_MS = 10_000;

interface Reporter {
  pod: PodId;
  wanted?: string;
  written?: string;
  writtenAt: number;
  pauseMs: number;
}

/** Stores each proxy's port report on its Pod, where the leader reads it. Every replica does so for its own streams. */
export class PodPorts {
  /** By the Pod's uid. */
  readonly #reporters = new Map<string, Reporter>();
  readonly #queue: WorkQueue;

  constructor(
    private readonly client: KubeClient,
    log: Logger,
  ) {
    this.#queue = new WorkQueue({
      concurrency: 4,
      work: (uid) => this.#write(uid),
      ownerOf: (uid) => this.#reporters.get(uid)?.pod.namespace,
      failed: (uid, error, failures) => {
        const { namespace, name: pod } = this.#reporters.get(uid)?.pod ?? {};
        if (failures === 1)
          log.warn({ namespace, pod, cause: messageOf(error) }, "cannot store a proxy's ports; retrying");
      },
    });
  }

  /** For one stream. After `close` nothing more is written, since another replica may have a newer report. */
  of(pod: PodId): { report(ports: PortReport): void; close(): void } {
    const { writtenAt = performance.now(), pauseMs = 0 } = this.#reporters.get(pod.uid) ?? {};
    const reporter: Reporter = { pod, writtenAt, pauseMs };
    this.#reporters.set(pod.uid, reporter);
    const isCurrent = (): boolean => this.#reporters.get(pod.uid) === reporter;
    return {
      report: (ports) => {
        const text = JSON.stringify(ports);
        if (!isCurrent() || text === reporter.wanted) return;
        reporter.wanted = text;
        this.#queue.add(pod.uid);
      },
      close: () => {
        reporter.wanted = undefined;
        // Its pause outlasts the stream, or a proxy could shed it by reconnecting.
        setTimeout(() => isCurrent() && this.#reporters.delete(pod.uid), MAX_PAUSE_MS).unref();
      },
    };
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  async #write(uid: string): Promise<void> {
    const reporter = this.#reporters.get(uid);
    if (!reporter?.wanted || reporter.wanted === reporter.written) return;
    const { pod, wanted, pauseMs } = reporter;
    const quietMs = performance.now() - reporter.writtenAt;
    if (quietMs < pauseMs) return this.#queue.addAfter(uid, pauseMs - quietMs);
    const doubled = pauseMs * 2 ** (1 - Math.floor(Math.max(0, quietMs - pauseMs) / MAX_PAUSE_MS));
    reporter.pauseMs = Math.min(Math.max(doubled, FIRST_PAUSE_MS), MAX_PAUSE_MS);
    reporter.writtenAt = performance.now();
    // A write that fails may have been applied all the same.
    reporter.written = undefined;

    const target = { group: '', version: 'v1', plural: 'pods', namespace: pod.namespace, name: pod.name };
    // A uid cannot be changed, so this fails on another Pod of the same name.
    const body = { metadata: { uid, annotations: { [PORTS_ANNOTATION]: wanted } } };
    await this.client.call('patch', target, { body, metadataOnly: true }).catch((error) => {
      if (!hasCode(error, 404)) throw error;
    });
    reporter.written = wanted;
  }
}
