import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { ANNOTATIONS } from '../../../src/controller/reconciler/ingress/settings/annotations.ts';
import { formatDocument, NOTES } from '../../../src/inspect/convert/model/yaml.ts';
import { listen } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { convert, ON_WEB } from '../../support/convert.ts';
import { ingress, path, secret, startIngress } from '../../support/ingress.ts';
import { service } from '../../support/manifests.ts';

test('the output is readable', async () => {
  const { code, stdout, stderr } = await convert(
    [readFileSync(new URL('golden/shop.yaml', import.meta.url), 'utf8')],
    [],
  );
  await expect(stdout).toMatchFileSnapshot('golden/shop.converted.yaml');
  expect(stderr).toMatch(/^not converted: office.example.com: .*client certificates.*\n$/);
  expect(code).toBe(1);
});

test('every annotation is named in a comment, whatever its value', async () => {
  const names = [...ANNOTATIONS.keys(), 'invented'];
  const values = ['false', '', 'a\n---\nkind: Secret'];
  const output = await convert(
    names.flatMap((name) =>
      values.map((value, i) => ingress(`${name}-${i}`, { [name]: value }, { host: `${name}.${i}.test` })),
    ),
  );
  for (const name of names) {
    for (const host of values.map((_, i) => `${name}.${i}.test`)) {
      if (!(host in output.unconverted))
        expect(output.comments(host), host).toMatch(new RegExp(`(converted:|-) ${name}[:. ]`));
    }
  }
  expect(Object.keys(output.unconverted).length).toBeLessThan(names.length / 2);
  expect(new Set(output.objects.map(({ kind }) => kind))).toEqual(new Set(['Filter', 'TrafficPolicy', 'HTTPRoute']));
});

test("a user's text stays text, in values and in comments", () => {
  const texts = [
    'a\nb: c',
    'a\r---',
    'a\u2028b',
    'a\u0085b',
    '\u001b[2J',
    'no',
    '1e3',
    '0x1f',
    '1:30',
    '*a',
    '# a',
    "it's \\",
    'a\\"',
    '',
  ];
  const spec = { texts, byName: Object.fromEntries(texts.map((it) => [it, it])) };
  const printed = formatDocument({ [NOTES]: texts, spec: { ...spec, [NOTES]: [texts.join('')] } });
  expect(load(printed)).toEqual({ spec });
  expect(printed).toMatch(/^[\n -~]*$/);
  expect(printed).toContain('"no"');
});

test('--host converts one host of an Ingress, under names that another run does not reuse', async () => {
  const hosts = ['a.test', 'b.test', `${'c'.repeat(60)}.`.repeat(4).concat('test')];
  const rules = hosts.map((host, i) => ({
    host,
    http: { paths: [path(`/${i}/(.*)`, 'app', 'ImplementationSpecific')] },
  }));
  const manifests = [ingress('app', { 'rewrite-target': '/$1', 'limit-rps': 1 }, { rules })];
  const only = (...names) =>
    convert(
      manifests,
      names.flatMap((name) => ['--host', name]),
    );
  const [first, rest, unknown] = await Promise.all([only('a.test'), only(...hosts.slice(1)), only('d.test')]);
  expect([first.code, rest.code, first.deletable]).toEqual([0, 0, []]);
  expect(first.comments('a.test')).toContain(
    "remove only this host's rule from Ingress default/app. KEEP it for b.test",
  );
  expect(first.comments('a.test')).toContain('Service default/app is not in the input');
  const shared = first.objects.filter((it) => rest.objects.some(({ metadata }) => metadata.name === it.metadata.name));
  expect(shared.map(({ metadata }) => metadata.name)).toEqual(['app-limit-rps', 'body-limit-1mi']);
  expect(rest.objects).toEqual(expect.arrayContaining(shared));
  expect(unknown).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('"d.test"') });
});

test('nothing is printed for input that has an invalid object, or no Ingress of the class', async () => {
  const invalid = ingress('guard', {}, { paths: [{ path: '/admin' }] });
  const outputs = await Promise.all([
    convert([ingress('app'), invalid]),
    convert([ingress('app')], ['--ingress-class', 'other']),
  ]);
  expect(outputs).toMatchObject([
    { code: 2, stdout: '', stderr: expect.stringContaining('Ingress default/guard') },
    { code: 2, stdout: '', stderr: expect.stringContaining('no Ingress of class other') },
  ]);
});

test('a verified backend gets a BackendTLSPolicy, and a hash a BackendPolicy', async () => {
  const authority = await createAuthority();
  const backend = await listen(
    createServer(await authority.issue({ hosts: ['inner.test'] }), (_, response) => response.end('inner')),
  );
  const app = ingress('app', {
    'backend-protocol': 'HTTPS',
    'proxy-ssl-secret': 'ca',
    'proxy-ssl-verify': 'on',
    'proxy-ssl-name': 'inner.test',
    'upstream-hash-by': '$cookie_cart',
  });
  const manifests = [service('app', [backend]), secret('ca', { 'ca.crt': authority.cert }), app];
  const [proxy, { objects }] = await Promise.all([startIngress(manifests), convert(manifests, ON_WEB)]);
  await proxy.apply(objects);
  await proxy.remove(app);
  expect((await proxy.http()).text).toBe('inner');
  const { balancer } = objects.find(({ kind }) => kind === 'BackendPolicy').spec;
  expect(balancer).toEqual({ type: 'ConsistentHash', hashBy: { type: 'Cookie', name: 'cart' } });
});
