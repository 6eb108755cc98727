import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { KINDS, type Kind } from '../../resources/kinds.ts';

/** Whether every cluster serves the kind, in the one version that we know. */
function isBuiltIn(kind: Kind): boolean {
  const { optional, versions } = KINDS[kind];
  return !optional && versions.length === 1;
}

/** The best version that the API server serves, for each of `kinds` that it serves at all. */
export async function discover(client: KubeClient, kinds: readonly Kind[]): Promise<Map<Kind, string>> {
  const asked = new Map<string, Promise<string[]>>();
  const serves = async (kind: Kind, version: string): Promise<boolean> => {
    const { group, plural } = KINDS[kind];
    const plurals = asked.get(`${group}/${version}`) ?? pluralsOf(client, group, version);
    asked.set(`${group}/${version}`, plurals);
    return (await plurals).includes(plural);
  };
  const served = new Map<Kind, string>();
  await Promise.all(
    kinds.map(async (kind) => {
      for (const version of KINDS[kind].versions) {
        if (isBuiltIn(kind) || (await serves(kind, version))) return void served.set(kind, version);
      }
    }),
  );
  return served;
}

async function pluralsOf(client: KubeClient, group: string, version: string): Promise<string[]> {
  try {
    const list = await client.call<{ resources?: { name: string }[] }>('get', { group, version, plural: '' });
    return list.resources?.map(({ name }) => name) ?? [];
  } catch (error) {
    if (hasCode(error, 404)) return [];
    throw error;
  }
}
