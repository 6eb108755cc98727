import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Collection, Projected } from '../controller/engine/collection.ts';
import { KIND_NAMES } from '../controller/resources/kinds.ts';
import { splitKey } from '../controller/resources/object.ts';
import { parseStatusKey } from '../controller/resources/status.ts';
import type { ChangeEvent } from '../plugins/api/index.ts';
import type { LoadedPlugin } from '../plugins/manager/manager.ts';
import type { Runtime } from './runtime.ts';

/** The store holds only some of these, and they may hold credentials. */
const HIDDEN_KINDS: ReadonlySet<string> = new Set(['Secret', 'ConfigMap']);

/** Delivers changes to a plugin one at a time, once they are live. Pending changes to one object are coalesced. */
export function startListener(runtime: Runtime, loaded: LoadedPlugin): void {
  const resources = KIND_NAMES.filter((kind) => !HIDDEN_KINDS.has(kind)).map((kind) => {
    const source: Pick<Collection<object>, 'feed'> = runtime.control.store[kind];
    return { kind, changes: source.feed() };
  });
  const statuses = new Projected(runtime.control.reconciler.statuses, ({ uid, owned }) => ({ uid, owned })).feed();
  const pending = new Map<string, ChangeEvent>();
  let delivering = false;

  function enqueue(type: ChangeEvent['type'], kind: string, key: string, value: object | undefined): void {
    const { namespace, name } = splitKey(key);
    pending.set(`${type} ${kind} ${key}`, { type, kind, namespace, name, value: value && { ...value } });
  }

  async function deliver(): Promise<void> {
    delivering = true;
    for (const [id, event] of pending) {
      pending.delete(id);
      // The plugin manager has already logged any failure.
      await runtime.plugins.call(loaded, 'listen', (plugin) => plugin.listen?.(structuredClone(event))).catch(() => {});
      await nextTurn();
    }
    delivering = false;
  }

  runtime.control.onLive(() => {
    for (const { kind, changes } of resources)
      for (const [key, value] of changes()) enqueue('resource', kind, key, value);
    for (const [id, status] of statuses()) {
      const { kind, key } = parseStatusKey(id);
      const { shape: _shape, ...fields } = status?.owned ?? {};
      enqueue('status', kind, key, status && fields);
    }
    if (!delivering) void deliver();
  });
}
