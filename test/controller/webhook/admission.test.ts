import { once } from 'node:events';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import jsonPatch from 'fast-json-patch';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../../src/base/telemetry/logger.ts';
import { createSources } from '../../../src/controller/engine/collection.ts';
import { KIND_NAMES } from '../../../src/controller/resources/kinds.ts';
import { CONTROLLER_NAME, GATEWAY_GROUP } from '../../../src/controller/resources/names.ts';
import { AdmissionSteps } from '../../../src/controller/webhook/admission.ts';
import { selfSigned } from '../../../src/controller/webhook/self-signed.ts';
import { WebhookServer } from '../../../src/controller/webhook/server.ts';
import { managerOf } from './stamp.ts';

const HOST = 'headgate-webhook.edge.svc';
const DAY_MS = 86_400_000;
const log = createLogger('silent');
const pair = await selfSigned(HOST, DAY_MS);

const object = (group, kind, spec, metadata = {}) => ({
  apiVersion: `${group}/v1`,
  kind,
  metadata: { namespace: 'shop', name: 'it', ...metadata },
  spec,
});
const filter = (spec, metadata) => object('headgate.dev', 'Filter', { plugin: 'stamp', ...spec }, metadata);
const script = (spec) => object('headgate.dev', 'Script', spec);
const BROKEN = { type: 'RegularExpression', name: 'x', value: '/(?=a)' };
const route = (spec, match = { path: BROKEN }, kind = 'HTTPRoute') =>
  object(GATEWAY_GROUP, kind, { rules: [{}, { matches: [match] }], ...spec });
const under = (...names) => ({ parentRefs: names.map((name) => ({ name })) });
const reviewOf = (request) => JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });

let stamp;

async function startWebhook(files = undefined, install = {}) {
  stamp ??= managerOf();
  const plugins = await (files ? managerOf(files) : stamp);
  const store = createSources(KIND_NAMES);
  for (const [name, controllerName] of Object.entries({ ours: CONTROLLER_NAME, theirs: 'example.com/other' })) {
    const metadata = { namespace: 'shop', name };
    store.GatewayClass.set(name, { metadata: { name }, spec: { controllerName } });
    store.Gateway.set(`shop/${name}`, { metadata, spec: { gatewayClassName: name, defaultScope: 'All' } });
    const parentRef = { group: GATEWAY_GROUP, kind: 'Gateway', name };
    store.ListenerSet.set(`shop/${name}`, { metadata, spec: { parentRef } });
  }
  const server = new WebhookServer(
    new AdmissionSteps(plugins, { store, controllerName: CONTROLLER_NAME, ...install }),
    log,
  );
  server.present(pair);
  const port = await server.listen('127.0.0.1', 0);
  onTestFinished(() => server.close());

  function open(path, options = {}) {
    const target = { host: '127.0.0.1', port, path, servername: HOST, ca: pair.cert, method: 'POST' };
    return request({ ...target, headers: { 'content-type': 'application/json' }, ...options });
  }
  async function send(path, body, options) {
    const [response] = await once(open(path, options).end(body), 'response');
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }
  async function ask(step, fields) {
    const { response } = JSON.parse((await send(`/${step}?timeout=5s`, reviewOf({ uid: 'u1', ...fields }))).body);
    expect(response.uid).toBe('u1');
    return response;
  }
  /** Takes both steps, as an API server does. */
  async function admit(given, oldObject) {
    const fields = { operation: oldObject ? 'UPDATE' : 'CREATE', oldObject };
    const mutated = await ask('mutate', { ...fields, object: given });
    if (!mutated.allowed) return { refusal: mutated.status.message };
    const patch = mutated.patchType === 'JSONPatch' ? JSON.parse(Buffer.from(mutated.patch, 'base64')) : [];
    const stored = jsonPatch.applyPatch(given, patch, true, false).newDocument;
    const { allowed, status, warnings = [] } = await ask('validate', { ...fields, object: stored });
    return allowed ? { stored, warnings } : { refusal: status.message };
  }
  return { server, open, send, ask, admit };
}

