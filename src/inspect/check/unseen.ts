// Whether an object that the manifests lack is certainly missing, or may reach the cluster in another way.
import type { Kind } from '../../controller/resources/kinds.ts';
import { splitKey } from '../../controller/resources/object.ts';
import { fieldsOf, textAt } from '../../controller/schemas/fields.ts';
import type { Generator } from '../../controller/sources/files/layout.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import { placeholderIn } from '../../controller/sources/files/placeholders.ts';
import type { ReadOnceResult } from '../../controller/sources/files/read-once.ts';
import type { OtherObject } from '../../controller/sources/files/repository-reader.ts';

export interface Wanted {
  kind: Kind;
  /** Absent if any object of the kind might do. */
  name?: string;
  namespace: string;
  /** Otherwise it is the referrer's own. */
  namesNamespace: boolean;
}

type Seen = Pick<OtherObject, 'kind' | 'name' | 'namespace' | 'namespaceAssumed' | 'file' | 'line' | 'leftOut'>;
type Place = Pick<Seen, 'namespace' | 'namespaceAssumed' | 'file'>;

export const PASS_NAMESPACE = 'pass --namespace, or render the manifests first';

/** They install objects of any kind. Other custom resources are taken to make only Services, named after them. */
const INSTALLERS = /^(HelmRelease|HelmChart|ResourceSet|Release|Canary|App|PackageInstall|Bundle|GitRepo)$/;
/** Kubernetes' own kinds, and well-known ones that make no Service. The layout follows those of Flux and Argo CD. */
const INERT_GROUPS =
  /^[a-z]*$|\.(x-)?k8s\.io$|toolkit\.fluxcd\.io$|(cert-manager|external-secrets|istio|traefik|cilium|envoyproxy)\.io$/;
const INERT_KINDS =
  /(Policy|Monitor|Rules?|Secret|Dashboard|Filter|Middleware|Config)$|^(Application(Set)?|AppProject|Rollout|ScaledObject)$/;
/** Whoever keeps one of these in the manifests is taken to keep the rest of its namespace there too. */
const SIGNS_OF_A_NAMESPACE = ['Service', 'Gateway', 'Deployment', 'StatefulSet', 'DaemonSet', 'Rollout'];

export class Unseen {
  readonly #seen = new Map<string, Seen[]>();
  readonly #installers: Generator[];
  readonly #operators: Generator[] = [];

