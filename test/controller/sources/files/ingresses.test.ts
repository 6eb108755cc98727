import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { ManifestReader } from '../../../../src/controller/sources/files/manifest-reader.ts';

const reader = new ManifestReader();
const withoutIngresses = new ManifestReader({ ingresses: false });
const backend = { service: { name: 'web', port: { number: 80 } } };
const rules = (entry = {}, host = 'a.test') => [
  { host, http: { paths: [{ path: '/', pathType: 'Prefix', backend, ...entry }] } },
];
const ingress = (more = {}) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'Ingress',
  metadata: { name: 'web' },
  spec: { rules: rules() },
  ...more,
});
const withRules = (...args) => ({ spec: { rules: rules(...args) } });

test("kubectl's list of Ingresses is read without status, and an IngressClass is skipped", () => {
  const items = [
    ingress({ status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } }),
    ingress({ kind: 'IngressClass', spec: { controller: 'k8s.io/ingress-nginx' } }),
  ];
  const { manifests, problems } = reader.read('f.yaml', dump({ apiVersion: 'v1', kind: 'List', items }));
  expect(problems).toEqual([]);
  expect(manifests.map(({ object }) => object)).toEqual([
    { metadata: { name: 'web', namespace: 'default', generation: 1 }, spec: { rules: rules() } },
  ]);
});

test.each([
  [{ apiVersion: 'extensions/v1beta1' }, 'apiVersion: must be networking.k8s.io/v1 for kind Ingress'],
  [{ apiVersion: 'networking.k8s.io/v1beta1' }, 'apiVersion: must be networking.k8s.io/v1 for kind Ingress'],
  [{ kind: 'Ingres' }, 'did you mean Ingress?'],
  [{ metadata: { name: 'web', annotations: { a: true } } }, 'put quotes around it'],
  [{ spec: undefined }, 'spec: needs rules or a defaultBackend'],
  [withRules({ pathType: undefined }), 'pathType: is required'],
  [withRules({ path: 'app' }), 'path: must start with "/"'],
  [withRules({ path: '/a/../b' }), 'as pathType is Prefix'],
  [withRules({ backend: {} }), 'backend: must have either a service or a resource'],
  [withRules({ backend: { service: { name: 'web' } } }), 'port: must have either a name or a number'],
  [withRules({}, 'A.test:80'), 'host: must be a hostname in lower case'],
  [withRules({}, '192.0.2.1'), 'host: must be a name, not an IP address'],
])('%j is a problem, but only where Ingresses are read', (more, expected) => {
  const text = JSON.stringify(ingress(more));
  const { problems } = reader.read('f.yaml', text);
  expect(problems.map(({ field, message }) => `${field}: ${message}`)).toEqual([expect.stringContaining(expected)]);
  expect(withoutIngresses.read('f.yaml', text)).toEqual({ manifests: [], problems: [] });
});
