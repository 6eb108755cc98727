// Whether Headgate's own filters already guard what another implementation's policy did.
import { targetsOf } from '../../controller/reconciler/policies/attached.ts';
import { statusKey } from '../../controller/resources/status.ts';
import { valueAt } from '../../controller/schemas/fields.ts';
import type { Filter } from '../../table/filter.ts';
import { parseListenerKey, parseUpstreamKey } from '../../table/keys.ts';
import type { Route, Rule } from '../../table/route.ts';
import type { Model } from '../model/model.ts';
import { policiesAt, runningEntries } from '../model/policy-view.ts';
import { CLIENT_CERTIFICATES } from './equivalents.ts';
import type { ForeignTarget } from './foreign-targets.ts';

/** The bundled plugins. Any other plugin, like a Script, may do anything. */
const BUNDLED =
  /^(api-key|basic-auth|buffer|claims|compress|direct-response|error-pages|forward-auth|ip-access|jwt|oidc|regex-rewrite|\w+-limit)$/;

/** `guards` names the plugins and the types of filter that would do. */
export function isGuarded(model: Model, { kind, key, section }: ForeignTarget, guards: readonly string[]): boolean {
  if (key === undefined) return false;
  if (guards.includes(CLIENT_CERTIFICATES))
    return Boolean(valueAt(model.store.Gateway.peek(key), 'spec', 'tls', 'frontend'));
  const passes = (listener: string, rule?: Rule): boolean =>
    [
      ...(model.table.listeners.peek(listener)?.filters ?? []),
      ...runningEntries(policiesAt(model, listener, rule)).map(({ spec }) => spec.filter),
      ...(rule?.filters ?? []),
    ].some((filter) => mayGuard(model, filter, guards));
  const covers = ({ attachments }: Route, rules: readonly Rule[]): boolean =>
    attachments.every(({ listener }) => rules.every((rule) => passes(listener, rule)));

  if (kind === 'Service')
    return routesUsing(model, key).every((it) =>
      covers(
        it,
        it.rules.filter((rule) => uses(rule, key)),
      ),
    );
  const route = model.table.routes.peek(statusKey(kind, key));
  if (route) {
    const named = route.rules.filter(({ name }) => section !== undefined && name === section);
    return covers(route, named.length > 0 ? named : route.rules);
  }
  const listeners = [...model.table.listeners.entries()].filter(([id, { protocol }]) => {
    const { gateway, listenerSet, name } = parseListenerKey(id);
    const owner = kind === 'GatewayClass' ? key : kind === 'Gateway' ? gateway : kind === 'ListenerSet' && listenerSet;
    return owner === key && (section ?? name) === name && protocol.startsWith('HTTP');
  });
  if (listeners.length === 0) return hasOwnPolicy(model, kind, key);
  return listeners.every(([id]) => {
    const attached = routesOf(model).filter(({ attachments }) => attachments.some((it) => it.listener === id));
    const rules = attached.flatMap((it) => it.rules);
    return passes(id) || (rules.length > 0 && rules.every((rule) => passes(id, rule)));
  });
}

export function routesUsing(model: Model, service: string): Route[] {
  return routesOf(model).filter(({ rules }) => rules.some((rule) => uses(rule, service)));
}

function routesOf({ table }: Model): Route[] {
  return [...table.routes.entries()].map(([, route]) => route);
}

function uses({ backends }: Rule, service: string): boolean {
  return backends.some((backend) => {
    const id = backend.state === 'resolved' ? parseUpstreamKey(backend.target.upstream) : undefined;
    return id?.kind === 'Service' && id.object === service;
  });
}

/** A redirect and an invalid filter let no request through. */
function mayGuard({ table }: Model, filter: Filter, guards: readonly string[]): boolean {
  if (filter.type !== 'plugin') return ['script', 'invalid', 'redirect', ...guards].includes(filter.type);
  const plugin = table.filters.peek(filter.key)?.plugin ?? '';
  return guards.includes(plugin) || !BUNDLED.test(plugin);
}

/** For a target that is not in the table, whose chain of filters is not known. */
function hasOwnPolicy({ store }: Model, kind: string, key: string): boolean {
  return [...store.TrafficPolicy.entries()].some(
    ([, policy]) =>
      Boolean(policy.spec.filters?.length) && targetsOf(policy).some((it) => it.kind === kind && it.object === key),
  );
}
