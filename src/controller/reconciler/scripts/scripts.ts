import { createLuaCheck } from '../../../base/lua/check.ts';
import type { Script, ScriptSettings } from '../../../table/script.ts';
import { Collection, Projected } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import { compareAge, objectKey } from '../../resources/object.ts';
import { internalError, type Problem, quote } from '../../resources/problem.ts';
import type { ScriptObject } from '../../resources/script.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import type { ScriptState } from '../inputs/inputs.ts';
import type { ScriptOptions } from '../inputs/options.ts';
import { conditionFor, desiredStatus, resolvedRefs } from '../status/conditions.ts';

export interface Scripts {
  table: Collection<Script>;
  settings: Collection<ScriptSettings>;
  states: Collection<ScriptState>;
  statuses: Collection<DesiredStatus>;
}

interface CheckedScript {
  object: ScriptObject;
  problem: Problem | undefined;
}

export function deriveScripts(
  graph: Graph,
  objects: Collection<ScriptObject>,
  options: ScriptOptions = { settings: new Collection() },
): Scripts {
  const checkLua = createLuaCheck();
  const allowed = (namespace: string): boolean => options.namespaces?.includes(namespace) ?? true;
  const modules = new Index(objects, (object) => (object.spec.source === undefined ? [] : moduleKeys(object)));

  function problemOf(object: ScriptObject, fetch: Fetch): Problem | undefined {
    const { metadata, spec } = object;
    if (!allowed(metadata.namespace)) {
      const cause = `scripts are off in namespace ${quote(metadata.namespace)}; ask the operator to add it to --script-namespaces`;
      return { reason: 'NotAllowed', cause };
    }
    if (spec.source === undefined) {
      return { reason: 'Staged', cause: 'its code is only staged; make it live with a PUT, or set spec.source' };
    }
    const [holder = object] = moduleKeys(object).flatMap((key) => fetch.lookup(modules, key).sort(compareAge));
    if (holder.metadata.name !== metadata.name) {
      const cause = `the older Script ${holder.metadata.name} has this name; choose another`;
      return { reason: 'Conflicted', field: ['spec', 'module'], cause };
    }
    const error = checkLua(spec.source);
    return error && { reason: 'SyntaxError', field: ['spec', 'source'], cause: `${error.message}; correct the code` };
  }

  const checked = graph.derive('scripts', objects, (object, fetch) => ({ object, problem: problemOf(object, fetch) }), {
    ownerOf: ({ metadata }) => metadata.namespace,
    // A script that is missing from the table would be skipped for its hostnames.
    fallback: (object) => ({ object, problem: internalError('its requests get 500') }),
  });
  return {
    table: new Projected(checked, tableEntry),
    settings: new Projected(options.settings, ({ values }) => values),
    states: new Projected(checked, ({ object, problem }) => ({
      isModule: object.spec.module !== undefined,
      problem,
    })),
    statuses: graph.deriveMany('script statuses', checked, ({ object, problem }, fetch, key) => {
      const { metadata } = object;
      const settingsProblems = fetch.get(options.settings, metadata.namespace)?.problems ?? [];
      const conditions = [
        conditionFor('Accepted', problem ? [problem] : [], 'The code is live'),
        resolvedRefs(settingsProblems),
      ];
      return [[statusKey('Script', key), desiredStatus('Script', metadata, { shape: 'conditions', conditions })]];
    }),
  };
}

function moduleKeys({ metadata, spec }: ScriptObject): string[] {
  return spec.module === undefined ? [] : [objectKey({ namespace: metadata.namespace, name: spec.module })];
}

function tableEntry({ object, problem }: CheckedScript): Script | undefined {
  const { namespace, name } = object.metadata;
  const { source, module, hostnames = [] } = object.spec;
  if (source === undefined || problem?.reason === 'Conflicted') return undefined;
  const code: Script['code'] = problem ? { state: 'invalid', reason: problem.reason } : { state: 'valid', source };
  return { namespace, name, hostnames, module, code };
}