test("an install refuses only its own controller name's routes, and nothing in a namespace it does not watch", async () => {
  const other = await startWebhook(undefined, { controllerName: 'example.com/other' });
  expect(await other.admit(route(under('theirs')))).toHaveProperty('refusal');
  expect(await other.admit(route(under('ours')))).toMatchObject({ warnings: [] });

  const confined = await startWebhook(undefined, { watchNamespaces: ['blog'] });
  expect(await confined.admit(filter({}))).toEqual({ stored: filter({}), warnings: [] });
  expect(await confined.admit(script({ source: 'if' }))).toHaveProperty('stored');
  const watched = { ...script({ source: 'if' }), metadata: { namespace: 'blog', name: 'it' } };
  expect(await confined.admit(watched)).toHaveProperty('refusal');
});

const admit = async (...objects) => (await startWebhook()).admit(...objects);

describe('a Filter', () => {
  test('with no version is pinned to the newest, and an update keeps an older pin', async () => {
    expect((await admit(filter())).stored.spec.version).toBe('2.0.0');
    expect((await admit(filter(), filter({ version: '1.0.0' }))).stored.spec.version).toBe('1.0.0');
  });

  test.each([
    [{ config: { header: 7 } }, 'spec.config.header'],
    [{ version: '^1.0.0' }, 'spec.version: "^1.0.0" is not an exact version'],
    [{ plugin: 'absent', version: 'banana' }, 'spec.version: must be an exact version'],
    [{ plugin: 'absent' }, '"absent" is not installed'],
  ])('with %j is refused', async (spec, words) => {
    expect((await admit(filter(spec))).refusal).toContain(words);
  });

  test('may come before its plugin, with a warning', async () => {
    expect((await admit(filter({ version: '1.5.0' }))).warnings).toEqual([expect.stringContaining('1.0.0, 2.0.0')]);
  });

  test('that was stored broken can lose its finalizer, and be deleted', async () => {
    const webhook = await startWebhook();
    const spec = { config: { header: 7 } };
    const oldObject = filter(spec, { finalizers: ['example.com/hold'] });
    expect((await webhook.admit(filter(spec), oldObject)).stored).toEqual(filter(spec));
    expect((await webhook.ask('validate', { operation: 'DELETE', object: null, oldObject })).allowed).toBe(true);
  });
});

describe('a Script', () => {
  test.each(['source', 'staged'])('whose %s does not compile is refused, with the line', async (field) => {
    expect((await admit(script({ [field]: 'local a\nif' }))).refusal).toContain(`spec.${field}: line 2:`);
  });

  test('that is live and broken can have its fix staged', async () => {
    const fixed = script({ source: 'if', staged: 'return' });
    expect((await admit(fixed, script({ source: 'if' }))).stored).toEqual(fixed);
  });
});

describe('a regular expression that does not compile', () => {
  test.each([
    ['path', route(under('ours'))],
    ['headers[0]', route(under('theirs', 'ours'), { headers: [BROKEN] })],
    ['queryParams[0]', route({ useDefaultGateways: 'All' }, { queryParams: [BROKEN] })],
    ['path', route({ parentRefs: [{ kind: 'ListenerSet', name: 'ours' }] })],
    ['method.service', route(under('ours'), { method: { type: BROKEN.type, service: '(' } }, 'GRPCRoute')],
  ])('is refused in the %s of a route of ours', async (field, given) => {
    expect((await admit(given)).refusal).toContain(`spec.rules[1].matches[0].${field}: `);
  });

  test.each([
    { name: 'theirs' },
    { kind: 'ListenerSet', name: 'theirs' },
    { group: '', kind: 'Service', name: 'ours' },
  ])('is left alone under the parent %j', async (parent) => {
    const given = route({ parentRefs: [parent] });
    expect(await admit(given)).toEqual({ stored: given, warnings: [] });
  });

  test('only gets a warning while the Gateway does not exist', async () => {
    expect((await admit(route(under('later')))).warnings).toEqual([expect.stringContaining('not valid RE2')]);
  });
});

