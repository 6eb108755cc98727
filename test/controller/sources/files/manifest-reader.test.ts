import { dump, load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { KIND_NAMES, KINDS } from '../../../../src/controller/resources/kinds.ts';
import { fieldLines } from '../../../../src/controller/sources/files/manifest.ts';
import { ManifestReader } from '../../../../src/controller/sources/files/manifest-reader.ts';
import { formatProblem } from '../../../../src/controller/sources/files/problem.ts';
import { decodeText } from '../../../../src/controller/sources/files/scan.ts';
import { gatewayYaml, routeYaml, serviceYaml } from '../../../support/serve.ts';

const reader = new ManifestReader();
const ROUTE = routeYaml('cart', 'cart');
const SERVICE = serviceYaml('cart', 8080);
const BOTH = `${ROUTE}---\n${SERVICE}`;
const SECRET = 'apiVersion: v1\nkind: Secret\nmetadata: { name: s }\n';

const problems = (text) => reader.read('f.yaml', text).problems.map(formatProblem);

function objects(text) {
  expect(problems(text)).toEqual([]);
  return reader.read('f.yaml', text).manifests.map(({ object }) => object);
}

describe('defaults', () => {
  test("a route gets its CRD's defaults, the default namespace, and no status or bookkeeping", () => {
    const text = `${ROUTE.replace('metadata:', 'metadata:\n  resourceVersion: "7"\n  creationTimestamp: null')}status: {}`;
    expect(objects(text)).toEqual([
      {
        metadata: { name: 'cart', namespace: 'default', generation: 1 },
        spec: {
          parentRefs: [{ group: 'gateway.networking.k8s.io', kind: 'Gateway', name: 'web' }],
          rules: [
            {
              matches: [{ path: { type: 'PathPrefix', value: '/' } }],
              backendRefs: [{ group: '', kind: 'Service', name: 'cart', port: 80, weight: 1 }],
            },
          ],
        },
      },
    ]);
  });

  test("Kubernetes' own kinds get its defaults", () => {
    const [service, slice, namespace] = objects(
      `${SERVICE}---\n{apiVersion: v1, kind: Namespace, metadata: {name: a}}`,
    );
    expect(service.spec).toEqual({ type: 'ClusterIP', ports: [{ port: 80, targetPort: 80, protocol: 'TCP' }] });
    expect(slice.ports).toEqual([{ name: '', port: 8080, protocol: 'TCP' }]);
    expect(namespace.metadata).toEqual({ name: 'a', generation: 1, labels: { 'kubernetes.io/metadata.name': 'a' } });
  });

  test("a Secret's stringData wins over its data", () => {
    const [secret] = objects(`${SECRET}data: { a: b2xk, b: a2VwdA== }\nstringData: { a: new }`);
    expect(secret).toEqual({ metadata: expect.anything(), type: 'Opaque', data: { a: 'bmV3', b: 'a2VwdA==' } });
  });

  test('an address with no type is an IP address, and is checked as one', () => {
    const gateway = (value) => `${gatewayYaml(80)}  addresses: [{ value: ${value} }]`;
    expect(objects(gateway('192.0.2.1'))[0].spec.addresses).toMatchObject([{ type: 'IPAddress' }]);
    expect(problems(gateway('web.test'))).toEqual([
      'f.yaml:7: Gateway default/web: spec.addresses[0].value: must be an IP address',
    ]);
  });

  test('a creation time is kept in UTC, so that times compare as text', () => {
    const [route] = objects(ROUTE.replace('metadata:', 'metadata:\n  creationTimestamp: 2026-01-01T02:00:00+02:00'));
    expect(route.metadata.creationTimestamp).toBe('2026-01-01T00:00:00Z');
  });

  test('every kind and version has a schema', () => {
    for (const kind of KIND_NAMES.filter((name) => name !== 'CustomResourceDefinition')) {
      for (const version of KINDS[kind].versions) {
        const apiVersion = [KINDS[kind].group, version].filter(Boolean).join('/');
        expect(problems(dump({ apiVersion, kind }))).toContain(`f.yaml:1: ${kind}: metadata: is required`);
      }
    }
  });
});

describe('manifests as people have them', () => {
  const items = BOTH.split('---\n').map((text) => load(text));
  const utf16 = Buffer.from(`\ufeff${BOTH.replaceAll('\n', '\r\n')}`, 'utf16le');

  test.each(
    Object.entries({
      CRLF: BOTH.replaceAll('\n', '\r\n'),
      'a byte order mark': `\ufeff${BOTH}`,
      'files with byte order marks, joined': `\ufeff${ROUTE}\ufeff---\n\ufeff${SERVICE}`,
      'UTF-16 from PowerShell': utf16,
      'big-endian UTF-16': Buffer.from(utf16).swap16(),
      'UTF-16 with no mark': utf16.subarray(2),
      'empty and comment-only documents': `---\n# Source: a\n---\n\n--- # b\n${BOTH}...\n---\nnull\n---`,
      'a directive': `%YAML 1.1\n---\n${BOTH}`,
      'a List': dump({ apiVersion: 'v1', kind: 'List', items }),
      'a List in JSON, with tabs': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, null, '\t'),
      'a JSON array': JSON.stringify(items),
      'JSON objects one after another': items.map((item) => JSON.stringify(item, null, 2)).join('\n'),
      'JSON lines': items.map((item) => JSON.stringify(item)).join('\n'),
      'a typed list': `${dump({ ...items[0], kind: 'HTTPRouteList', items: [{ metadata: items[0].metadata, spec: items[0].spec }] })}---\n${SERVICE}`,
      'an older API version': BOTH.replace('gateway.networking.k8s.io/v1', 'gateway.networking.k8s.io/v1beta1'),
      'fields left empty': BOTH.replace('spec:', 'spec:\n  hostnames:'),
      'unrelated documents': `${BOTH}---
{ apiVersion: apps/v1, kind: Deployment, metadata: { name: a } }
---
{ apiVersion: networking.istio.io/v1, kind: Gateway, metadata: { name: a } }
---
{ apiVersion: serving.knative.dev/v1, kind: Service, metadata: { name: a } }
---
{ apiVersion: v1, kind: ServiceAccount, metadata: { name: a } }
---
{ apiVersion: v2, name: a-chart }
---
replicas: 2`,
    }),
  )('%s gives the same objects', (_name, content) => {
    expect(objects(decodeText(Buffer.from(content)))).toEqual(objects(BOTH));
  });

  test('anchors and merge keys are expanded', () => {
    const [route] = objects(`${ROUTE.replace('- name: cart', '- &cart\n          name: cart')}        - <<: *cart
          weight: 3`);
    expect(route.spec.rules[0].backendRefs).toMatchObject([
      { name: 'cart', weight: 1 },
      { name: 'cart', port: 80, weight: 3 },
    ]);
  });

  test('scalars mean what they mean to kubectl', () => {
    expect(objects(`${ROUTE}          weight: 010`)[0].spec.rules[0].backendRefs[0].weight).toBe(8);
    expect(objects(`${SECRET}stringData: { day: 2026-01-31 }`)[0].data.day).toBe(btoa('2026-01-31'));
    expect(problems(`${SECRET}stringData: { a: no }`)).toEqual([
      'f.yaml:4: Secret default/s: stringData.a: must be a string, not a boolean; put quotes around it',
    ]);
  });

  test('both spellings of session persistence are accepted', () => {
    for (const sessionPersistence of [
      { sessionName: 'id', idleTimeout: '1h', cookieConfig: { lifetimeType: 'Session' } },
      { sessionName: 'x-id', type: 'Header' },
      { cookie: { name: 'id' } },
    ]) {
      const [route] = objects(`${ROUTE}      sessionPersistence: ${JSON.stringify(sessionPersistence)}`);
      expect(route.spec.rules[0].sessionPersistence).toMatchObject(sessionPersistence);
    }
  });
});

