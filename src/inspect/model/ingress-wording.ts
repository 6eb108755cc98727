// Describes what Ingresses compile to in the words of their annotations, and leaves out what all of them have.
import { isDeepStrictEqual } from 'node:util';
import { FOR_NGINX, FORWARDING, ONLY_THE_CLIENT } from '../../controller/reconciler/ingress/rules/headers.ts';
import { DEFAULT_BODY_LIMIT } from '../../controller/reconciler/ingress/rules/path-rule.ts';
import { REFUSE_TRACE } from '../../controller/reconciler/ingress/rules/redirects.ts';
import type { Filter, HeaderTemplates } from '../../table/filter.ts';
import type { PluginFilter } from '../../table/plugin-filter.ts';
import type { Rule } from '../../table/route.ts';
import type { Model } from './model.ts';
import { describeCondition } from './step-wording.ts';
import { describeAnyOf, describeFilter } from './wording.ts';

/** The parts that are shown of the bundled plugins' configs. */
interface PluginConfig {
  allow?: string[];
  deny?: string[];
  limit?: number;
  period?: string;
  rate?: number;
  secret?: { name: string };
  encodings?: string[];
}

const DEFAULT_HEADERS = [...FORWARDING, ...ONLY_THE_CLIENT];
const MAX_NETWORKS = 4;

export function describeIngressRule(model: Model, { filters, overrides = [], session, backends }: Rule): string[] {
  const describe = (filter: Filter): string => {
    if (filter.type === 'anyOf') return describeAnyOf(filter.groups, describe);
    if (filter.type === 'responseTemplates' && isCors(filter)) return 'CORS: response headers';
    const plugin = filter.type === 'plugin' ? model.table.filters.peek(filter.key) : undefined;
    return (plugin && describePlugin(plugin)) ?? describeFilter(model, filter);
  };
  const tests = [...new Set(overrides.map(({ condition }) => describeCondition(condition).subject))];
  const choices = [
    session && `affinity by cookie ${session.carrier.name}`,
    tests.length > 0 && `canary: ${tests.join(', then ')} may decide ahead of the weights`,
  ];
  return [
    ...filters.flatMap(withoutDefaults).map(describe),
    ...(backends.length > 0 ? choices.flatMap((line) => line || []) : []),
  ];
}

function withoutDefaults(filter: Filter): Filter | [] {
  switch (filter.type) {
    case 'declareLength':
    case 'requireEndpoints':
      return [];
    case 'bodyLimit':
      return filter.maxBytes === DEFAULT_BODY_LIMIT ? [] : filter;
    case 'steps': {
      const steps = filter.steps.filter((step) => !isDeepStrictEqual(step, REFUSE_TRACE));
      return steps.length > 0 ? { ...filter, steps } : [];
    }
    case 'requestTemplates': {
      const set = filter.set.filter((header) => !DEFAULT_HEADERS.some((it) => isDeepStrictEqual(it, header)));
      return set.length > 0 || filter.add?.length ? { ...filter, set } : [];
    }
    case 'responseHeaders': {
      const remove = filter.remove.filter((name) => name !== 'server' && !FOR_NGINX.includes(name));
      return remove.length + filter.set.length + filter.add.length > 0 ? { ...filter, remove } : [];
    }
    case 'responseTemplates':
      return filter.condition?.variable === 'https' && filter.set[0]?.[0] === 'Strict-Transport-Security' ? [] : filter;
    default:
      return filter;
  }
}

function isCors({ set }: HeaderTemplates): boolean {
  return set.length > 0 && set.every(([name]) => name.startsWith('Access-Control-'));
}

export function describePlugin({ plugin, config }: PluginFilter): string | undefined {
  const { allow, deny, limit, period, rate = 0, secret, encodings } = config as PluginConfig;
  switch (plugin) {
    case 'ip-access':
      return allow?.length ? `source range: allow ${listNetworks(allow)}` : `source range: deny ${listNetworks(deny)}`;
    case 'basic-auth':
      return `basic auth, with the users of Secret ${secret?.name}`;
    case 'rate-limit':
      return `${period === '1s' ? 'limit-rps' : 'limit-rpm'} ${limit}`;
    case 'concurrency-limit':
      return `limit-connections ${limit}`;
    case 'bandwidth-limit':
      return `limit-rate ${rate / 1024}`;
    case 'compress':
      return `compress with ${encodings?.join(' or ')}`;
    default:
      return undefined;
  }
}

function listNetworks(networks: readonly string[] = []): string {
  return networks.slice(0, MAX_NETWORKS).join(', ') + (networks.length > MAX_NETWORKS ? ', ...' : '');
}