test('a route may come before its Service and its Filter', async () => {
  const filters = [{ type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Filter', name: 'later' } }];
  const given = route({ ...under('ours'), rules: [{ filters, backendRefs: [{ name: 'later', port: 80 }] }] });
  expect(await admit(given)).toEqual({ stored: given, warnings: [] });
});

test("one instance of a plugin mutates and then validates, and its failure refuses in the plugin's name", async () => {
  const webhook = await startWebhook({
    'owners/package.json': JSON.stringify({ name: 'owners', version: '1.0.0', type: 'module', main: 'index.js' }),
    'owners/index.js': `export default () => {
      let mutated = 0;
      return {
        mutate({ metadata }) {
          if (metadata.name === 'crash') throw new Error('no directory');
          mutated++;
          if (metadata.namespace === 'shop') metadata.labels['example.com/owner'] = 'sales';
        },
        validate: ({ metadata }) =>
          metadata.labels['example.com/owner'] ? [] : [{ field: 'metadata.labels', message: 'no owner in call ' + mutated }],
      };
    };`,
  });
  const admitWith = (metadata) => webhook.admit(object(GATEWAY_GROUP, 'Gateway', {}, { labels: {}, ...metadata }));
  expect((await admitWith({})).stored.metadata.labels).toEqual({ 'example.com/owner': 'sales' });
  expect(await admitWith({ namespace: 'lab' })).toEqual({
    refusal: 'metadata.labels: no owner in call 2 (plugin owners@1.0.0)',
  });
  expect(await admitWith({ name: 'crash' })).toEqual({ refusal: 'plugin owners@1.0.0 failed: no directory' });
});

describe('the server', () => {
  const DELETION = reviewOf({ uid: 'u1', operation: 'DELETE' });

  test.each([
    [400, 'not JSON', '{'],
    [400, 'must be an AdmissionReview', 'null'],
    [400, 'request: ', reviewOf(undefined)],
    [400, 'request.uid: ', reviewOf({})],
    [400, 'request.operation: ', reviewOf({ uid: 'u1' })],
    [400, 'request.object: ', reviewOf({ uid: 'u1', operation: 'CREATE', object: [] })],
    [400, 'request.oldObject: ', reviewOf({ uid: 'u1', operation: 'UPDATE', object: filter() })],
    [404, 'try /mutate', DELETION, { path: '/' }],
    [405, 'only POST', DELETION, { method: 'PUT' }],
    [415, 'application/json', DELETION, { headers: {} }],
  ])('answers %i, "%s", to a call that is not an AdmissionReview', async (status, words, body, options = {}) => {
    const { send } = await startWebhook();
    expect(await send('/validate', body, options)).toMatchObject({ status, body: expect.stringContaining(words) });
  });

  test('refuses a body over its limit, and frees the memory of each call', async () => {
    const { send } = await startWebhook();
    const limit = 7 * 1024 * 1024;
    expect((await send('/validate', DELETION.padEnd(limit + 1))).status).toBe(413);
    for (let call = 0; call < 5; call++) expect((await send('/validate', DELETION.padEnd(limit))).status).toBe(200);
  });

  test('refuses a call while unfinished ones fill its buffer limit, and recovers when they are closed', async () => {
    const { open, send } = await startWebhook();
    const unfinished = Array.from({ length: 8 }, () => open('/validate').on('error', () => {}));
    for (const call of unfinished) call.write(Buffer.alloc(4 * 1024 * 1024));
    // If a probe comes first, one of the unfinished calls is refused instead.
    const statuses = [];
    for (const call of unfinished) call.on('response', ({ statusCode }) => statuses.push(statusCode));
    const probe = async () => (await send('/validate', DELETION)).status;
    await expect.poll(async () => [await probe(), ...statuses]).toContain(503);
    for (const call of unfinished) call.destroy();
    await expect.poll(probe).toBe(200);
  });

  test('keeps answering while it drains, and asks for the connection to be closed', async () => {
    const { server, send } = await startWebhook();
    expect((await send('/mutate', DELETION)).headers.connection).toBe('keep-alive');
    server.drain();
    expect(await send('/mutate', DELETION)).toMatchObject({ status: 200, headers: { connection: 'close' } });
    expect((await send('/mutate', DELETION)).status).toBe(200);
  });

  test('presents a new certificate with no restart', async () => {
    const { server, send } = await startWebhook();
    const renewed = await selfSigned(HOST, DAY_MS);
    await expect(send('/mutate', DELETION, { ca: renewed.cert })).rejects.toThrow('self-signed');
    server.present(renewed);
    expect((await send('/mutate', DELETION, { ca: renewed.cert })).status).toBe(200);
  });
});
