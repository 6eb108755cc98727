// Where a rule's requests go, and the policies and grants that this needs.
import { isDeepStrictEqual } from 'node:util';
import { GATEWAY_GROUP } from '../../../controller/resources/names.ts';
import type { Filter } from '../../../table/filter.ts';
import { parseNamespacedKey, parseUpstreamKey } from '../../../table/keys.ts';
import type { Backend } from '../../../table/route.ts';
import type { Balancing, UpstreamTls } from '../../../table/upstream.ts';
import { UNKNOWN_PORT } from '../../model/model.ts';
import { nameOfHost } from '../model/output.ts';
import { flatten, type RouteFilter, type RuleScope, spell, unconvertible } from './scope.ts';

export interface BackendRef {
  name: string;
  namespace?: string;
  port: number;
  weight?: number;
}

const HTTP2 = /^(?:kubernetes\.io\/h2c|h2c|http2|grpc)$/i;
const SERVICE_NAME = /^([a-z\d-]+)\.([a-z\d-]+)(?:\.svc(?:\.cluster\.local\.?)?)?$/;

export function servicePort(scope: RuleScope, upstream: string): number {
  const { object, port = UNKNOWN_PORT } = parseUpstreamKey(upstream);
  if (port === UNKNOWN_PORT) {
    unconvertible(scope, `a route needs the number of the port, and Service ${object} is not in the input; add it`);
  }
  return port;
}

export function convertBackend(scope: RuleScope, backend: Backend): BackendRef {
  if (backend.state === 'invalid')
    return unconvertible(scope, `its backend ${backend.name} is not in the input, or cannot be used; add or fix it`);
  const { input, output } = scope;
  const { upstream } = backend.target;
  const { object } = parseUpstreamKey(upstream);
  const port = servicePort(scope, upstream);
  const isSeen = input.has('Service', object);
  if (!isSeen) {
    output.notes.add(`Service ${object} is not in the input. Check that ${port} is its port, and not a targetPort.`);
  }
  const ports = input.model.store.Service.peek(object)?.spec.ports ?? [];
  const portName = ports.find((it) => it.port === port)?.name;
  if (backend.target.protocol === 'http1' && declaresHttp2(scope, upstream)) {
    output.notes.add(`Requests to port ${port} of Service ${object} now use HTTP/2, as its appProtocol says.`);
  }

  const { namespace, name } = parseNamespacedKey(object);
  const sectionName = isSeen && ports.length > 1 ? portName : undefined;
  const policyName = sectionName ? `${name}-${sectionName}` : name;
  const { tls, balancing } = input.model.table.upstreams.peek(upstream) ?? {};
  const validation = tls && tlsValidation(scope, upstream, tls);
  if (validation) {
    const spec = { targetRefs: [{ group: '', kind: 'Service', name, sectionName }], validation };
    output.add('BackendTLSPolicy', namespace, policyName, spec, ['The hostname is always sent as SNI.']);
  }
  const balancer = balancing && !hasBackendPolicy(scope, namespace, name) && balancerOf(scope, balancing);
  if (balancer) {
    const spec = { targetRefs: [{ kind: 'Service', name, sectionName }], balancer };
    const notes = ['This holds for every route to the Service. A hash may lead to another endpoint than before.'];
    output.add('BackendPolicy', namespace, policyName, spec, notes);
  }
  return reference(scope, namespace, name, port);
}

function reference(scope: RuleScope, namespace: string, name: string, port: number): BackendRef {
  const { ingress, output, hostname } = scope;
  const from = ingress.metadata.namespace;
  if (namespace === from) return { name, port };
  const kind = grpcOnlyPort(scope) ? 'GRPCRoute' : 'HTTPRoute';
  const spec = {
    from: [{ group: GATEWAY_GROUP, kind, namespace: from }],
    to: [{ group: '', kind: 'Service', name }],
  };
  const notes = [`This lets every ${kind} of ${from} use the Service.`];
  output.add('ReferenceGrant', namespace, `${nameOfHost(hostname)}-to-${name}`, spec, notes);
  return { name, namespace, port };
}

function declaresHttp2({ input }: RuleScope, upstream: string): boolean {
  const { object, port } = parseUpstreamKey(upstream);
  const ports = input.model.store.Service.peek(object)?.spec.ports;
  return HTTP2.test(ports?.find((it) => it.port === port)?.appProtocol ?? '');
}

