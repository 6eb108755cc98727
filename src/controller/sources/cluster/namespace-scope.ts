import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Mirror } from '../../kube/informer.ts';
import { CLUSTER_WIDE, type InformerSet } from '../../kube/informer-set.ts';

/**
 * Points informers at the watched namespaces. It mirrors Namespaces and leaves out those that do not exist: a deleted
 * one takes its Role along, and the 403s would delay every new replica.
 */
export class NamespaceScope implements Mirror {
  readonly #existing = new Set<string>();
  readonly #members = new Map<InformerSet, readonly string[]>();
  #listed = false;

  /** Without `watched`, all namespaces are. */
  constructor(
    private readonly watched: readonly string[] | undefined,
    private readonly log: Logger,
  ) {}

  includes(namespace: string): boolean {
    return this.watched?.includes(namespace) ?? true;
  }

  /** `extra` names namespaces to follow even though they are not watched. */
  add(informers: InformerSet, extra: readonly string[] = []): void {
    this.#members.set(informers, extra);
    if (!this.watched) informers.cover([CLUSTER_WIDE]);
    else if (this.#listed) informers.cover([...this.#existing, ...extra]);
  }

  put(namespace: string): void {
    if (!this.watched?.includes(namespace) || this.#existing.has(namespace)) return;
    this.#existing.add(namespace);
    this.#update();
  }

  remove(namespace: string): void {
    if (this.#existing.delete(namespace)) this.#update();
  }

  listed(): void {
    this.#listed = true;
    const namespaces = this.watched?.filter((namespace) => !this.#existing.has(namespace));
    if (namespaces?.length) this.log.warn({ namespaces }, 'some of --watch-namespaces do not exist');
    this.#update();
  }

  #update(): void {
    for (const [informers, extra] of this.#members) this.add(informers, extra);
  }
}
