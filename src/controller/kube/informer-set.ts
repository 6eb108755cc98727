import type { ApiResource } from './api.ts';
import type { Informer } from './informer.ts';

/** Stands for every namespace, and for a cluster-scoped resource. */
export const CLUSTER_WIDE = '';

/** Follows one resource with an informer for each namespace, because a Role allows no list or watch beyond its own. */
export class InformerSet {
  readonly #informers = new Map<string, Informer>();
  #resource: ApiResource | undefined;
  #covering = false;

  constructor(private readonly create: (namespace: string) => Informer) {}

  /** Whether the namespaces are known, and each has been listed once. */
  get synced(): boolean {
    return this.#covering && [...this.#informers.values()].every(({ synced }) => synced);
  }

  /** Whether every namespace is being kept up to date at this moment. */
  get healthy(): boolean {
    const following = this.#covering && this.#resource !== undefined;
    return following && [...this.#informers.values()].every(({ healthy }) => healthy);
  }

  /** Sets the namespaces to follow. The objects of any other are removed. */
  cover(namespaces: readonly string[]): void {
    this.#covering = true;
    for (const [namespace, informer] of this.#informers) {
      if (namespaces.includes(namespace)) continue;
      this.#informers.delete(namespace);
      informer.clear();
    }
    for (const namespace of namespaces) {
      if (this.#informers.has(namespace)) continue;
      const informer = this.create(namespace);
      this.#informers.set(namespace, informer);
      if (this.#resource) informer.follow({ ...this.#resource, namespace });
    }
  }

  /** Call it again to move to another version of the resource. */
  follow(resource: ApiResource): void {
    this.#resource = resource;
    for (const [namespace, informer] of this.#informers) informer.follow({ ...resource, namespace });
  }

  /** For a resource that no longer exists. */
  clear(): void {
    this.#resource = undefined;
    for (const informer of this.#informers.values()) informer.clear();
  }
}
