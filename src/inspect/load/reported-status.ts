// The status that Headgate has written in a cluster. It reflects plugins, flags and objects that are unknown here.
import type { Kind } from '../../controller/resources/kinds.ts';
import { CONTROLLER_NAME, DEFAULT_GATEWAY_CLASS, HEADGATE_GROUP } from '../../controller/resources/names.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { type ParentId, resolveParentRef } from '../../controller/resources/parent-refs.ts';
import type { ParentRef, RouteObject } from '../../controller/resources/routes.ts';
import { type Condition, type StatusAddress, statusKey } from '../../controller/resources/status.ts';
import type { Snapshot } from '../../controller/sources/cluster/snapshot.ts';
import { conditionPrefix } from '../../controller/writers/status/attribution.ts';
import { ROUTE_KINDS } from '../model/model.ts';
import type { CompileOptions } from './offline.ts';

interface StoredStatus {
  addresses?: StatusAddress[];
  conditions?: Condition[];
  listeners?: { name: string; conditions?: Condition[] }[];
  parents?: { parentRef: ParentRef; controllerName: string; conditions?: Condition[] }[];
}

/** A parent of a route that is Headgate's, or that nothing shows to be another controller's. */
export interface ReportedParent extends ParentId {
  ref: ParentRef;
  /** `stale` if the route has changed since Headgate wrote it. */
  state: 'current' | 'stale' | 'absent';
  conditions: Condition[];
}

export interface ReportedRoute {
  kind: (typeof ROUTE_KINDS)[number];
  object: RouteObject;
  parents: ReportedParent[];
}

export class ReportedStatus {
  /** The names that Headgate runs with. */
  readonly controllers: ReadonlySet<string>;
  /** The names of the other controllers that have written to a route. */
  readonly foreign: ReadonlySet<string>;
  /** Headgate's GatewayClasses. */
  readonly classes: ReadonlySet<string>;
  /** Every route that was read, by `statusKey`. */
  readonly routes: ReadonlyMap<string, ReportedRoute>;

  constructor(
    private readonly snapshot: Snapshot,
    options: Pick<CompileOptions, 'controllerName' | 'class'>,
  ) {
    const { store } = snapshot;
    const routes = ROUTE_KINDS.flatMap((kind) =>
      [...store[kind].entries()].map(([key, object]) => ({ id: statusKey(kind, key), kind, object })),
    );
    const entries = routes.flatMap(({ kind, object }) => this.#entries(kind, object));
    const classOf = ({ parent }: (typeof entries)[number]) =>
      parent.kind === 'Gateway' ? store.Gateway.peek(parent.key)?.spec.gatewayClassName : undefined;
    const named = [...(snapshot.covers('GatewayClass') ? [] : [DEFAULT_GATEWAY_CLASS]), ...(options.class ?? [])];

    const recognised = [
      ...[...store.GatewayClass.entries()]
        .filter(([name]) => this.#stored('GatewayClass', name).conditions?.some((it) => /^Headgate /.test(it.message)))
        .map(([, { spec }]) => spec.controllerName),
      ...entries
        .filter((it) => isHeadgates(it) || named.some((name) => name === classOf(it)))
        .map(({ controllerName }) => controllerName),
    ];
    // A name that was asked for picks one release among several.
    const { controllerName } = options;
    this.controllers = new Set([controllerName, ...(controllerName === CONTROLLER_NAME ? recognised : [])]);
    this.foreign = new Set(entries.map((it) => it.controllerName).filter((name) => !this.controllers.has(name)));
    this.classes = new Set([
      ...named,
      ...[...store.GatewayClass.entries()].flatMap(([name, { spec }]) =>
        this.controllers.has(spec.controllerName) ? name : [],
      ),
      ...entries
        .flatMap((it) => (this.controllers.has(it.controllerName) && classOf(it)) || [])
        .filter(() => !snapshot.covers('GatewayClass')),
    ]);
    this.routes = new Map(
      routes.map(({ id, kind, object }) => [id, { kind, object, parents: this.#parents(kind, object) }]),
    );
  }

  addresses(gateway: string): string[] {
    return this.#stored('Gateway', gateway).addresses?.map(({ value }) => value) ?? [];
  }

  /** The conditions of an object, or of one of its listeners, that describe it as it is now. */
  current(kind: Kind, key: string, listener?: string): Condition[] {
    const status = this.#stored(kind, key);
    const { conditions = [] } = (listener ? status.listeners?.find(({ name }) => name === listener) : status) ?? {};
    const generation = this.snapshot.store[kind].peek(key)?.metadata.generation;
    const prefixes = new Set([...this.controllers].map((name) => conditionPrefix(kind, name)));
    return [...prefixes].flatMap((prefix) =>
      conditions
        .filter((it) => it.type.startsWith(prefix) && isCurrent(it, generation))
        .map((it) => ({ ...it, type: it.type.slice(prefix.length) })),
    );
  }

  #stored(kind: Kind, key: string): StoredStatus {
    return this.snapshot.statuses.get(statusKey(kind, key)) ?? {};
  }

  #entries(kind: Kind, { metadata }: RouteObject) {
    return (this.#stored(kind, objectKey(metadata)).parents ?? []).flatMap(({ conditions = [], ...entry }) => {
      const parent = resolveParentRef(entry.parentRef, metadata.namespace);
      return parent ? { ...entry, conditions, parent } : [];
    });
  }

  #parents(kind: Kind, route: RouteObject): ReportedParent[] {
    const { metadata, spec } = route;
    const entries = this.#entries(kind, route);
    const written = (spec.parentRefs ?? []).flatMap((ref) => {
      const parent = resolveParentRef(ref, metadata.namespace);
      return parent ? { parentRef: ref, parent } : [];
    });
    const byDefault = entries.filter(
      ({ parent }) => spec.useDefaultGateways && !written.some((it) => isSameParent(it.parent, parent)),
    );
    return [...written, ...byDefault].flatMap(({ parentRef: ref, parent }): ReportedParent | [] => {
      const all = entries.filter((it) => isSameParent(it.parent, parent));
      const ours = all.filter(({ controllerName }) => this.controllers.has(controllerName));
      if (ours.length === 0) {
        const gateway = parent.kind === 'Gateway' ? this.snapshot.store.Gateway.peek(parent.key) : undefined;
        const isForeign = gateway ? !this.classes.has(gateway.spec.gatewayClassName) : all.length > 0;
        return isForeign ? [] : { ...parent, ref, state: 'absent', conditions: [] };
      }
      const { conditions = [] } =
        ours.find(({ parentRef }) => parentRef.sectionName === ref.sectionName && parentRef.port === ref.port) ?? {};
      const current = conditions.length > 0 && conditions.every((it) => isCurrent(it, metadata.generation));
      return { ...parent, ref, state: current ? 'current' : 'stale', conditions };
    });
  }
}

function isSameParent(a: Pick<ParentId, 'kind' | 'key'>, b: Pick<ParentId, 'kind' | 'key'>): boolean {
  return a.kind === b.kind && a.key === b.key;
}

function isHeadgates({ controllerName, conditions }: { controllerName: string; conditions: Condition[] }): boolean {
  return /headgate/i.test(controllerName) || conditions.some(({ type }) => type.startsWith(`${HEADGATE_GROUP}/`));
}

/** The CRDs give a new Gateway conditions that have no generation. */
function isCurrent({ observedGeneration }: Partial<Condition>, generation: number | undefined): boolean {
  return observedGeneration === undefined || observedGeneration === generation;
}
