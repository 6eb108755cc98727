// Cases that the random edits of agreement.test.ts have found.
import { expect, test } from 'vitest';
import { against } from '../../support/against.ts';
import { ingress, ingressGateway, path } from '../../support/ingress.ts';
import { gateway, httpRoute, ref, route, service } from '../../support/manifests.ts';
import { runs, trafficPolicy } from '../../support/policies.ts';
import { script } from '../../support/scripts.ts';

const WEB = gateway();
const to = (name, ...matches) => ({ matches, backendRefs: [ref(name)] });
const grpcRoute = (...rules) => route('GRPCRoute', 'rpc', rules);
const ANY_INGRESS = ingress('old', {}, { host: '', paths: [path('/a')] });
const compared = (common, before, after) =>
  against(...[before, after].map((it) => [service('app'), service('new'), common, it]));

test('a call that fails on both sides has no other answer', async () => {
  const { text } = await compared([WEB, httpRoute('web', [{}])], [], grpcRoute({}));
  expect(text).toBe('');
});

test('nor has one that a policy fails ahead of any rule', async () => {
  const broken = trafficPolicy('all', 'Gateway/web', { filters: [runs('login', 'absent')] });
  const { text } = await compared([broken, grpcRoute(to('app'))], gateway([{ hostname: 'other.test' }]), WEB);
  expect(text).toBe('');
});

test("a rewrite that strips a prefix is followed to each of the host's rules", async () => {
  const stripping = ingress('old', { 'configuration-snippet': 'rewrite ^/a/(.*)$ /$1 last;' }, { paths: [path('/a')] });
  const shop = httpRoute('web', [to('new', { path: { value: '/cart' } })], { hostnames: ['app.test'] });
  const { text } = await compared([WEB, shop], [], stripping);
  expect(text).toMatch(/404 -> default\/new:80\n.*\n {2}example {2}http:\/\/app.test\/a\/cart$/m);
});

test('the example of a call has a service and a method', async () => {
  const { changes } = await compared(WEB, grpcRoute(to('app')), grpcRoute(to('new')));
  expect(changes.map(({ example }) => example.url)).toEqual([expect.stringMatching(/invalid\/[^/]+\/[^/]+$/)]);
});

test('calls that a GRPCRoute keeps from an HTTPRoute are excepted, also where an Ingress takes them', async () => {
  const common = [WEB, ANY_INGRESS, grpcRoute(to('app', { method: { method: 'b' } }))];
  const { text } = await compared(common, httpRoute('web', [to('new', { path: { value: '/a/b' } })]), []);
  expect(text).toContain('prefix /a/b, except call */b');
});

test('a match that only lets an Ingress win is part of the scope', async () => {
  const prefix = to('new', { path: { value: '/a' } });
  const pattern = to('new', { path: { type: 'RegularExpression', value: '.*/b' } });
  const { text } = await compared([WEB, ANY_INGRESS], httpRoute('web', [prefix, pattern]), httpRoute('web', [prefix]));
  expect(text).toMatch(/^any host, path ~ \.\*\/b, prefix \/a .*\n {2}answer {3}default\/app:80 -> default\/new:80/m);
});

test("a wider host's Ingress takes nothing out of a scope", async () => {
  const wide = ingress('wide', {}, { host: '*.test', paths: [path('/a')] });
  const common = [WEB, wide, ingress('old'), httpRoute('web', [to('app')], { hostnames: ['app.test'] })];
  const edit = { type: 'ResponseHeaderModifier', responseHeaderModifier: { set: [{ name: 'x-edit', value: '1' }] } };
  const policy = trafficPolicy('all', 'HTTPRoute/web', { filters: [{ name: 'edit', exceptPaths: ['/a'], ...edit }] });
  const { changes } = await compared(common, [], policy);
  expect(changes.flatMap(({ scopes }) => scopes)).toMatchObject([{ except: [{ path: { value: '/a' } }] }]);
});

test('a name that is refused and then reset has no other answer', async () => {
  const tls = (hostname) => ({ protocol: 'TLS', port: 443, hostname, tls: { mode: 'Passthrough' } });
  const { text } = await compared([], gateway([tls('a.test')]), gateway([tls('a.test'), tls('b.test')]));
  expect(text).toBe('');
});

test("a pattern under an Ingress's wildcard is not listed for hosts with more labels", async () => {
  const wild = (name) => ingress('old', { 'use-regex': true }, { host: '*.test', paths: [path('/a', name)] });
  const { changes } = await compared(WEB, wild('app'), wild('new'));
  expect(changes.flatMap(({ scopes }) => scopes.flatMap(({ hosts }) => hosts))).toEqual(['*.test']);
});

test("a route or a script that names an Ingress's host ends its ssl-passthrough", async () => {
  const common = [ingressGateway(), ingress('old', { 'ssl-passthrough': true })];
  const { text } = await compared(common, [], httpRoute('web', [to('new')], { hostnames: ['app.test'] }));
  expect(text).toContain('default/app:80, not decrypted -> default/new:80');
  const scripted = await compared(common, [], script('guard', 'ngx.exit(403)', { hostnames: ['app.test'] }));
  expect(scripted.text).toContain('default/app:80, not decrypted -> default/app:80');
});