describe('mistakes', () => {
  const at = (line, rest) => `f.yaml:${line}: HTTPRoute default/cart: ${rest}`;

  test.each([
    ['backendRefs', 'backendRef', at(11, 'spec.rules[0].backendRef: unknown field; did you mean backendRefs?')],
    ['- name: web', '- nmae: web', at(7, 'spec.parentRefs[0].nmae: unknown field; did you mean name?')],
    ['- name: web', '- port: 80', at(7, 'spec.parentRefs[0].name: is required')],
    ['- name: web', 'name: web', at(6, 'spec.parentRefs: must be a list, not a mapping; start each item with "- "')],
    [
      'port: 80',
      'port: "80"',
      at(13, 'spec.rules[0].backendRefs[0].port: must be a whole number, not a string; remove the quotes'),
    ],
    ['port: 80', 'port: 80000', at(13, 'spec.rules[0].backendRefs[0].port: must be <= 65535')],
    ['port: 80', 'weight: 1', at(12, 'spec.rules[0].backendRefs[0]: Must have port for Service reference')],
    [
      'path: { value: / }',
      'headers: [{ name: a, value: b }, { name: a, value: c }]',
      at(10, 'spec.rules[0].matches[0].headers[1]: has the same name as item 0'),
    ],
    ['HTTPRoute', 'HttpRoute', 'f.yaml:2: HttpRoute cart: kind: there is no kind "HttpRoute"; did you mean HTTPRoute?'],
    ['name: cart', 'name: Cart', expect.stringMatching(/^f.yaml:4: .*metadata.name: must be a name of lower-case/)],
    ['spec:', 'spec:\n  hostnames: [a.test:80]', expect.stringMatching(/^f.yaml:6: .*with no scheme or port/)],
    ['apiVersion: ', 'apiVersion:\u00a0', expect.stringMatching(/^f.yaml:2: .*no-break spaces/)],
    ['apiVersion', '```yaml\napiVersion', expect.stringMatching(/^f.yaml:1: .*Markdown fence/)],
    ['apiVersion', '// The cart\napiVersion', expect.stringMatching(/^f.yaml:2: .*only # starts a comment/)],
    ['kind: HTTPRoute', '', 'f.yaml:1: kind: is required'],
    ['k8s.io/v1', 'k8.io/v1', expect.stringMatching(/^f.yaml:1: HTTPRoute cart: apiVersion: must be gateway/)],
    ['k8s.io/v1', 'k8s.io/v2', expect.stringMatching(/^f.yaml:1: HTTPRoute cart: apiVersion: must be gateway/)],
    ['  rules:', '\trules:', expect.stringMatching(/^f.yaml:8: not valid YAML or JSON: tab/)],
    ['spec:', 'spec:\n  hostnames:\n    - *.a.test', expect.stringMatching(/^f.yaml:7: .*quotes around a wildcard/)],
    ['name: web', 'name: {{ .Values.gateway }}', expect.stringMatching(/^f.yaml:7: .*template, render it first/)],
    ['spec:', `spec:\n  hostnames: ["a.\${DOMAIN}"]`, expect.stringMatching(/placeholder \$\{DOMAIN\}; .*envsubst/)],
    ['spec:', 'sops: { mac: x }\nspec:', at(5, 'sops: the object is encrypted by SOPS; decrypt it first')],
    ['port: 80', 'port: 80\n          port: 81', expect.stringMatching(/^f.yaml:14: .*duplicated mapping key/)],
  ])('%j written as %j is refused, with its line and field', (right, wrong, problem) => {
    const text = ROUTE.replace(right, wrong);
    expect(problems(text)).toEqual([problem]);
    expect(reader.read('f.yaml', text).manifests).toEqual([]);
  });

  test('two objects with no marker between them get a hint', () => {
    expect(problems(ROUTE + ROUTE)).toEqual([expect.stringMatching(/^f.yaml:14: .*a line of ---/)]);
  });

  test('an endpoint must be an address of its slice’s type', () => {
    expect(problems(SERVICE.replace('127.0.0.1', 'localhost'))).toEqual([
      expect.stringMatching(/^f.yaml:12: EndpointSlice default\/cart: endpoints\[0\].addresses\[0\]: must be an IPv4/),
    ]);
  });

  test('a mistake in one document does not hide those in the next', () => {
    const found = reader.read('f.yaml', `a: [\n---\n${ROUTE.replace('port', 'prot')}---\n${SERVICE}`);
    expect(found.problems).toMatchObject([
      { type: 'unreadable', line: 1 },
      { type: 'invalid', line: 15 },
    ]);
    expect(found.manifests.map(({ kind }) => kind)).toEqual(['Service', 'EndpointSlice']);
  });

  test.each([
    'data: { a: hunter2! }',
    'stringData: { a: "hunter2',
    'stringData: { a: *hunter2 }',
    'stringData: { a: !hunter2 }',
  ])('the error about a Secret with %s does not quote the value', (line) => {
    expect(problems(SECRET + line)).toEqual([expect.not.stringContaining('hunter2')]);
  });

  test('text in another encoding is refused at its line', () => {
    expect(() => decodeText(Buffer.from('a: 1\n# café\n', 'latin1'))).toThrow(expect.objectContaining({ line: 2 }));
  });

  test('a lenient reader applies defaults and lets unknown values through', () => {
    const text = ROUTE.replace('{ value', '{ type: Glob, value');
    const [{ object }] = new ManifestReader({ lenient: true }).read('f.yaml', text).manifests;
    expect(object.spec.rules).toMatchObject([{ matches: [{ path: { type: 'Glob' } }], backendRefs: [{ weight: 1 }] }]);
  });
});

// Each of these would outlast the test's time limit, or exhaust memory, if it were not refused early.
describe('limits', () => {
  const levels = (make) => Array.from({ length: 40 }, (_, i) => `l${i + 1}: &l${i + 1} ${make(`*l${i}`)}`).join('\n');

  test.each([
    ['aliases that multiply', `l0: &l0 [a]\n${levels((alias) => `[${alias}, ${alias}, ${alias}]`)}`, /aliases expand/],
    ['an alias as a key', `l0: &l0 [a]\n${levels((alias) => `[${alias}, ${alias}]`)}\n? *l40\n: a`, /not valid YAML/],
    ['an alias inside its own anchor', 'a: &a [*a]', /levels deep/],
    ['endless nesting', '['.repeat(100_000), /not valid YAML/],
  ])('%s is refused', (_name, text, message) => {
    expect(problems(text)).toEqual([expect.stringMatching(message)]);
  });

  test("a CRD's pattern does not backtrack", () => {
    const text = ROUTE.replace('path: { value: / }', `headers: [{ name: a, value: ${'a'.repeat(200)}é }]`);
    const found = new ManifestReader({ channel: 'experimental' }).read('f.yaml', text).problems.map(formatProblem);
    expect(found).toEqual([expect.stringContaining('headers[0].value: must match')]);
  });
});

describe('line numbers', () => {
  test("an object knows its line, and its fields' lines", () => {
    const route = reader.read('f.yaml', `${SERVICE}---\n# The cart.\n${ROUTE}`).manifests[2];
    const lineOf = fieldLines(route);
    expect(route).toMatchObject({ file: 'f.yaml', line: 15 });
    expect(lineOf(['spec', 'rules', 0, 'backendRefs', 0, 'port'])).toBe(27);
    expect(lineOf(['spec', 'rules', 0, 'backendRefs', 0, 'weight'])).toBe(26);
  });

  test.each([
    ['YAML', (list) => dump(list, { noArrayIndent: true })],
    ['JSON', (list) => JSON.stringify(list, null, 2)],
  ])('so does an item of a List in %s', (_name, write) => {
    const text = write({ kind: 'List', items: [load(ROUTE), load(routeYaml('second', 'needle'))] });
    const second = reader.read('f', text).manifests[1];
    const lines = text.split('\n');
    expect(lines[second.line - 1]).toMatch(/^(- apiVersion| {4}\{)/);
    expect(second.line).toBeGreaterThan(10);
    expect(lines[fieldLines(second)(['spec', 'rules', 0, 'backendRefs', 0, 'name']) - 1]).toContain('needle');
  });

  test('an unchanged document is not parsed again, but its line moves', () => {
    const before = reader.read('f.yaml', BOTH).manifests;
    const after = reader.read('f.yaml', `# New.\n${BOTH}`, before).manifests;
    expect(after[1].object).toBe(before[1].object);
    expect(after[1].line).toBe(before[1].line + 1);
  });
});
