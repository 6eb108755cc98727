// What a filter does to a request, in a form that is the same wherever the filter is written and whatever its name.
import { type Filter, withNested } from '../../../table/filter.ts';
import { isGuard, REFUSALS } from '../../../table/guard-bypass.ts';
import { namespacedKey, parseNamespacedKey, withoutVariant } from '../../../table/keys.ts';
import type { PluginFilter } from '../../../table/plugin-filter.ts';
import { allSteps, type Step } from '../../../table/steps.ts';
import { formatSize } from '../../convert/rules/plugins.ts';
import { UNREAD_PLUGIN } from '../../load/reported-settings.ts';
import { describePlugin } from '../../model/ingress-wording.ts';
import type { Model } from '../../model/model.ts';
import { describeSteps } from '../../model/step-wording.ts';
import { describeAnyOf, describeFilter } from '../../model/wording.ts';

export interface Effect {
  /** One that takes the place of another of its kind changes it. Otherwise the other is dropped. */
  kind: string;
  /** Compared, and never printed: it may hold secrets. */
  settings: object;
  text: string;
  guard?: boolean;
  /** The key of the Filter that configures it, unless an Ingress only implies one. */
  filter?: string;
  isSetting?: true;
  /** Set if a failure keeps it from running. It then counts only as a guard that is lost. */
  heldBack?: boolean;
  /** Set if it is about the connection to a backend. */
  ofConnection?: true;
  /** What it does to this request's answer, if the request alone decides that. Empty for nothing. */
  seen?: string;
  /** A request header that makes it show. */
  probe?: string;
}

/** The kind of a guard that is not valid, and could be meant as any. */
export const UNKNOWN_GUARD = 'unknown guard';

/** A path that is spelled ambiguously is refused if it could get around these, but no client gains by their loss. */
const HARMLESS_PLUGINS: ReadonlySet<string> = new Set(['buffer', 'direct-response', 'error-pages']);
const LOGINS_WITH_CLAIMS: ReadonlySet<string> = new Set(['jwt', 'oidc']);
/** Of the request that is followed, these are known without any header or parameter. */
const DECIDED_VARIABLES: ReadonlySet<string> = new Set(['host', 'https', 'pass_access_scheme', 'scheme', 'uri']);
const EVERY_ADDRESS = /\/0$/;

/** Header edits and URLs are compared apart, by their result. `origin` is the request's header. */
export function effectsOf(model: Model, filter: Filter, origin?: string): Effect[] {
  const plain = (): Effect => ({
    kind: filter.type,
    settings: withoutNames(model, filter),
    text: describe(model, filter),
    guard: isGuard(filter, { pluginOf: () => undefined }),
  });
  switch (filter.type) {
    case 'requestHeaders':
    case 'responseHeaders':
    case 'rewrite':
    case 'redirect':
    case 'requireEndpoints':
    case 'invalid':
      return [];
    case 'requestTemplates':
    case 'responseTemplates':
      return filter.condition && !DECIDED_VARIABLES.has(filter.condition.variable) ? [plain()] : [];
    case 'steps':
      return filter.steps.filter((step) => !isDecided(step)).map(stepEffect);
    case 'plugin': {
      const entry = model.table.filters.peek(filter.key);
      const declared = model.store.Filter.peek(filter.key) && filter.key;
      return entry ? pluginEffects(entry, { ...plain(), filter: declared }) : [];
    }
    case 'script':
      return [{ ...plain(), kind: `script ${filter.key}` }];
    case 'anyOf':
      return filter.groups.length === 1 ? filter.groups.flat().flatMap((it) => effectsOf(model, it)) : [plain()];
    // `convert` turns these two into the plugins.
    case 'authRequest':
      return [{ ...plain(), kind: 'forward-auth' }];
    case 'bodyLimit':
      return [{ ...plain(), kind: 'body-limit', settings: { maxSize: formatSize(filter.maxBytes) } }];
    case 'clientCertificate':
      return [{ ...plain(), kind: `client certificate ${filter.mode}`, guard: filter.mode === 'required' }];
    case 'cors': {
      const example = (allowed: string): string =>
        allowed === '*' ? 'https://example.com' : allowed.replace('*', 'x');
      const allows = origin && filter.allowOrigins.some((it) => covers(it, origin));
      const [first] = filter.allowOrigins;
      const seen = allows ? JSON.stringify([filter.allowCredentials, filter.exposeHeaders]) : '';
      return [{ ...plain(), seen, probe: first && `origin: ${example(first)}` }];
    }
    default:
      return [plain()];
  }
}

