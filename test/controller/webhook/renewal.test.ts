import { expect, test } from 'vitest';
import { decode, encode, readPair, storePair } from '../../../src/controller/webhook/key-pair.ts';
import { nextSecretData } from '../../../src/controller/webhook/renewal.ts';
import { selfSigned } from '../../../src/controller/webhook/self-signed.ts';

const DAY_MS = 86_400_000;
const terms = { host: 'headgate-webhook.edge.svc', lifetimeMs: 90 * DAY_MS };
const secretOf = (pair) => ({ ...storePair('tls', pair), 'ca.crt': encode(pair.cert) });
const lasting = async (days, host = terms.host) => secretOf(await selfSigned(host, days * DAY_MS));

test.each([
  ['nothing', async () => ({})],
  ['an expired certificate', () => lasting(-0.01)],
  ['a certificate for another name', () => lasting(90, 'other.edge.svc')],
  ["another certificate's key", async () => ({ ...(await lasting(90)), 'tls.key': (await lasting(90))['tls.key'] })],
  ['text that is not PEM', async () => secretOf({ cert: 'one', key: 'two' })],
])('a Secret that holds %s gets a certificate at once, and is then left alone', async (_, make) => {
  const data = await nextSecretData(await make(), terms, false);
  expect(readPair(data, 'tls', terms.host).pair.cert).toBe(decode(data['ca.crt']));
  expect(await nextSecretData(data, terms, true)).toBeUndefined();
});

test('in the last third of its life a certificate is replaced, but only once its successor is trusted', async () => {
  expect(await nextSecretData(await lasting(31), terms, true)).toBeUndefined();
  const old = await lasting(29);
  const staged = await nextSecretData(old, terms, true);
  expect(staged['tls.crt']).toBe(old['tls.crt']);
  expect(decode(staged['ca.crt'])).toBe(decode(old['tls.crt']) + decode(staged['next.crt']));
  expect(await nextSecretData(staged, terms, false)).toBeUndefined();

  const renewed = await nextSecretData(staged, terms, true);
  expect(renewed).toEqual({ 'tls.crt': staged['next.crt'], 'tls.key': staged['next.key'], 'ca.crt': staged['ca.crt'] });
  expect(await nextSecretData(renewed, terms, true)).toBeUndefined();
});

test('a bundle that was lost is restored, and the certificate kept', async () => {
  const data = await lasting(90);
  expect(await nextSecretData({ ...data, 'ca.crt': '' }, terms, true)).toEqual(data);
});
