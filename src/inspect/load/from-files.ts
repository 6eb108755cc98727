import { DEFAULT_GATEWAY_CLASS } from '../../controller/resources/names.ts';
import { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import type { ManifestProblem } from '../../controller/sources/files/problem.ts';
import { readOnce } from '../../controller/sources/files/read-once.ts';
import type { Finding } from '../check/finding.ts';
import { addMissingParents, checkClasses, PLACEHOLDER_CLASS } from '../check/parents.ts';
import type { Model } from '../model/model.ts';
import { type CompileOptions, Offline } from './offline.ts';

export interface FromFiles {
  model: Model;
  manifests: ManifestSet;
  problems: ManifestProblem[];
  /** What had to be assumed or left out. */
  findings: Finding[];
}

/** `addParents` makes up the Gateways that routes name and the files lack. */
export async function compileFiles(paths: string[], options: CompileOptions, addParents: boolean): Promise<FromFiles> {
  const offline = new Offline(options);
  const { store } = offline;
  const manifests = new ManifestSet(store);
  const { files, problems } = await readOnce(paths, process.stdin);
  manifests.update(files);
  const implied = manifests.find('GatewayClass', DEFAULT_GATEWAY_CLASS) ? [] : [DEFAULT_GATEWAY_CLASS];
  offline.assumeClasses([...implied, ...(options.class ?? [])]);
  offline.assumeEndpoints();

  const findings = checkClasses(store, manifests, options.controllerName);
  const refused = new Set(problems.flatMap(({ object }) => object ?? []));
  if (addParents) offline.assumeClasses([PLACEHOLDER_CLASS]);
  const missing = addParents ? addMissingParents(store, manifests, refused) : [];
  const unseen = new Set<string>();
  const model = await offline.compile((kind, key) => {
    if (!refused.has(`${kind} ${key}`)) unseen.add(`${kind} ${key}`);
    return true;
  });
  const assumed = [...unseen].sort().map((object): Finding => {
    const message = `${object} is not in the manifests, and is assumed to exist and to be valid`;
    return { level: 'note', reason: 'NotInManifests', message };
  });
  return {
    model,
    manifests,
    problems: [...problems, ...manifests.duplicates()],
    findings: [...findings, ...missing, ...assumed],
  };
}
