// Compares two sets of manifests in the test's own process, as `check --against` does with files.
import { Readable } from 'node:stream';
import { formatChanges } from '../../src/cli/change-report.ts';
import { formatFinding } from '../../src/cli/report.ts';
import { CONTROLLER_NAME } from '../../src/controller/resources/names.ts';
import { Admission } from '../../src/controller/sources/files/admission.ts';
import { readOnce } from '../../src/controller/sources/files/read-once.ts';
import { compare } from '../../src/inspect/compare/compare.ts';
import { sidesOfFiles } from '../../src/inspect/compare/sides/from-files.ts';
import { INGRESS_OPTIONS } from './ingress.ts';
import { manifest } from './manifests.ts';

const READING = { namespace: 'default', admission: new Admission({}) };
const OPTIONS = {
  controllerName: CONTROLLER_NAME,
  built: new URL('../../dist/', import.meta.url),
  ingress: { ...INGRESS_OPTIONS, snippets: true, sslPassthrough: true },
  ingressAssumed: true,
};

/** Manifests are objects or YAML text, in arrays of any depth. */
export function asYaml(manifests: unknown[]): string {
  const texts = manifests
    .flat(Number.POSITIVE_INFINITY)
    .map((it) => (typeof it === 'string' ? it : JSON.stringify(it)));
  return texts.join('\n---\n');
}

export async function against(before: unknown[], after: unknown[]) {
  const read = (manifests) => readOnce(['-'], Readable.from([Buffer.from(asYaml(manifests))]), READING);
  const sides = await sidesOfFiles(await read(before), await read(after), OPTIONS);
  const changes = compare(sides);
  const plain = (_style, text) => text;
  const blocks = [...formatChanges(changes, plain), ...sides.findings.map((it) => formatFinding(it, plain))];
  return {
    changes,
    findings: sides.findings,
    fails: [...changes, ...sides.findings].some(({ level }) => level === 'error'),
    /** Without places, which would depend on the order of the manifests. */
    text: blocks.join('\n').replace(/ {2}\(<stdin>:\d+\)|<stdin>:\d+: /g, ''),
  };
}

export function pluginFilter(id: string, plugin: string, config: object) {
  return manifest('headgate.dev/v1alpha1', 'Filter', id, {
    spec: { plugin, version: plugin === 'basic-auth' ? '1.1.0' : '1.0.0', config },
  });
}

export function extensionRef(name: string, kind = 'Filter') {
  return { type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind, name } };
}