export function isDecidedVariable(variable: string): boolean {
  return DECIDED_VARIABLES.has(variable);
}

export function isGuardingPlugin(plugin: string): boolean {
  return !HARMLESS_PLUGINS.has(plugin) && isGuard({ type: 'plugin', key: '' }, { pluginOf: () => plugin });
}

/** Nothing for a list of addresses that admits all. Required claims are a guard beside the login that has them. */
function pluginEffects(entry: PluginFilter, plain: Effect): Effect[] {
  const { plugin, config } = entry;
  // Nothing is known of it but its name.
  if (plugin === UNREAD_PLUGIN) {
    const text = `Filter ${namespacedKey(entry)}`;
    return [{ ...plain, kind: UNREAD_PLUGIN, settings: { text }, text, guard: true }];
  }
  const effect = { ...plain, kind: plugin, guard: isGuardingPlugin(plugin) };
  if (plugin === 'ip-access') {
    const { allow = [], deny = [] } = config as { allow?: string[]; deny?: string[] };
    const restricts = allow.length > 0 && !allow.some((network) => EVERY_ADDRESS.test(network));
    if (restricts) return [{ ...effect, kind: 'allowed addresses' }];
    return deny.length > 0 ? [{ ...effect, kind: 'denied addresses' }] : [];
  }
  const { require, ...settings } = plain.settings as { require?: unknown[] };
  if (!LOGINS_WITH_CLAIMS.has(plugin) || !require?.length) return [effect];
  const claims = { kind: 'claims', settings: { require }, text: `the required claims of ${plain.text}`, guard: true };
  return [{ ...effect, settings }, claims];
}

/** Whether following a request shows all that the step does. */
function isDecided(step: Step): boolean {
  if (step.do !== 'if') return step.do !== 'set';
  return DECIDED_VARIABLES.has(step.condition.variable) && step.steps.every(isDecided);
}

function stepEffect(step: Step): Effect {
  const guard = allSteps([step]).some((it) => it.do === 'return' && REFUSALS.has(it.status));
  const kind = step.do === 'if' ? `if ${step.condition.variable} ${guard}` : step.do;
  return { kind, settings: { step }, text: describeSteps([step]), guard, seen: '' };
}

/** A plugin or a script by its content, and a backend without the settings that Ingresses give it. */
function withoutNames(model: Model, filter: Filter): object {
  const { filters, scripts, scriptSettings } = model.table;
  if (filter.type === 'anyOf') {
    const nested = withNested([filter]).filter(({ type }) => type !== 'anyOf');
    return { sizes: filter.groups.map(({ length }) => length), filters: nested.map((it) => withoutNames(model, it)) };
  }
  if (filter.type === 'plugin') {
    const { plugin, version, config, secrets = {} } = filters.peek(filter.key) ?? {};
    if (plugin === 'body-limit') return config as object;
    return { ...(config as object), version, secrets: Object.values(secrets) };
  }
  if (filter.type === 'script') {
    const { namespace } = parseNamespacedKey(filter.key);
    const modules = [...scripts.entries()].flatMap(([, it]) =>
      it.namespace === namespace && it.module !== undefined ? [[it.module, it.code]] : [],
    );
    const settings = scriptSettings.peek(namespace);
    return { source: scripts.peek(filter.key)?.code, modules: Object.fromEntries(modules), settings };
  }
  const target = 'target' in filter ? filter.target : undefined;
  return { ...filter, ...(target && { target: { ...target, upstream: withoutVariant(target.upstream) } }) };
}

/** The Filters that Ingresses imply have made-up names. */
function describe(model: Model, filter: Filter): string {
  if (filter.type === 'anyOf') return describeAnyOf(filter.groups, (it) => describe(model, it));
  const implied = filter.type === 'plugin' && !model.store.Filter.peek(filter.key);
  const entry = implied ? model.table.filters.peek(filter.key) : undefined;
  return (entry && describePlugin(entry)) ?? describeFilter(model, filter);
}

function covers(allowed: string, origin: string): boolean {
  const [start = '', end] = allowed.split('*');
  return end === undefined ? allowed === origin : origin.startsWith(start) && origin.endsWith(end);
}
