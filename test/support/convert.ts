// Runs `headgate convert`, and reads what it prints.
import { loadAll } from 'js-yaml';
import { CLI, startProcess } from './serve.ts';

export const ON_WEB = ['--ingress-gateway', 'default/web', '--ingress-snippets'];

/** Manifests are objects or YAML text, in arrays of any depth. They go to standard input. */
export async function headgate(command: string, manifests: unknown[], flags: string[] = []) {
  const { child, exited, printed } = startProcess(process.execPath, [CLI, command, '-', ...flags], { stdio: 'pipe' });
  const texts = manifests
    .flat(Number.POSITIVE_INFINITY)
    .map((it) => (typeof it === 'string' ? it : JSON.stringify(it)));
  child.stdin.end(texts.join('\n---\n'));
  return { code: await exited, ...printed };
}

export async function convert(manifests: unknown[], flags = ON_WEB) {
  const { code, stdout, stderr } = await headgate('convert', manifests, flags);
  const [header, ...sections] = stdout.split(/^# === (.+) ===$/m);
  const commentsIn = (text = '') => [...text.matchAll(/^ *#(.*)/gm)].map(([, line]) => line.trim()).join(' ');
  const sectionOf = (host: string) => (sections.includes(host) ? sections[sections.indexOf(host) + 1] : undefined);
  return {
    code,
    stdout,
    stderr,
    objects: loadAll(stdout).filter(Boolean),
    /** The comments, unwrapped. */
    header: commentsIn(header),
    comments: (host: string) => commentsIn(sectionOf(host)),
    objectsOf: (host: string) => loadAll(sectionOf(host) ?? '').filter(Boolean),
    /** The causes, by host. */
    unconverted: Object.fromEntries([...stderr.matchAll(/^not converted: (.+?): (.*)/gm)].map((it) => it.slice(1))),
    /** The keys of the Ingresses that it says to delete, in its order. */
    deletable: [...new Set([...stdout.matchAll(/^# Then delete Ingress (\S+)\.$/gm)].map(([, key]) => key))],
  };
}

export function keyOf({ metadata: { namespace = 'default', name } }) {
  return `${namespace}/${name}`;
}
