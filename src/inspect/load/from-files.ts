import type { IngressOptions } from '../../controller/resources/ingress.ts';
import type { Kind } from '../../controller/resources/kinds.ts';
import { DEFAULT_GATEWAY_CLASS } from '../../controller/resources/names.ts';
import { statusKey } from '../../controller/resources/status.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import type { ManifestProblem } from '../../controller/sources/files/problem.ts';
import { type ReadOnceResult, readOnce } from '../../controller/sources/files/read-once.ts';
import type { RepositoryOptions } from '../../controller/sources/files/repository-reader.ts';
import type { Evidence } from '../check/doubts.ts';
import { clash, variantFindings } from '../check/duplicates.ts';
import type { Finding } from '../check/finding.ts';
import { addMissingParents, checkClasses, PLACEHOLDER_CLASS } from '../check/parents.ts';
import { addStandIns } from '../check/stand-ins.ts';
import { Unseen } from '../check/unseen.ts';
import { assumeGateway, assumeServices, servedIngresses } from './ingress-assumptions.ts';
import { type CompileOptions, type InferredSettings, Offline } from './offline.ts';

export interface FileOptions extends CompileOptions, RepositoryOptions {
  /** Makes up the Services and grants that may exist unseen, and allows an object to have a variant for each cluster. */
  assumeUnseen?: boolean;
  /** `ingress` is only a guess, so it holds only if it selects some Ingress. */
  ingressAssumed?: boolean;
  /** Makes up the Services of Ingresses, in the namespaces of which the files have no Service. */
  assumeServices?: boolean;
  /** For a caller that knows more than the files tell. */
  unseen?: Unseen;
  /** Whether a Secret or a ConfigMap that the files lack is known not to exist. */
  isDeleted?: (kind: Kind, key: string) => boolean;
  inferred?: InferredSettings;
}

export interface FromFiles extends Evidence, Pick<ReadOnceResult, 'others'> {
  /** Absent if Ingresses were left out. */
  ingress?: IngressOptions;
  problems: ManifestProblem[];
  /** What had to be assumed or left out. */
  findings: Finding[];
}

/** `addParents` makes up the Gateways that routes name and the files lack. */
export async function compileFiles(paths: string[], options: FileOptions, addParents: boolean): Promise<FromFiles> {
  return compileManifests(await readOnce(paths, process.stdin, options), options, addParents);
}

export async function compileManifests(
  read: ReadOnceResult,
  options: FileOptions,
  addParents: boolean,
): Promise<FromFiles> {
  const { files, problems, layout, others } = read;
  const { unseen = new Unseen(read) } = options;
  const offline = new Offline(options);
  const { store } = offline;
  const manifests = new ManifestSet(store);
  manifests.update(files);
  const implied = manifests.find('GatewayClass', DEFAULT_GATEWAY_CLASS) ? [] : [DEFAULT_GATEWAY_CLASS];
  offline.assumeClasses([...implied, ...(options.class ?? [])]);
  const { ingress: wanted, ingressAssumed } = options;
  const ingress = wanted && (!ingressAssumed || servedIngresses(store, wanted).length > 0) ? wanted : undefined;
  if (ingress && options.assumeServices) assumeServices(store, ingress);
  const standIns = options.assumeUnseen ? addStandIns(store, manifests, unseen) : [];
  offline.assumeEndpoints();

  const findings = checkClasses(store, manifests, options.controllerName);
  const refused = new Set(problems.flatMap(({ object }) => object ?? []));
  if (addParents || ingress) offline.assumeClasses([PLACEHOLDER_CLASS]);
  if (ingress && !store.Gateway.peek(ingress.gateway)) assumeGateway(store, ingress.gateway);
  const missing = addParents ? addMissingParents(store, manifests, refused, unseen) : [];
  const trusted = new Map<string, string>();
  const model = await offline.compile(
    (kind, key) => {
      if (options.isDeleted?.(kind, key)) return false;
      const id = `${kind} ${key}`;
      if (!refused.has(id) && !trusted.has(id)) trusted.set(id, describeTrusted(unseen, kind, key));
      return true;
    },
    ingress,
    options.inferred,
  );
  const messages = ingress ? describeAssumptions(ingress, options, manifests) : [...trusted.values()].sort();
  const assumed = messages.map((message): Finding => ({ level: 'note', reason: 'NotInManifests', message }));

  const unchecked = read.remarks.filter(({ reason }) => reason !== 'ExperimentalField');
  const isOurs = ({ kind, key }: Manifest): boolean => model.statuses.peek(statusKey(kind, key)) !== undefined;
  const mayClash = (a: Manifest, b: Manifest): boolean => !options.assumeUnseen || clash(layout, a, b);
  return {
    ...{ model, manifests, layout, others, unseen, ingress },
    problems: [...problems, ...manifests.duplicates(mayClash)],
    findings: [
      ...unchecked.map((remark): Finding => ({ level: 'note', ...remark })),
      ...findings,
      ...missing,
      ...standIns.flatMap(({ referrer, finding }) => (isOurs(referrer) ? finding : [])),
      ...(options.assumeUnseen ? variantFindings(layout, manifests, isOurs) : []),
      ...assumed,
    ],
  };
}

function describeTrusted(unseen: Unseen, kind: string, key: string): string {
  const source = kind === 'Secret' ? unseen.sourceOfSecret(key) : undefined;
  return `${kind} ${key} is not in the manifests, and is assumed to exist and to be valid${source ? `: ${source}` : ''}`;
}

/** A cluster's Ingresses name hundreds of Secrets, so those are not listed. */
function describeAssumptions(
  { classes, gateway, configMap }: IngressOptions,
  { ingressAssumed, assumeServices }: FileOptions,
  manifests: ManifestSet,
): string[] {
  const kinds = assumeServices ? 'Services, Secrets and ConfigMaps' : 'Secrets and ConfigMaps';
  return [
    ingressAssumed &&
      `Headgate is assumed to serve the Ingresses of class ${classes.join(', ')}; to choose, pass --ingress-class`,
    !manifests.find('Gateway', gateway) &&
      `Gateway ${gateway} is assumed to be like the chart's: HTTP on 80 and HTTPS on 443, for all namespaces`,
    configMap &&
      !manifests.find('ConfigMap', configMap) &&
      `ConfigMap ${configMap} is not in the manifests, and is assumed to be empty`,
    `the ${kinds} that were not given are assumed to exist and to be valid`,
  ].flatMap((message) => message || []);
}
