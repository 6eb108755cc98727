import type { Collection, Sources } from '../engine/collection.ts';
import type { Index } from '../engine/collection-index.ts';
import type { Fetch } from '../engine/derived.ts';
import type { BackendTLSPolicy, ReferenceGrant } from '../resources/gateway.ts';
import type { Kind, Resources } from '../resources/kinds.ts';
import { indexPolicyTargets } from './backends/policy-targets.ts';
import type { TlsVerdict } from './backends/tls-verdicts.ts';
import { outlineUpstreams, type UpstreamOutline } from './backends/upstream-backend.ts';
import type { ReconcilerOptions, Trust } from './options.ts';
import type { FilterState } from './plugins/filters.ts';
import { indexGrants } from './references/grants.ts';
import type { KeyPairProof } from './references/key-pairs.ts';
import type { ScriptStanding } from './scripts/scripts.ts';

/** What references are resolved against. */
export interface Inputs {
  /** Secrets and ConfigMaps are loaded on demand: read them by key, and never index them. */
  store: Sources<Resources>;
  grants: Index<ReferenceGrant>;
  tlsPoliciesByTarget: Index<BackendTLSPolicy>;
  upstreamOutlines: Collection<UpstreamOutline>;
  suppliedServers: ReconcilerOptions['suppliedServers'];
  filters: Collection<FilterState>;
  scripts: Collection<ScriptStanding>;
  /** A proof takes milliseconds, and one Gateway may name a Secret thousands of times. */
  keyPairs: WeakMap<Resources['Secret'], KeyPairProof>;
  /** By policy target. Only routes have it, as it is derived from the rest. */
  tlsVerdicts?: Collection<TlsVerdict>;
  allowExternalName: boolean;
  trustUnseen?: Trust;
}

/** The object that makes a reference, and its means to follow one. */
export interface Referrer {
  kind: Kind;
  namespace: string;
  inputs: Inputs;
  fetch: Fetch;
}

export function createInputs(
  store: Sources<Resources>,
  options: ReconcilerOptions,
  filters: Inputs['filters'],
  scripts: Inputs['scripts'],
): Inputs {
  return {
    filters,
    scripts,
    store,
    keyPairs: new WeakMap(),
    grants: indexGrants(store.ReferenceGrant),
    tlsPoliciesByTarget: indexPolicyTargets(store.BackendTLSPolicy),
    upstreamOutlines: outlineUpstreams(store.Upstream, options.allowLocalUpstreams ?? false),
    suppliedServers: options.suppliedServers,
    allowExternalName: options.allowExternalName,
    trustUnseen: options.trustUnseen,
  };
}
