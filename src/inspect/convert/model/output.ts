// The objects that one host becomes, and their names.
import { shortHash } from '../../../base/short-hash.ts';
import { GATEWAY_GROUP } from '../../../controller/resources/names.ts';
import type { Model } from '../../model/model.ts';
import { NOTES, type Noted } from './yaml.ts';

/**
 * In the order in which to apply them. A policy goes before its target, which would otherwise be served without it, and
 * everything else before what refers to it.
 */
const API_VERSIONS = {
  ReferenceGrant: `${GATEWAY_GROUP}/v1beta1`,
  Filter: 'headgate.dev/v1alpha1',
  BackendPolicy: 'headgate.dev/v1alpha1',
  BackendTLSPolicy: `${GATEWAY_GROUP}/v1`,
  TrafficPolicy: 'headgate.dev/v1alpha1',
  ListenerSet: `${GATEWAY_GROUP}/v1`,
  GRPCRoute: `${GATEWAY_GROUP}/v1`,
  HTTPRoute: `${GATEWAY_GROUP}/v1`,
};
/** Leaves room for a hash and a number within the API's 253. */
const MAX_NAME_LENGTH = 220;

export type OutputKind = keyof typeof API_VERSIONS;

export interface OutputObject extends Noted {
  apiVersion: string;
  kind: OutputKind;
  metadata: { name: string; namespace: string };
  spec: object;
}

/** Leaves a whole host unconverted. Its message says what the Gateway API cannot express, or what the input lacks. */
export class Unconvertible extends Error {}

export function idOf({ kind, metadata }: Pick<OutputObject, 'kind' | 'metadata'>): string {
  return `${kind} ${metadata.namespace}/${metadata.name}`;
}

/** Names hold the host, so that hosts which are converted in separate runs do not overwrite each other's objects. */
export function nameOfHost(hostname: string): string {
  return hostname.replace(/^\*/, 'wildcard') || 'any-host';
}

export class HostOutput {
  /** What changes for the host as a whole. */
  readonly notes = new Set<string>();
  readonly #objects = new Map<string, OutputObject>();

  /** `specs` has those of every host's objects, by `idOf`. */
  constructor(
    private readonly store: Model['store'],
    private readonly specs: Map<string, string>,
  ) {}

  /** Gives the object's name: `wanted`, with a number if the input or another spec has that. */
  add(kind: OutputKind, namespace: string, wanted: string, spec: object, notes: readonly string[] = []): string {
    const base =
      wanted.length > MAX_NAME_LENGTH
        ? `${wanted.slice(0, MAX_NAME_LENGTH).replace(/[.-]+$/, '')}-${shortHash(wanted)}`
        : wanted;
    const text = JSON.stringify(spec);
    for (let count = 1; ; count++) {
      const metadata = { name: count === 1 ? base : `${base}-${count}`, namespace };
      const id = idOf({ kind, metadata });
      if (this.store[kind].peek(`${namespace}/${metadata.name}`) || (this.specs.get(id) ?? text) !== text) continue;
      this.specs.set(id, text);
      const earlier = this.#objects.get(id)?.[NOTES] ?? [];
      this.#objects.set(id, { apiVersion: API_VERSIONS[kind], kind, metadata, spec, [NOTES]: [...earlier, ...notes] });
      return metadata.name;
    }
  }

  /** A Filter is left out if the rule that asked for it was. */
  get objects(): OutputObject[] {
    const used = [...this.#objects.values()].flatMap(({ metadata: { namespace }, spec }) =>
      filtersNamedIn(spec).map((name) => idOf({ kind: 'Filter', metadata: { namespace, name } })),
    );
    const all = [...this.#objects.values()].filter((it) => it.kind !== 'Filter' || used.includes(idOf(it)));
    return Object.keys(API_VERSIONS).flatMap((kind) => all.filter((it) => it.kind === kind));
  }
}

function filtersNamedIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  if ('kind' in value && value.kind === 'Filter' && 'name' in value) return [String(value.name)];
  return Object.values(value).flatMap(filtersNamedIn);
}