  constructor(private readonly read: ReadOnceResult) {
    const admitted = [...read.files.values()].flat().map(({ kind, object, file, line, namespaceAssumed = false }) => {
      const { name, namespace = '' } = object.metadata;
      return { kind, name, namespace, namespaceAssumed, file, line };
    });
    // Another project's Gateway or Service is not one of ours.
    const others = read.others.filter((it) => it.leftOut || it.invalid || !['Service', 'Gateway'].includes(it.kind));
    for (const object of [...admitted, ...others]) {
      if (!this.#seen.get(object.kind)?.push(object)) this.#seen.set(object.kind, [object]);
    }
    this.#installers = [...read.generators];
    for (const object of read.others.filter((it) => !it.leftOut && !it.invalid)) {
      if (INSTALLERS.test(object.kind)) this.#installers.push(asGenerator(object));
      else if (!INERT_GROUPS.test(object.group) && !INERT_KINDS.test(object.kind)) {
        this.#operators.push({ ...asGenerator(object), nameParts: namesIn(object) });
      }
    }
  }

  /** Why the object may exist although the manifests lack it. Nothing if it is certainly missing. */
  whyItMayExist(referrer: Manifest, wanted: Wanted): string | undefined {
    const { kind, name, namespace, namesNamespace } = wanted;
    const namespaceAssumed = !namesNamespace && Boolean(referrer.namespaceAssumed);
    const place = { namespace, namespaceAssumed, file: referrer.file };
    const placeholder = placeholderIn(name) ?? placeholderIn(namespace);
    if (placeholder) return `${placeholder} is a placeholder`;

    const ofKind = this.#seen.get(kind) ?? [];
    const candidates = ofKind.filter(
      (it) => it.name === name || placeholderIn(it.name) || (!name && it.namespaceAssumed),
    );
    for (const it of candidates) {
      const at = `${it.file}:${it.line}`;
      if (it.namespace === namespace && it.leftOut) return `the one at ${at} cannot be read, as ${it.leftOut}`;
      if (it.namespace === namespace && placeholderIn(it.name)) return `the name at ${at} has a placeholder`;
      if (it.namespace !== namespace && (it.namespaceAssumed || namespaceAssumed)) {
        const lacking = it.namespaceAssumed ? 'it' : `the ${referrer.kind}`;
        return `it may be the one at ${at}, since ${lacking} has no namespace; ${PASS_NAMESPACE}`;
      }
    }
    const generator = this.#generatorOf(wanted, place);
    if (generator) return `${generator.title} may create it`;

    // A namesake in another namespace shows that the reference has the wrong one.
    if (ofKind.some((it) => it.name === name)) return undefined;
    const signs = kind === 'Gateway' ? [kind] : [kind, ...SIGNS_OF_A_NAMESPACE];
    if (signs.some((sign) => this.#seen.get(sign)?.some((it) => this.#shareNamespace(it, place)))) return undefined;
    return `the manifests hold no ${kind} of that namespace`;
  }

  /** What makes a Secret that the manifests lack, if they tell. */
  sourceOfSecret(key: string): string | undefined {
    const { namespace, name } = splitKey(key);
    const source = this.read.others.find(({ kind, value, ...it }) => {
      const made = textAt(value, 'spec', 'secretName') ?? textAt(value, 'spec', 'target', 'name') ?? it.name;
      return /^(Certificate|\w*Secret)$/.test(kind) && made === name && it.namespace === namespace;
    });
    if (!source) return undefined;
    const at = `${source.file}:${source.line}`;
    return source.leftOut
      ? `the one at ${at} cannot be read, as ${source.leftOut}`
      : `the ${source.kind} at ${at} creates it`;
  }

  /** The one whose name is part of the object's is the likeliest. */
  #generatorOf({ kind, name = '' }: Wanted, place: Place): Generator | undefined {
    const isNamed = (it: Generator): boolean => Boolean(it.name && name.includes(it.name));
    const possible = [...this.#installers, ...(kind === 'Service' ? this.#operators : [])].filter((it) => {
      if (it.nameParts && !it.nameParts.some((part) => name.includes(part))) return false;
      if (it.anywhere || (it.namespace === place.namespace && !place.namespaceAssumed)) return true;
      if (it.namespace && !place.namespaceAssumed) return false;
      return isNamed(it) || this.read.layout.areTogether(it.file, place.file);
    });
    return possible.find(isNamed) ?? possible.find((it) => !it.anywhere) ?? possible[0];
  }

  #shareNamespace(a: Place, b: Place): boolean {
    if (a.namespace !== b.namespace) return false;
    return !(a.namespaceAssumed || b.namespaceAssumed) || this.read.layout.areTogether(a.file, b.file);
  }
}

function asGenerator({ kind, name, namespace, namespaceAssumed, file, line, value }: OtherObject): Generator {
  const target = textAt(value, 'spec', 'targetNamespace') ?? (namespaceAssumed ? undefined : namespace);
  const anywhere = kind === 'ResourceSet' || placeholderIn(target) !== undefined;
  return { title: `${kind} ${name} at ${file}:${line}`, file, name, namespace: target, anywhere };
}

/** Such as `db-rw` for a Cluster `db`, `prometheus-operated` for any Prometheus, or a name that its settings give. */
function namesIn({ kind, name, value }: OtherObject): string[] {
  const settings = [...fieldsOf(value.spec)].filter(([path]) => /name(override)?$/i.test(String(path.at(-1))));
  const parts = [kind.toLowerCase(), name, ...settings.flatMap(([, setting]) => textAt(setting) ?? [])];
  return parts.map((part) => (placeholderIn(part) ? '' : part));
}
