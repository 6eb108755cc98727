// Gathers what is wrong with a set of compiled manifests.
import { isLocalAddress } from '../../base/addresses/local-addresses.ts';
import { type FieldPath, isWithin } from '../../controller/resources/field-path.ts';
import type { Gateway } from '../../controller/resources/gateway.ts';
import type { Kind } from '../../controller/resources/kinds.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { describeEffect } from '../../controller/resources/problem.ts';
import type { RouteObject } from '../../controller/resources/routes.ts';
import { type DesiredStatus, UNUSED, withoutDegraded } from '../../controller/resources/status.ts';
import type { UpstreamObject } from '../../controller/resources/upstream.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import type { Route } from '../../table/route.ts';
import { backendTitle, percent } from '../model/labels.ts';
import { type Model, ROUTE_KINDS } from '../model/model.ts';
import { problemsOf, type ReportedProblem } from '../model/problems.ts';
import { INVALID_BACKEND } from '../model/rule-view.ts';
import { describeMatch } from '../model/wording.ts';
import { ChainList, type CheckedRule, type NumberedChain } from './chains.ts';
import type { Evidence } from './doubts.ts';
import { type Finding, placeOf } from './finding.ts';
import { equivalentOfExtension, type ForeignInput, foreignPolicyFindings } from './foreign-policies.ts';
import type { Verdict } from './ingresses.ts';
import { uncoveredListenerSets } from './listener-sets.ts';
import { lacksTarget } from './parents.ts';
import { scriptFindings } from './scripts.ts';
import { type RawFinding, settle } from './uncertain.ts';
import { type DeadMatches, findDeadMatches } from './unreachable.ts';

export interface CheckedObject {
  manifest: Manifest;
  status: DesiredStatus;
  /** Empty unless it is a route that some listener accepted. */
  rules: CheckedRule[];
  /** Only of an Ingress. */
  verdict?: Verdict;
}

interface CheckedModel {
  objects: CheckedObject[];
  chains: NumberedChain[];
  findings: Finding[];
}

/** These conditions report a deliberate choice or a limitation, and not a mistake, so they become notes. */
const ADVISORY_TYPES: ReadonlySet<string> = new Set([
  'headgate.dev/IgnoredFields',
  'InsecureFrontendValidationMode',
  'OverlappingTLSConfig',
  'headgate.dev/IgnoredTLSOptions',
  'SupportedVersion',
  UNUSED,
]);

/** One condition of these kinds gathers unlike problems, and has only the first one's reason. */
const REASON_BY_PROBLEM: ReadonlySet<Kind> = new Set(['TrafficPolicy', 'BackendPolicy', 'XBackendTrafficPolicy']);

/** `model` has no Ingresses. `withIngresses` only shows that they use what would otherwise seem unused. */
export function checkModel(input: Evidence & ForeignInput, withIngresses = input.model): CheckedModel {
  const { model, manifests } = input;
  const chains = new ChainList(model);
  const objects = [...model.statuses.entries()]
    .flatMap(([key, own]) => {
      const used = withIngresses.statuses.peek(key);
      const status = used && isUnused(own) && problemsOf(used).length === 0 ? used : own;
      const manifest = manifests.find(status.kind, objectKey(status));
      return manifest ? { manifest, status, route: model.table.routes.peek(key) } : [];
    })
    .sort((a, b) => byPlace(a.manifest, b.manifest))
    .map(({ manifest, status, route }) => ({
      manifest,
      // What degrades a route is reported once, where it is: on the rule, the listener, the policy or the Script.
      status: withoutAddresses(withoutDegraded(status)),
      rules: route ? chains.addRules(route) : [],
    }));
  const findings = [
    ...objects.flatMap((object) => conditionFindings(object, input)),
    ...objects.flatMap(trafficFindings),
    ...deadRuleFindings(findDeadMatches(model), manifests),
    ...parentlessFindings(model, manifests),
    ...objects.flatMap(localServerFindings),
    ...objects.flatMap(({ manifest }) => scriptFindings(model, manifest, withIngresses)),
    ...uncoveredListenerSets(model, manifests),
  ];
  const settled = settle(input, objects, findings);
  return { ...settled, chains: chains.all, findings: [...settled.findings, ...foreignPolicyFindings(input)] };
}

/** The rules that can match only as long as Headgate serves no Ingresses. */
export function shadowedByIngresses(input: Evidence): Finding[] {
  const shadowed = findDeadMatches(input.model).filter(({ dead }) =>
    dead.some(({ rivals }) => rivals.some(({ kind }) => kind === 'Ingress')),
  );
  return settle(input, [], deadRuleFindings(shadowed, input.manifests)).findings;
}

function isUnused(status: DesiredStatus): boolean {
  const problems = problemsOf(status);
  return problems.length > 0 && problems.every(({ condition }) => condition.type === UNUSED);
}

export function byPlace(a: Pick<Finding, 'file' | 'line'>, b: Pick<Finding, 'file' | 'line'>): number {
  if (a.file === b.file) return (a.line ?? 0) - (b.line ?? 0);
  return (a.file ?? '') < (b.file ?? '') ? -1 : 1;
}

