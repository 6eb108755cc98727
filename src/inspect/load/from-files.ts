import type { IngressOptions } from '../../controller/resources/ingress.ts';
import { DEFAULT_GATEWAY_CLASS } from '../../controller/resources/names.ts';
import { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import type { ManifestProblem } from '../../controller/sources/files/problem.ts';
import { type ReadOnceResult, readOnce } from '../../controller/sources/files/read-once.ts';
import type { Finding } from '../check/finding.ts';
import { addMissingParents, checkClasses, PLACEHOLDER_CLASS } from '../check/parents.ts';
import type { Model } from '../model/model.ts';
import { assumeGateway, assumeServices, servedIngresses } from './ingress-assumptions.ts';
import { type CompileOptions, Offline } from './offline.ts';

export interface FileOptions extends CompileOptions {
  /** `ingress` is only a guess, so it holds only if it selects some Ingress. */
  ingressAssumed?: boolean;
  /** Makes up the Services of Ingresses, in the namespaces of which the files have no Service. */
  assumeServices?: boolean;
}

export interface FromFiles {
  model: Model;
  manifests: ManifestSet;
  /** Absent if Ingresses were left out. */
  ingress?: IngressOptions;
  problems: ManifestProblem[];
  /** What had to be assumed or left out. */
  findings: Finding[];
}

/** `addParents` makes up the Gateways that routes name and the files lack. */
export async function compileFiles(paths: string[], options: FileOptions, addParents: boolean): Promise<FromFiles> {
  return compileManifests(await readOnce(paths, process.stdin), options, addParents);
}

export async function compileManifests(
  { files, problems }: ReadOnceResult,
  options: FileOptions,
  addParents: boolean,
): Promise<FromFiles> {
  const offline = new Offline(options);
  const { store } = offline;
  const manifests = new ManifestSet(store);
  manifests.update(files);
  const implied = manifests.find('GatewayClass', DEFAULT_GATEWAY_CLASS) ? [] : [DEFAULT_GATEWAY_CLASS];
  offline.assumeClasses([...implied, ...(options.class ?? [])]);
  const { ingress: wanted, ingressAssumed } = options;
  const ingress = wanted && (!ingressAssumed || servedIngresses(store, wanted).length > 0) ? wanted : undefined;
  if (ingress && options.assumeServices) assumeServices(store, ingress);
  offline.assumeEndpoints();

  const findings = checkClasses(store, manifests, options.controllerName);
  const refused = new Set(problems.flatMap(({ object }) => object ?? []));
  if (addParents || ingress) offline.assumeClasses([PLACEHOLDER_CLASS]);
  if (ingress && !store.Gateway.peek(ingress.gateway)) assumeGateway(store, ingress.gateway);
  const missing = addParents ? addMissingParents(store, manifests, refused) : [];
  const unseen = new Set<string>();
  const model = await offline.compile((kind, key) => {
    if (!refused.has(`${kind} ${key}`)) unseen.add(`${kind} ${key}`);
    return true;
  }, ingress);
  const messages = ingress
    ? describeAssumptions(ingress, options, manifests)
    : [...unseen].sort().map((object) => `${object} is not in the manifests, and is assumed to exist and to be valid`);
  const assumed = messages.map((message): Finding => ({ level: 'note', reason: 'NotInManifests', message }));
  return {
    model,
    manifests,
    ingress,
    problems: [...problems, ...manifests.duplicates()],
    findings: [...findings, ...missing, ...assumed],
  };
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
