// Ingresses, and a proxy that serves them on the Gateway `web`.
import { once } from 'node:events';
import { request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { describeProblem } from '../../src/controller/resources/problem.ts';
import { echoBackend } from './backends.ts';
import { createAuthority } from './certificates.ts';
import { request } from './clients.ts';
import { gateway, manifest, service } from './manifests.ts';
import { type ProxySettings, startProxy } from './proxy.ts';
import { https, tlsSecret } from './tls.ts';

export const HOST = 'app.test';
export const INGRESS_OPTIONS = { classes: ['nginx'], gateway: 'default/web' };

const EVERY_NAMESPACE = { namespaces: { from: 'All' } };

/** A path to port 80 of a Service. */
export function path(value: string, service = 'app', pathType = 'Prefix', port: number | string = 80) {
  return { path: value, pathType, backend: backendOf(service, port) };
}

export function backendOf(name: string, port: number | string = 80) {
  return { service: { name, port: typeof port === 'number' ? { number: port } : { name: port } } };
}

/**
 * An Ingress of the class `nginx` with one rule. Annotations have no prefix. A greater `age` is older, and `host: ''`
 * leaves the host out. `spec` may replace the rules.
 */
export function ingress(id: string, annotations = {}, { host = HOST, paths = [path('/')], age = 0, ...spec } = {}) {
  const prefixed = Object.entries(annotations).map(([name, value]) => [
    `nginx.ingress.kubernetes.io/${name}`,
    `${value}`,
  ]);
  const creationTimestamp = new Date(Date.UTC(2026, 0, 1) - age * 1000).toISOString().replace('.000', '');
  const rules = [{ host: host || undefined, http: { paths } }];
  const metadata = { creationTimestamp, annotations: Object.fromEntries(prefixed) };
  return manifest(
    'networking.k8s.io/v1',
    'Ingress',
    id,
    { spec: { ingressClassName: 'nginx', rules, ...spec } },
    metadata,
  );
}

export function configMap(id: string, data: object) {
  const texts = Object.entries(data).map(([key, value]) => [key, `${value}`]);
  return manifest('v1', 'ConfigMap', id, { data: Object.fromEntries(texts) });
}

export function secret(id: string, stringData: object) {
  return manifest('v1', 'Secret', id, { stringData });
}

/** As the chart makes it: HTTP on 80 and HTTPS on 443, open to every namespace, with the Secret `default-tls`. */
export function ingressGateway() {
  const listeners = [
    { name: 'http', allowedRoutes: EVERY_NAMESPACE },
    { name: 'https', ...https(undefined, 'default-tls'), allowedRoutes: EVERY_NAMESPACE },
  ];
  return gateway(listeners, { allowedListeners: EVERY_NAMESPACE });
}

/** `config` holds the keys of the ConfigMap `default/nginx`. `options` add to the Ingress flags. */
export async function startIngress(manifests: unknown[] = [], { config = undefined, options = {}, ...settings } = {}) {
  const authority = await createAuthority();
  const defaultPair = await authority.issue({ commonName: 'default', hosts: ['default.test'] });
  const proxy = await startProxy(
    [ingressGateway(), tlsSecret('default-tls', defaultPair), config ? configMap('nginx', config) : [], manifests],
    {
      plugins: true,
      // Filters call Services by name, and every one of them is on loopback.
      lookup: async () => ({ addresses: ['127.0.0.1'], ttl: 60 }),
      ingress: { ...INGRESS_OPTIONS, configMap: config && 'default/nginx', ...options },
      ...(settings as ProxySettings),
    },
  );
  const http = (target = '/', { host = HOST, headers = {}, ...rest } = {}) =>
    request(proxy.port(80), target, { headers: { host, ...headers }, ...rest });

  /** It verifies nothing, and gives the common name and the fingerprint of the certificate that it was shown. */
  async function secure(target = '/', { host = HOST, headers = {}, body = undefined, ...rest } = {}) {
    const where = { host: '127.0.0.1', port: proxy.port(443), servername: host, path: target, agent: false };
    const outgoing = httpsRequest({ ...where, rejectUnauthorized: false, headers: { host, ...headers }, ...rest });
    const [response] = await once(outgoing.end(body), 'response');
    const { subject, fingerprint256 } = response.socket.getPeerCertificate();
    const received = await text(response);
    return {
      status: response.statusCode,
      headers: response.headers,
      text: received,
      certificate: subject?.CN,
      fingerprint: fingerprint256,
      get echo() {
        if (!response.headers['x-backend']) throw new Error(`No backend answered: ${response.statusCode} ${received}`);
        return JSON.parse(received);
      },
    };
  }

  return {
    ...proxy,
    authority,
    http,
    https: secure,
    /** Such as `200 app /a?b`, `308 https://app.test/a` or `404`. */
    async answer(target = '/', options = {}) {
      const response = await http(target, options);
      if (response.headers['x-backend']) return `${response.status} ${response.echo.backend} ${response.echo.url}`;
      return [response.status, response.headers.location].filter(Boolean).join(' ');
    },
    /** Each as `Condition Reason field: cause (consequence)`. */
    problems: (key: string, kind = 'Ingress'): string[] =>
      (proxy.model.statuses.peek(`${kind}/${key.includes('/') ? key : `default/${key}`}`)?.problems ?? []).flatMap(
        ({ condition, problems }) => problems.map((it) => `${condition.type} ${it.reason} ${describeProblem(it)}`),
      ),
  };
}

/** For each id, a Service whose echo backend has that id as its name. */
export function echoing(...ids: string[]) {
  return Promise.all(ids.map(async (id) => service(id, [await echoBackend(id)])));
}

/** Each key is a target, after its host if that is not `app.test`. Each value is as from `answer`. */
export async function expectAnswers(proxy, expected: Record<string, string>, options = {}) {
  const answers = {};
  for (const url of Object.keys(expected)) {
    const [, host, target] = /^([^/]*)(.*)$/.exec(url);
    answers[url] = await proxy.answer(target, { host: host || HOST, ...options });
  }
  expect(answers).toEqual(expected);
}
