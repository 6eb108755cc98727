import { expect, onTestFinished, test } from 'vitest';
import { InstallGuard } from '../../../src/controller/kube/install-guard.ts';
import { CONTROLLER_NAME } from '../../../src/controller/resources/names.ts';
import { fakeApi } from './fake-api.ts';

const ACCOUNT = 'headgate.dev/service-account-uid';
const INSTALLED = 'headgate.dev/installed-at';
const START = Date.now();
const ago = (minutes) => new Date(START - minutes * 60_000).toISOString();

/** Times are in minutes ago. A Lease without `renewed` is renewed before each list. */
function lease(namespace, created, { renewed, annotations } = {}) {
  return (call) => ({
    metadata: { namespace, name: 'headgate', uid: namespace, creationTimestamp: ago(created), annotations },
    spec: { holderIdentity: 'pod', renewTime: ago(renewed ?? -call / 1000) },
  });
}

async function guardAmong(leases, options = {}) {
  const api = await fakeApi();
  api.answer = (call) => call.reply({ items: leases.map((it) => it(api.calls.length)) });
  const settings = {
    namespace: 'here',
    controllerName: CONTROLLER_NAME,
    accountUid: 'ours',
    graceMs: 120_000,
    pollMs: 1,
  };
  const guard = new InstallGuard(api.client, { ...settings, ...options }, api.log);
  onTestFinished(() => guard.stop());
  return { api, guard };
}

test.each([
  ['it has no Lease', [lease('there', 5)]],
  ['its Lease is the later one', [lease('there', 20), lease('here', 10, { renewed: 9 })]],
  [
    'an uninstall left its Lease',
    [lease('there', 5), lease('here', 900, { renewed: 10, annotations: { [ACCOUNT]: 'old' } })],
  ],
  ['the other ran for an hour in its absence', [lease('there', 90), lease('here', 900, { renewed: 100 })]],
  [
    'it was reinstalled after the other',
    [lease('there', 20), lease('here', 900, { renewed: 5, annotations: { [INSTALLED]: ago(10) } })],
  ],
])('an install is refused beside a live one if %s', async (_, leases) => {
  const { guard } = await guardAmong(leases);
  await expect(guard.admit()).rejects.toThrow(/namespace there .* --controller-name/);
});

test.each([
  ['it is alone', []],
  ['the other Lease is stale', [lease('there', 900, { renewed: 10 })]],
  ['a newcomer started while it was down', [lease('there', 5), lease('here', 20, { renewed: 10 })]],
  [
    'a later Lease claims to be earlier',
    [lease('there', 5, { annotations: { [INSTALLED]: ago(900) } }), lease('here', 20)],
  ],
  [
    'another Lease claims to have replaced it tomorrow',
    [lease('there', 5, { renewed: -2000, annotations: { [INSTALLED]: ago(-1440) } }), lease('here', 900)],
  ],
  ['it has run for an hour, and an earlier one is back', [lease('there', 900), lease('here', 90)]],
])('an install starts at once if %s', async (_, leases) => {
  const { api, guard } = await guardAmong(leases);
  await guard.admit();
  expect(api.calls.map(({ method, query }) => [method, query])).toEqual([
    ['GET', { fieldSelector: 'metadata.name=headgate' }],
  ]);
});

test('a dead Lease that was renewed by a clock far ahead delays the start only by the grace period', async () => {
  const { api, guard } = await guardAmong([lease('there', 5, { renewed: -600 })], { graceMs: 200 });
  await guard.admit();
  expect(api.logs).toMatchObject([{ namespace: 'there', msg: expect.stringContaining('waiting') }]);
});

test('a restart keeps the age of its Lease, and a reinstall does not', async () => {
  const annotationsOf = async (account) => {
    const { guard } = await guardAmong([lease('here', 20, { renewed: 10, annotations: { [ACCOUNT]: account } })]);
    await guard.admit();
    return guard.annotations;
  };
  expect(await annotationsOf('ours')).toEqual({ [ACCOUNT]: 'ours' });
  expect(await annotationsOf('old')).toEqual({ [ACCOUNT]: 'ours', [INSTALLED]: expect.any(String) });
});

test('a newcomer that started while the earlier install was down gives way when it is back', async () => {
  const leases = [lease('there', 20, { renewed: 10 }), lease('here', 5)];
  const { guard } = await guardAmong(leases);
  await guard.admit();
  const conflict = guard.monitor();
  leases[0] = lease('there', 20);
  expect(await conflict).toContain('namespace there');
});

test('it retries through an outage, and goes on with a warning if it may not list', async () => {
  const { api, guard } = await guardAmong([]);
  api.answer = (call) => call.reply({}, api.calls.length === 1 ? 503 : 403);
  await guard.admit();
  expect([await guard.monitor(), api.calls.length]).toEqual([undefined, 2]);
  expect(api.logs.at(-1).msg).toContain('going on');
});
