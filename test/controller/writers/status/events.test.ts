import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { StatusEvents } from '../../../../src/controller/writers/status/events.ts';
import { listenerEventOf } from '../../../../src/controller/writers/status/listener-events.ts';
import { createAuthority } from '../../../support/certificates.ts';
import { fakeApi } from '../../kube/fake-api.ts';
import { gateway, https, secret } from '../../reconciler/builders.ts';
import { World } from '../../reconciler/world.ts';

const ca = await createAuthority();
const [good, other] = [await ca.issue({ hosts: ['a.test'] }), await ca.issue({ hosts: ['b.test'] })];
const broken = { cert: good.cert, key: other.key };

/** The status of a Gateway whose listeners `a` and `b` have these pairs. */
function statusWith(a, b) {
  const listeners = ['a', 'b'].map((name) => https(name, { name }, { hostname: `${name}.test` }));
  const world = new World().apply(gateway('web/edge', listeners), secret('web/a', a), secret('web/b', b));
  return world.result().statuses['Gateway/web/edge'].owned;
}

test('each listener that turns invalid is reported once, and recovery when all are valid', () => {
  const [none, one, both] = [statusWith(good, good), statusWith(broken, good), statusWith(broken, broken)];
  const warning = (name) => ({ type: 'Warning', message: expect.stringMatching(`^Listener ${name}: (?!.*Listener)`) });
  expect(listenerEventOf(undefined, none)).toBeUndefined();
  expect(listenerEventOf(none, one)).toMatchObject(warning('a'));
  expect(listenerEventOf(one, one)).toBeUndefined();
  expect(listenerEventOf(one, both)).toMatchObject(warning('b'));
  expect(listenerEventOf(both, one)).toBeUndefined();
  expect(listenerEventOf(one, none)).toMatchObject({ type: 'Normal', reason: 'Recovered' });
  expect(listenerEventOf(one, { listeners: [] })).toBeUndefined();
});

test.each(['Gateway', 'ListenerSet'])('the Warning is recorded on the %s, once its status is stored', async (kind) => {
  const api = await fakeApi();
  const events = new StatusEvents(api.client, 'replica', 'headgate.dev/gateway-controller', pino({ level: 'silent' }));
  onTestFinished(() => events.stop());
  api.answer = (call) => call.reply({}, 201);
  const write = { kind, key: 'web/edge', uid: 'id', version: 'v1', before: statusWith(good, good) };
  events.onWrite({ ...write, resourceVersion: '1', result: 'conflict', after: statusWith(good, broken) });
  events.onWrite({ ...write, resourceVersion: '2', result: 'stored', after: statusWith(broken, good) });
  await expect.poll(() => api.calls.length).toBe(1);
  expect(api.calls[0].body).toMatchObject({
    involvedObject: { apiVersion: 'gateway.networking.k8s.io/v1', kind, namespace: 'web', name: 'edge', uid: 'id' },
    type: 'Warning',
    reason: 'InvalidCertificateRef',
    message: expect.stringMatching(/Secret web\/a has a tls.key that does not match.*running proxies keep/),
  });
});
