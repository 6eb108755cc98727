import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Collection, Projected } from '../../controller/engine/collection.ts';
import { KIND_NAMES } from '../../controller/resources/kinds.ts';
import { splitKey } from '../../controller/resources/object.ts';
import { parseStatusKey } from '../../controller/resources/status.ts';
import type { ChangeEvent } from '../../plugins/api/index.ts';
import type { LoadedPlugin } from '../../plugins/manager/manager.ts';
import type { Runtime } from '../runtime.ts';

/** The store holds only some of these, and they may hold credentials. */
const UNTOLD: ReadonlySet<string> = new Set(['Secret', 'ConfigMap']);

/** Tells a plugin of one change at a time, once it is live. One that falls behind gets only each object's newest. */
export function startListener(runtime: Runtime, from: LoadedPlugin): void {
  const resources = KIND_NAMES.filter((kind) => !UNTOLD.has(kind)).map((kind) => {
    const source: Pick<Collection<object>, 'feed'> = runtime.store[kind];
    return { kind, changes: source.feed() };
  });
  const statuses = new Projected(runtime.reconciler.statuses, ({ uid, owned }) => ({ uid, owned })).feed();
  const due = new Map<string, ChangeEvent>();
  let telling = false;

  function note(type: ChangeEvent['type'], kind: string, key: string, value: object | undefined): void {
    const { namespace, name } = splitKey(key);
    due.set(`${type} ${kind} ${key}`, { type, kind, namespace, name, value: value && { ...value } });
  }

  async function tell(): Promise<void> {
    telling = true;
    for (const [id, event] of due) {
      due.delete(id);
      // The manager has logged a failure, and the next event may fare better.
      await runtime.plugins.call(from, 'listen', (plugin) => plugin.listen?.(structuredClone(event))).catch(() => {});
      await nextTurn();
    }
    telling = false;
  }

  runtime.onLive(() => {
    for (const { kind, changes } of resources) for (const [key, value] of changes()) note('resource', kind, key, value);
    for (const [id, status] of statuses()) {
      const { kind, key } = parseStatusKey(id);
      const { shape: _shape, ...fields } = status?.owned ?? {};
      note('status', kind, key, status && fields);
    }
    if (!telling) void tell();
  });
}
