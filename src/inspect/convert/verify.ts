// Reads the printed objects back and compiles them beside the input, so that nothing is printed which would not serve.
import { KIND_NAMES } from '../../controller/resources/kinds.ts';
import { describeProblem } from '../../controller/resources/problem.ts';
import { statusKey } from '../../controller/resources/status.ts';
import { storeObject } from '../../controller/sources/files/manifest.ts';
import { ManifestReader } from '../../controller/sources/files/manifest-reader.ts';
import { type CompileOptions, Offline } from '../load/offline.ts';
import type { Input } from './model/input.ts';
import { idOf, type OutputObject } from './model/output.ts';
import { formatDocument } from './model/yaml.ts';

const FAULTS: ReadonlySet<string> = new Set(['Accepted', 'ResolvedRefs', 'PartiallyInvalid', 'Conflicted']);

/** What is wrong with each object that has a fault, by `idOf`. */
export async function findFaults(
  input: Input,
  objects: readonly OutputObject[],
  options: CompileOptions,
): Promise<Map<string, string>> {
  const faults = new Map<string, string>();
  const offline = new Offline(options);
  for (const kind of KIND_NAMES) {
    for (const [key, object] of input.model.store[kind].entries()) storeObject(offline.store, { kind, key, object });
  }
  const reader = new ManifestReader();
  for (const object of objects) {
    const { manifests, problems } = reader.read('', formatDocument(object));
    for (const manifest of manifests) storeObject(offline.store, manifest);
    const [problem] = problems;
    if (problem) faults.set(idOf(object), [problem.field, problem.message].filter(Boolean).join(': '));
  }
  const { statuses } = await offline.compile(() => true, input.options);
  for (const object of objects) {
    const { kind, metadata } = object;
    const status = statuses.peek(statusKey(kind, `${metadata.namespace}/${metadata.name}`));
    // A policy lacks its target, or a route its parent, only because that has a fault of its own.
    const [problem] = (status?.problems ?? []).flatMap(({ condition, problems }) =>
      FAULTS.has(condition.type)
        ? problems.filter(({ reason, summary }) => reason !== 'TargetNotFound' && !summary)
        : [],
    );
    if (problem) faults.set(idOf(object), describeProblem(problem));
  }
  return faults;
}
