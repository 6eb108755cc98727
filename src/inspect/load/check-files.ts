// All that `check` reports about manifests.
import type { ReadOnceResult } from '../../controller/sources/files/read-once.ts';
import type { Remark } from '../../controller/sources/files/remarks.ts';
import type { NumberedChain } from '../check/chains.ts';
import { byPlace, type CheckedObject, checkModel, shadowedByIngresses } from '../check/check.ts';
import { variantFindings } from '../check/duplicates.ts';
import { asFinding, type Finding, LEVELS } from '../check/finding.ts';
import { checkIngresses, type IngressSummary, isAboutIngress } from '../check/ingresses.ts';
import { compileManifests, type FileOptions, type FromFiles } from './from-files.ts';

export interface CheckSettings extends FileOptions {
  strict?: boolean;
}

export interface CheckReport {
  objects: CheckedObject[];
  chains: NumberedChain[];
  /** The most severe first. */
  findings: Finding[];
  ingresses?: IngressSummary;
}

export async function checkManifests(read: ReadOnceResult, settings: CheckSettings): Promise<CheckReport> {
  // Ingresses are compiled apart, so that nothing that is assumed for them can add or hide a finding on a route.
  const routes = await compileManifests(read, { ...settings, ingress: undefined, assumeUnseen: true }, true);
  const ingresses = await checkAnyIngresses(read, routes, settings);
  const checked = checkModel(routes, ingresses?.model);
  const objects = [...checked.objects, ...(ingresses?.objects ?? [])].sort((a, b) => byPlace(a.manifest, b.manifest));
  const findings = [
    ...routes.problems.filter((it) => !isAboutIngress(it)).map(asFinding),
    ...read.remarks.filter(({ reason }) => reason === 'ExperimentalField').map((it) => fromChannel(it, settings)),
    ...routes.findings.filter((it) => !isAboutIngress(it)),
    ...checked.findings,
  ];
  if (objects.length === 0 && findings.length === 0 && !ingresses?.summary.total) {
    const message = "the manifests hold no Gateway or route of Headgate's";
    findings.push({ level: 'note', reason: 'NothingToCheck', message });
  }
  if (settings.strict) for (const finding of findings) finding.level = 'error';
  for (const finding of [...routes.findings.filter(isAboutIngress), ...(ingresses?.findings ?? [])]) {
    findings.push({ ...finding, level: ingressLevel(finding, settings) });
  }
  findings.sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level) || byPlace(a, b));
  return { objects, chains: checked.chains, findings, ingresses: ingresses?.summary };
}

/** Nothing if the manifests have no Ingress, and no ConfigMap for them. */
async function checkAnyIngresses(read: ReadOnceResult, routes: FromFiles, settings: CheckSettings) {
  const { ingress, ingressAssumed } = settings;
  const { store } = routes.model;
  const problems = routes.problems.filter(isAboutIngress);
  const hasConfig = !ingressAssumed && store.ConfigMap.peek(ingress?.configMap ?? '');
  if (!ingress || (store.Ingress.size + problems.length === 0 && !hasConfig)) return undefined;
  const compiled = await compileManifests(read, { ...settings, assumeServices: true }, false);
  const checked = checkIngresses({ ...compiled, problems }, ingress);
  const assumed = compiled.ingress ? compiled.findings.filter(({ reason }) => reason === 'NotInManifests') : [];
  const variants = variantFindings(compiled.layout, compiled.manifests, ({ kind }) => kind === 'Ingress');
  const findings = [...checked.problems.map(asFinding), ...assumed, ...variants, ...checked.findings];
  return { ...checked, model: compiled.model, findings: [...findings, ...shadowedByIngresses(compiled)] };
}

/** Whoever names no class has not asked about Ingresses, so they cannot fail the check. */
function ingressLevel({ level }: Finding, { ingressAssumed, strict }: CheckSettings): Finding['level'] {
  if (ingressAssumed) return 'note';
  return strict && level === 'warning' ? 'error' : level;
}

function fromChannel(remark: Remark, { channel }: CheckSettings): Finding {
  if (channel === 'standard') return { level: 'error', ...remark };
  return { level: 'note', ...remark, message: `${remark.message}; pass --channel to say which the cluster has` };
}
