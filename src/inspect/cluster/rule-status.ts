// A route's failing shares and endpoints, from the views of its rules.
import { SERVICE_NAME_LABEL } from '../../controller/resources/core.ts';
import { isWithin } from '../../controller/resources/field-path.ts';
import { objectKey } from '../../controller/resources/object.ts';
import type { Problem } from '../../controller/resources/problem.ts';
import { parseUpstreamKey } from '../../table/keys.ts';
import { settingsOf } from '../../table/upstream.ts';
import { backendTitle, counted, ruleTitle } from '../model/labels.ts';
import { ASSUMED_HOST, type Model } from '../model/model.ts';
import type { BackendView, RuleView } from '../model/views.ts';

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

export interface BackendStatus {
  name: string;
  /** Absent if the endpoints could not be read, or depend on the request. */
  ready?: number;
}

export function backendsOf(model: Model, views: readonly RuleView[]): BackendStatus[] {
  const all = views.flatMap(({ backends }) => backends);
  return [...new Map(all.map((it) => [backendTitle(it), readyOf(model, it)]))].map(([name, ready]) => ({
    name,
    ready,
  }));
}

function readyOf({ table }: Model, { upstream }: BackendView): number | undefined {
  if (upstream === undefined) return 0;
  const endpoints = table.upstreams.peek(upstream)?.endpoints;
  if (!endpoints || endpoints.some(({ host }) => host === ASSUMED_HOST)) return undefined;
  return endpoints.filter((endpoint) => settingsOf(endpoint).weight > 0).length;
}

export function faultsOf(model: Model, view: RuleView): RouteProblem[] {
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