/** Names a gRPC backend of the rule to which an HTTPRoute would speak HTTP/1.1. */
export function grpcOnlyPort(scope: RuleScope): string | undefined {
  const targets = scope.rule.backends.flatMap((it) => (it.state === 'resolved' ? it.target : []));
  const target = targets.find(({ protocol, upstream }) => protocol === 'http2' && !declaresHttp2(scope, upstream));
  if (!target) return undefined;
  return `port ${servicePort(scope, target.upstream)} of Service ${parseUpstreamKey(target.upstream).object}`;
}

/** Undefined where a BackendTLSPolicy applies already. */
function tlsValidation(scope: RuleScope, upstream: string, tls: UpstreamTls): object | undefined {
  const { input, settings } = scope;
  const { object } = parseUpstreamKey(upstream);
  if (tls.state === 'invalid') return unconvertible(scope, `the TLS settings for Service ${object} are not valid`);
  if (tls.clientCertificate === undefined) return undefined;
  if (tls.unverified) {
    const fix = 'give it a BackendTLSPolicy with its CA, and pass that too';
    unconvertible(scope, `a route always verifies an HTTPS backend, and Service ${object} is not verified; ${fix}`);
  }
  const [name, namespace = scope.ingress.metadata.namespace] = (settings['proxy-ssl-secret'] ?? '')
    .split('/')
    .reverse();
  if (!input.has('Service', object) || !input.has('Secret', `${namespace}/${name}`)) {
    unconvertible(scope, `a BackendTLSPolicy depends on Service ${object} and on proxy-ssl-secret; pass both too`);
  }
  if (tls.clientCertificate !== 'none') {
    unconvertible(scope, "proxy-ssl-secret has a client certificate, which only a Gateway's tls.backend can present");
  }
  if (!object.startsWith(`${namespace}/`)) unconvertible(scope, `copy proxy-ssl-secret beside Service ${object}`);
  if (input.variantsOf(upstream).some((it) => !isDeepStrictEqual(it.tls, tls))) {
    unconvertible(scope, `a BackendTLSPolicy would also change how other Ingresses or routes reach Service ${object}`);
  }
  return { hostname: tls.hostname, caCertificateRefs: [{ group: '', kind: 'Secret', name }] };
}

function hasBackendPolicy({ input }: RuleScope, namespace: string, name: string): boolean {
  return [...input.model.store.BackendPolicy.entries()].some(
    ([, { metadata, spec }]) => metadata.namespace === namespace && spec.targetRefs.some((it) => it.name === name),
  );
}

function balancerOf(scope: RuleScope, balancing: Balancing): object | undefined {
  if (balancing.type !== 'hash' || balancing.source.type !== 'template') {
    const isAskedFor = balancing.type === 'round-robin' && scope.settings['load-balance'] === 'round_robin';
    return isAskedFor ? { type: 'WeightedRoundRobin' } : undefined;
  }
  const { template } = balancing.source;
  const [, variable = ''] = /^\0(\w+)\0$/.exec(flatten(template)) ?? [];
  const [, kind, name] = /^(http|cookie)_(.+)/.exec(variable) ?? [];
  const hashing = (hashBy: object): object => ({ type: 'ConsistentHash', hashBy });
  if (kind === 'http') return hashing({ type: 'Header', name: name?.replaceAll('_', '-') });
  if (kind === 'cookie') return hashing({ type: 'Cookie', name });
  if (/^(?:binary_)?remote_addr$/.test(variable)) return hashing({ type: 'ClientAddress' });
  if (/^(?:request_)?uri$/.test(variable)) return hashing({ type: 'Path' });
  const cause = `a BackendPolicy hashes one header, one cookie, the path or the address, and not ${spell(template)}`;
  return unconvertible(scope, cause);
}

export function convertMirror(scope: RuleScope, { url }: Extract<Filter, { type: 'mirrorUrl' }>): RouteFilter[] {
  const { scheme, hostname = '', port = 80, target } = url;
  const [, name, namespace] = SERVICE_NAME.exec(hostname) ?? [];
  const service = scope.input.model.store.Service.peek(`${namespace}/${name}`);
  const hasPort = service?.spec.ports?.some((it) => it.port === port);
  if (name && namespace && hasPort && scheme === 'http' && spell(target) === '$request_uri') {
    scope.output.notes.add("A mirror's copy has the client's Host, and always the body.");
    return [{ type: 'RequestMirror', requestMirror: { backendRef: reference(scope, namespace, name, port) } }];
  }
  scope.output.notes.add(
    'mirror-target is not converted, and nothing is mirrored. It must be http://NAME.NAMESPACE.svc:PORT$request_uri, with that Service in the input.',
  );
  return [];
}
