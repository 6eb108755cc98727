// Slardar's names for code, `script.NAME` and `modules.NAME`, and the Script objects behind them.
import { createHash } from 'node:crypto';
import type { Collection } from '../../controller/engine/collection.ts';
import { Refusal } from '../../controller/resources/editor.ts';
import { compareAge } from '../../controller/resources/object.ts';
import type { ScriptObject } from '../../controller/resources/script.ts';
import { isObjectName } from './names.ts';

const MODULE_PREFIX = 'modules.';
const MODULE_NAME = /^\w[\w.-]{0,199}$/;

export type LuaName = { hostname: string; module?: undefined } | { module: string; hostname?: undefined };

export function parseLuaName(text: string): LuaName {
  const [, prefix, name = ''] = /^(scripts?|modules)\.(.*)$/s.exec(text) ?? [];
  if (!prefix) throw new Refusal(400, 'the name must be script.HOSTNAME or modules.NAME');
  if (prefix === 'modules') {
    if (MODULE_NAME.test(name)) return { module: name };
    throw new Refusal(400, 'a module\'s name takes at most 200 letters, digits, "_", "." and "-"');
  }
  const hostname = name.toLowerCase();
  if (isObjectName(hostname.replace(/^\*\./, 'x.'))) return { hostname };
  throw new Refusal(400, 'a script\'s name must be the DNS name of its host, which may begin with "*."');
}

export function luaNameOf({ metadata, spec }: ScriptObject): string {
  if (spec.module !== undefined) return MODULE_PREFIX + spec.module;
  return `script.${spec.hostnames?.find((hostname) => ownName({ hostname }) === metadata.name) ?? metadata.name}`;
}

/** For a module, this is the name of the object that `require` resolves to, whatever it is called. */
export function objectNameOf(name: LuaName, namespace: string, scripts: Collection<ScriptObject>): string {
  if (name.module === undefined) return ownName(name);
  const holders = [...scripts.entries()]
    .map(([, script]) => script)
    .filter(({ metadata, spec }) => metadata.namespace === namespace && spec.module === name.module)
    .sort(compareAge);
  return (holders.find(({ spec }) => spec.source !== undefined) ?? holders[0])?.metadata.name ?? ownName(name);
}

/** The hostname, or `modules.NAME`. A name that Kubernetes rejects, or that could mean either, gets a hash suffix. */
function ownName({ hostname, module }: LuaName): string {
  const plain = hostname ?? MODULE_PREFIX + module;
  if (isObjectName(plain) && !hostname?.startsWith(MODULE_PREFIX)) return plain;
  const words =
    plain
      .toLowerCase()
      .slice(0, 200)
      .match(/[a-z0-9]+/g) ?? [];
  const hash = createHash('sha256').update(hostname ? `script.${plain}` : plain);
  return [...words, hash.digest('hex').slice(0, 10)].join('-');
}
