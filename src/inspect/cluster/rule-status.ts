// A route's failing shares and endpoints, from the views of its rules.
import { SERVICE_NAME_LABEL } from '../../controller/resources/core.ts';
import { formatPath, isWithin } from '../../controller/resources/field-path.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { describeEffect, type Problem } from '../../controller/resources/problem.ts';
import type { ParentRef } from '../../controller/resources/routes.ts';
import { DEGRADED } from '../../controller/resources/status.ts';
import { parseUpstreamKey } from '../../table/keys.ts';
import { settingsOf } from '../../table/upstream.ts';
import { backendTitle, counted, ruleTitle } from '../model/labels.ts';
import { ASSUMED_HOST, type Model } from '../model/model.ts';
import { problemsOf, type ReportedProblem } from '../model/problems.ts';
import { problemsInViews, viewRules } from '../model/rule-view.ts';
import type { RuleView } from '../model/views.ts';

export interface RouteProblem {
  level: 'error' | 'warning';
  reason: string;
  /** The rule, or the field of the route's spec. */
  field?: string;
  /** The share of the rule's traffic that fails, and what it gets, such as `503`. */
  share?: number;
  answer?: string;
  /** The cause and the fix. */
  message: string;
}

interface BackendStatus {
  name: string;
  /** Absent if the endpoints could not be read, depend on the request, or the backend is `invalid`. */
  ready?: number;
  invalid?: true;
}

export interface Traffic {
  /** The largest share that fails of any rule on any listener, from 0 to 1. */
  failing: number;
  backends: BackendStatus[];
  problems: RouteProblem[];
}

/** `key` is the route's `statusKey`. */
export function trafficOf(model: Model, key: string, parentRefs: readonly ParentRef[] = []): Traffic {
  const route = model.table.routes.peek(key);
  const status = model.statuses.peek(key);
  const views = route ? viewRules(model, route) : [];
  const all = problemsOf(status);
  const shown = new Set(route && problemsInViews(model, route, views, all));
  // An Ingress's fields do not lead to its views, which tell by themselves what a lack of endpoints costs.
  const isInViews = (problem: Problem): boolean => route?.kind === 'Ingress' && problem.reason === 'NoEndpoints';
  const rest = all.filter((it) => {
    const isRepeated = isInViews(it) ? views.some(({ failing }) => failing > 0) : isShownBy(views, it);
    return !shown.has(it) && !(isRepeated && (it.condition.type === DEGRADED || it.condition.type === 'ResolvedRefs'));
  });
  const degraded = rest.filter((it) => it.condition.type === DEGRADED && !isInViews(it));
  const fieldOf = ({ field, condition, parent = -1 }: ReportedProblem): string | undefined => {
    if (field || condition.type !== 'Accepted' || status?.owned.shape !== 'parents') return field && formatPath(field);
    const ref = status.owned.parents[parent]?.parentRef;
    return ref && parentRefs.includes(ref) ? formatPath(['parentRefs', parentRefs.indexOf(ref)]) : undefined;
  };
  return {
    failing: Math.max(0, ...views.map((view) => failingShare(view, degraded))),
    backends: backendsOf(model, views),
    problems: [
      ...views.flatMap((view) => faultsOf(model, view)),
      ...rest.map(
        (problem): RouteProblem => ({
          level: problem.condition.type === 'headgate.dev/IgnoredFields' ? 'warning' : 'error',
          reason: problem.reason,
          field: fieldOf(problem),
          message: describeEffect(problem),
        }),
      ),
    ],
  };
}

/** `degraded` are the problems that the view lacks. One that names no backend costs the whole rule, or every rule. */
function failingShare({ index, backends, failing }: RuleView, degraded: readonly Problem[]): number {
  const own = degraded.filter(({ field }) => field?.[0] !== 'rules' || field[1] === index);
  if (own.some(({ field }) => field?.[2] !== 'backendRefs')) return 1;
  const hit = backends.filter((_backend, place) => own.some(({ field }) => field?.[3] === place));
  return hit.reduce((sum, { share }) => Math.min(1, sum + share), failing);
}

function backendsOf(model: Model, views: readonly RuleView[]): BackendStatus[] {
  const all = views.flatMap(({ backends }) => backends);
  return [...new Set(all.map(backendTitle))].map((name) => {
    const upstream = all.find((it) => it.upstream && backendTitle(it) === name)?.upstream;
    return upstream ? { name, ready: readyOf(model, upstream) } : { name, invalid: true };
  });
}

function readyOf({ table }: Model, upstream: string): number | undefined {
  const endpoints = table.upstreams.peek(upstream)?.endpoints;
  if (!endpoints || endpoints.some(({ host }) => host === ASSUMED_HOST)) return undefined;
  return endpoints.filter((endpoint) => settingsOf(endpoint).weight > 0).length;
}

function faultsOf(model: Model, view: RuleView): RouteProblem[] {
  const field = ruleTitle(view);
  if (view.fault) {
    const { reason, answer, message } = view.fault;
    return [{ level: 'error', reason, field, share: 1, answer, message }];
  }
  return view.backends.flatMap((backend): RouteProblem | [] => {
    const { fault, share, upstream } = backend;
    if (!fault) return [];
    const { reason, answer } = fault;
    // The message of a backend that was resolved does not name it.
    const message = upstream ? `${backendTitle(backend)}: ${unready(model, upstream) ?? fault.message}` : fault.message;
    return { level: share > 0 ? 'error' : 'warning', reason, field, share, answer, message };
  });
}

/** Tells Pods that are not ready from a selector that finds none. Nothing if the Service has a ready endpoint. */
function unready({ store }: Model, upstream: string): string | undefined {
  const { kind, object } = parseUpstreamKey(upstream);
  const endpoints = [...store.EndpointSlice.entries()]
    .filter(([, { metadata }]) => {
      const name = metadata.labels?.[SERVICE_NAME_LABEL] ?? '';
      return kind === 'Service' && objectKey({ namespace: metadata.namespace, name }) === object;
    })
    .flatMap(([, slice]) => slice.endpoints ?? []);
  if (endpoints.length === 0 || endpoints.some(({ conditions }) => conditions?.ready !== false)) return undefined;
  const pods = [...new Set(endpoints.flatMap(({ targetRef }) => targetRef?.name ?? []))];
  const count = counted(pods.length || endpoints.length, 'endpoint');
  return `it has ${count}, and none is ready; check ${pods.length > 0 ? `the Pod ${pods[0]}` : 'its Pods'}`;
}

/** Whether one of the views has a fault at the problem's field, and so says the same. */
export function isShownBy(views: readonly RuleView[], { field }: Problem): boolean {
  return views.some(({ index, fault, backends }) => {
    if (!isWithin(field, ['rules', index])) return false;
    return (
      fault !== undefined ||
      backends.some((it, place) => it.fault && isWithin(field, ['rules', index, 'backendRefs', place]))
    );
  });
}
