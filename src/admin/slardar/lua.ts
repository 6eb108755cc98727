import { createHash } from 'node:crypto';
import type { Collection } from '../../controller/engine/collection.ts';
import { describeId, type ObjectId, Refusal } from '../../controller/resources/editor.ts';
import type { ScriptObject } from '../../controller/resources/script.ts';
import { type AdminRequest, type AdminRouter, json } from '../router.ts';
import type { SlardarContext } from './context.ts';
import { luaNameOf, objectNameOf, parseLuaName } from './lua-names.ts';
import { namespaceOf } from './names.ts';
import { formatTime } from './status.ts';

type Spec = ScriptObject['spec'];

/** When this replica first saw each Script's live code. Staging changes nothing here. */
class LoadTimes {
  version = 0;
  readonly #times = new Map<string, Date>();

  constructor(private readonly scripts: Collection<ScriptObject>) {
    scripts.observe((key, before, after) => {
      if (before?.spec.source === after?.spec.source) return;
      this.version++;
      if (after?.spec.source === undefined) this.#times.delete(key);
      else this.#times.set(key, new Date());
    });
  }

  list(namespace: string): { name: string; time: string; version: string }[] {
    const loads = [...this.#times].flatMap(([key, time]) => {
      const script = this.scripts.peek(key);
      if (script?.spec.source === undefined || script.metadata.namespace !== namespace) return [];
      const version = createHash('md5').update(script.spec.source).digest('hex');
      return { name: luaNameOf(script), time: formatTime(time), version };
    });
    return loads.sort((a, b) => (a.name < b.name ? -1 : 1));
  }
}

export function addLuaRoutes(
  router: AdminRouter,
  { store, editorFor, checkLua, scriptNamespaces }: SlardarContext,
): void {
  const loads = new LoadTimes(store.Script);
  const allowed = (namespace: string): boolean => scriptNamespaces?.includes(namespace) ?? true;

  function checkSyntax(code: string): void {
    const problem = checkLua(code);
    if (problem) throw new Refusal(400, problem.message);
  }

  function open(request: AdminRequest) {
    const editor = editorFor(request.headers.authorization);
    const [namespace, name] = [namespaceOf(request), parseLuaName(request.name)];
    const id: ObjectId<'Script'> = { kind: 'Script', namespace, name: objectNameOf(name, namespace, store.Script) };
    const checkIdentity = (spec: Spec | undefined): void => {
      if (!spec || spec.module === name.module) return;
      const content = spec.module === undefined ? 'a script' : `the module ${spec.module}`;
      throw new Refusal(409, `${describeId(id)} already holds ${content}; rename that object, or use another name`);
    };
    return {
      name,
      remove: () => editor.remove(id, checkIdentity),
      save: (edit: (spec: Spec | undefined) => Spec) =>
        editor.save(id, (spec) => {
          if (!allowed(namespace)) {
            throw new Refusal(403, `scripts are off in namespace ${namespace}; name it in --script-namespaces`);
          }
          checkIdentity(spec);
          return edit(spec);
        }),
    };
  }

  router.add('/lua', {
    GET(request) {
      const namespace = namespaceOf(request);
      return json({ version: loads.version, modules: allowed(namespace) ? loads.list(namespace) : [] });
    },
  });

  router.add('/lua/*', {
    async POST(request) {
      const { name, save } = open(request);
      const staged = await request.text();
      if (!staged.trim()) throw new Refusal(400, 'the body must be Lua code');
      checkSyntax(staged);
      await save((spec) => ({ ...(spec ?? { module: name.module }), staged }));
      return json('ok');
    },
    async PUT(request) {
      const { name, save } = open(request);
      // Answering "ok" would let the sender believe that this code is live.
      if (await request.text()) throw new Refusal(400, 'a PUT takes no body; POST the code, then PUT to make it live');
      await save((spec) => {
        if (!spec) throw new Refusal(404, `nothing is staged as ${request.name}; POST the code first`);
        const { staged, ...live } = spec;
        // It may have been staged by other means than a POST.
        if (staged !== undefined) checkSyntax(staged);
        const hostnames = name.hostname && [...new Set(spec.hostnames).add(name.hostname)];
        return { ...live, source: staged ?? live.source, ...(hostnames && { hostnames }) };
      });
      return json('ok');
    },
    async DELETE(request) {
      await open(request).remove();
      return json('ok');
    },
  });
}