/** Addresses are made up when manifests are checked, so they are not shown. */
function withoutAddresses(status: DesiredStatus): DesiredStatus {
  return status.owned.shape === 'listeners' ? { ...status, owned: { ...status.owned, addresses: undefined } } : status;
}

function conditionFindings({ manifest, status }: CheckedObject, { manifests, others }: ForeignInput): Finding[] {
  // `addMissingParents` reports a target that the manifests lack.
  const problems = problemsOf(status).filter(({ field }) => !lacksTarget(manifests, manifest, field));
  return problems.map((problem) => {
    const path = pathOf(problem, manifest, status);
    const equivalent = equivalentOfExtension(others, manifest, path);
    return {
      level: levelOf(problem),
      reason: REASON_BY_PROBLEM.has(status.kind) ? problem.reason : problem.condition.reason,
      ...placeOf(manifest, path),
      message: describeEffect(equivalent ? { ...problem, cause: `${problem.cause}: ${equivalent}` } : problem),
    };
  });
}

function levelOf({ condition, reason }: ReportedProblem): Finding['level'] {
  // Its author counts on a filter being replaced or disabled, and it still runs.
  if (reason === 'Overridden') return 'error';
  return ADVISORY_TYPES.has(condition.type) || reason === 'Staged' ? 'note' : 'error';
}

function pathOf(
  { listener, parent, field = [] }: ReportedProblem,
  { object }: Manifest,
  { owned }: DesiredStatus,
): FieldPath {
  const own = field[0] === 'spec' ? field.slice(1) : field;
  // A Gateway's frontend TLS is reported on each listener that it applies to.
  if (listener !== undefined && !isWithin(field, ['tls', 'frontend'])) {
    const index = (object as Gateway).spec.listeners.findIndex(({ name }) => name === listener);
    return ['spec', 'listeners', index, ...own];
  }
  if (own.length > 0) return ['spec', ...own];
  const ref = owned.shape === 'parents' && parent !== undefined ? owned.parents[parent]?.parentRef : undefined;
  const index = ref ? ((object as RouteObject).spec.parentRefs?.indexOf(ref) ?? -1) : -1;
  return index < 0 ? [] : ['spec', 'parentRefs', index];
}

/** The failures that no condition reports, because the Gateway API counts such a route as valid. */
function trafficFindings({ manifest, rules }: CheckedObject): Finding[] {
  return rules.flatMap(({ index, fault, backends }) => {
    const path = ['spec', 'rules', index];
    const shares = [
      { path, share: 1, fault: fault?.reason === 'NoBackend' ? fault : undefined, subject: '' },
      ...backends.map(({ share, fault, upstream, kind, name }, place) => ({
        path: [...path, 'backendRefs', place],
        share,
        fault: upstream && fault?.reason !== INVALID_BACKEND ? fault : undefined,
        subject: `${backendTitle({ kind, name })}: `,
      })),
    ];
    return shares.flatMap(({ path, share, fault, subject }): Finding | [] => {
      if (!fault || share === 0) return [];
      const message = `${subject}${fault.message} (${percent(share)} of the rule's traffic fails: ${fault.answer})`;
      return { level: 'error', reason: fault.reason, ...placeOf(manifest, path), message };
    });
  });
}

function deadRuleFindings(matches: readonly DeadMatches[], manifests: ManifestSet): RawFinding[] {
  const manifestOf = (route: Route) => manifests.find(route.kind, objectKey(route));
  return matches.flatMap(({ route, rule, whole, dead }): RawFinding[] => {
    const manifest = manifestOf(route);
    if (!manifest) return [];
    const place = placeOf(manifest, ['spec', 'rules', rule.index]);
    if (whole) {
      const causes = [...new Set(dead.map(({ cause }) => cause))].join('. Also, ');
      const rivals = dead.flatMap((it) => it.rivals).flatMap((it) => manifestOf(it) ?? []);
      return [
        { level: 'error', reason: 'NeverMatches', ...place, message: `the rule can never match: ${causes}`, rivals },
      ];
    }
    return dead.map(({ match, cause }) => {
      const message = `its match on ${describeMatch(match)} is never used: ${cause}`;
      return { level: 'note', reason: 'UnusedMatch', ...place, message };
    });
  });
}

function parentlessFindings({ store }: Model, manifests: ManifestSet): Finding[] {
  return ROUTE_KINDS.flatMap((kind) =>
    [...store[kind].entries()].flatMap(([key, { spec }]): Finding | [] => {
      const manifest = manifests.find(kind, key);
      if (!manifest || spec.parentRefs?.length || spec.useDefaultGateways === 'All') return [];
      const message = 'the route names no parent, so it gets no traffic; add parentRefs';
      return { level: 'error', reason: 'NoParent', ...placeOf(manifest, ['spec']), message };
    }),
  );
}

function localServerFindings({ manifest }: CheckedObject): Finding[] {
  const servers = manifest.kind === 'Upstream' ? ((manifest.object as UpstreamObject).spec.servers ?? []) : [];
  const index = servers.findIndex(({ host }) => isLocalAddress(host));
  if (index < 0) return [];
  const message = 'in a cluster, a loopback or link-local server needs Headgate to run with --allow-local-upstreams';
  return [{ level: 'note', reason: 'LocalAddress', ...placeOf(manifest, ['spec', 'servers', index]), message }];
}
