import { isListenerOf, type Payload, routeKey } from '../../../table/keys.ts';
import type { Route, RouteKind, Rule } from '../../../table/route.ts';
import { internalError, type Problem } from '../../resources/problem.ts';
import type { RouteObject, RouteRule } from '../../resources/routes.ts';
import type { DesiredStatus } from '../../resources/status.ts';
import type { Referrer } from '../inputs/inputs.ts';
import { type AttachedPolicies, policiesOn } from '../policies/attached.ts';
import { type CompiledRule, compileFailingRule, compileRule, type RouteDescriptor } from '../rules/compile-rule.ts';
import {
  conditionFor,
  desiredStatus,
  falseCondition,
  ignoredFields,
  resolvedRefs,
  warningCondition,
} from '../status/conditions.ts';
import { attachmentsOf, hostnamesOf, linkRoute, orElse, type ParentLink, possibleLinks } from './attachment.ts';
import { secretProblems, unchosenGateways } from './default-secrets.ts';
import type { Parents } from './parents.ts';

const MAX_STATUS_PARENTS = 32;

/** A route or an Ingress, as far as traffic is concerned. */
export interface ServedRoute {
  /** Absent unless some listener accepted the route. */
  entry?: Route;
  /** The Gateways that carry its traffic, which a BackendTLSPolicy's status names. */
  senders: { gateway: string; payload: Payload }[];
  /** See `unchosenGateways`. Absent if there are none. */
  unchosen?: string[];
}

export interface CompiledRoute extends ServedRoute {
  /** False if no rule is valid. Such a route is not counted, but stays in the table to fail its own traffic. */
  accepted: boolean;
  status: DesiredStatus;
}

export function isAttachedTo({ entry }: ServedRoute, gateway: string): boolean {
  return entry?.attachments.some(({ listener }) => isListenerOf(listener, gateway)) ?? false;
}

/** Gives nothing for a route that names none of our Gateways. */
export function compileRoute<R extends RouteRule>(
  referrer: Referrer,
  descriptor: RouteDescriptor<R>,
  route: RouteObject<R>,
  parents: Parents,
  attached: AttachedPolicies,
): CompiledRoute | undefined {
  const links = linkRoute(referrer, route, parents);
  if (links.length === 0) return undefined;

  const { kind } = descriptor;
  const { metadata, spec } = route;
  const key = routeKey({ kind, ...metadata });
  const patterns = { cost: 0 };
  const senders = links.flatMap(({ gateway, listeners }) =>
    [...new Set(listeners.map(({ payload }) => payload))].map((payload) => ({ gateway, payload })),
  );
  const passthrough = kind === 'TLSRoute' && senders.every(({ payload }) => payload === 'passthrough');
  const rules = (spec.rules ?? []).map((rule, index) =>
    compileRule(
      { ...referrer, passthrough },
      descriptor,
      rule,
      { routeKey: key, routeUid: metadata.uid, index, name: rule.name },
      patterns,
    ),
  );
  const accepted = rules.length === 0 || rules.some(({ rejections }) => rejections.length === 0);
  const own = referrer.fetch.get(attached, key);
  const served = rules.flatMap(({ rule }): Rule | [] => {
    const policies = policiesOn(own, rule?.name);
    return rule && policies.length > 0 ? { ...rule, policies } : (rule ?? []);
  });
  const unchosen = spec.useDefaultGateways ? unchosenGateways(metadata.namespace, links) : [];
  const withheld = ({ gateway, byDefault }: ParentLink): Problem[] =>
    byDefault && unchosen.includes(gateway) && referrer.fetch.get(parents.refusingSecrets, gateway)
      ? secretProblems(referrer, served, gateway, descriptor.consequence)
      : [];
  const statuses = parentStatuses(links, rules, accepted, withheld);
  return {
    entry: tableEntry(kind, route, links, served),
    accepted,
    senders,
    status: desiredStatus(kind, metadata, { shape: 'parents', parents: statuses }),
    unchosen: unchosen.length > 0 ? unchosen : undefined,
  };
}

/** Stands in for a route that `compileRoute` threw on. It fails the route's traffic, so that no wider route gets it. */
export function compileFailedRoute<R extends RouteRule>(
  referrer: Referrer,
  descriptor: RouteDescriptor<R>,
  route: RouteObject<R>,
  parents: Parents,
): CompiledRoute | undefined {
  const links = orElse(() => linkRoute(referrer, route, parents), undefined) ?? possibleLinks(referrer, route, parents);
  if (links.length === 0) return undefined;
  const { kind, consequence } = descriptor;
  const problem = internalError(`all of its ${consequence}`);
  const statuses = links.slice(0, MAX_STATUS_PARENTS).map(({ parentRef, rejection }) => ({
    parentRef,
    conditions: [falseCondition('Accepted', rejection ?? problem)],
  }));
  return {
    entry: tableEntry(kind, route, links, failingRules(referrer, descriptor, route)),
    accepted: false,
    senders: [],
    status: desiredStatus(kind, route.metadata, { shape: 'parents', parents: statuses }),
  };
}

function failingRules<R extends RouteRule>(
  referrer: Referrer,
  descriptor: RouteDescriptor<R>,
  route: RouteObject<R>,
): Rule[] {
  const key = routeKey({ kind: descriptor.kind, ...route.metadata });
  const patterns = { cost: 0 };
  const compile = (rule: R | undefined, index: number) =>
    compileFailingRule(referrer, descriptor, rule, { routeKey: key, index, name: rule?.name }, patterns) ?? [];
  try {
    return (route.spec.rules ?? []).flatMap(compile);
  } catch {
    // The matches are what throws, so the route falls back to one rule for every path of its hostnames.
    return [undefined].flatMap(compile);
  }
}

function tableEntry(
  kind: RouteKind,
  { metadata, spec }: RouteObject,
  links: ParentLink[],
  rules: Rule[],
): Route | undefined {
  const attachments = attachmentsOf(links, hostnamesOf({ spec }));
  if (attachments.length === 0) return undefined;
  const { namespace, name, creationTimestamp: createdAt = '' } = metadata;
  return { kind, namespace, name, createdAt, attachments, rules };
}

/** `withheld` gives the references that fail on one parent alone. */
function parentStatuses(
  links: ParentLink[],
  rules: CompiledRule[],
  accepted: boolean,
  withheld: (link: ParentLink) => Problem[],
) {
  const rejections = rules.flatMap((rule) => rule.rejections);
  const ignored = rules.flatMap((rule) => rule.ignored);
  const unresolved = rules.flatMap((rule) => rule.unresolved);
  return links.slice(0, MAX_STATUS_PARENTS).map((link) => {
    const { parentRef, rejection } = link;
    const resolved = resolvedRefs([...unresolved, ...withheld(link)]);
    const problems = rejection ? [rejection] : accepted ? [] : rejections;
    const conditions = [conditionFor('Accepted', problems, 'The route is accepted'), resolved];
    const [first] = rejections;
    if (first && problems.length === 0) {
      // The Gateway API requires this message to start with "Dropped Rule".
      conditions.push({ ...warningCondition('PartiallyInvalid', first), text: 'Dropped Rule: ', problems: rejections });
    }
    if (!rejection) conditions.push(...ignoredFields(ignored));
    return { parentRef, conditions };
  });
}
