import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileListenerSettings } from '../../../../src/controller/reconciler/parameters/listener-settings.ts';
import { describeProblem } from '../../../../src/controller/resources/problem.ts';

test('valid parameters become settings, with header names in lower case and nothing twice', () => {
  const clients = { trustedProxies: ['10.0.0.0/8', '::1'], trustForwardedHost: false, proxyProtocol: [] };
  const tls = { minVersion: '1.2', maxVersion: '1.2', ciphers: ['AES128-SHA', 'TLS_AES_128_GCM_SHA256'] };
  const accessLog = { enabled: true, fields: ['time', 'user_agent'], requestHeaders: ['X-A', 'x-a'] };
  expect(compileListenerSettings({ clients, tls, accessLog })).toEqual({
    settings: { clients, tls, accessLog: { ...accessLog, requestHeaders: ['x-a'] } },
    problems: [],
  });
});

test.each([{}, { proxy: { replicas: 2 } }, { clients: {}, tls: null, accessLog: { enabled: null } }])(
  '%j sets nothing',
  (parameters) => expect(compileListenerSettings(parameters)).toEqual({ settings: undefined, problems: [] }),
);

test.each([
  { clients: { trustForwardedHost: true } },
  { tls: { minVersion: '1.3' } },
  { tls: { maxVersion: '1.2', ciphers: ['TLS_AES_128_GCM_SHA256'] } },
  { accessLog: { fields: ['path'] } },
])('%j is accepted, since another layer may complete it', (settings) => {
  expect(compileListenerSettings(settings)).toEqual({ settings, problems: [] });
});

test.each([
  [{ clients: { trustedProxies: ['::1', '10.0.0.0/33'] } }, 'clients.trustedProxies[1]: "10.0.0.0/33" is not an IP'],
  [{ clients: { proxyProtocol: ['fe80::1%eth0'] } }, 'clients.proxyProtocol[0]: "fe80::1%eth0" is not an IP'],
  [{ clients: { proxyProtocol: '10.0.0.0/8' } }, 'clients.proxyProtocol: "10.0.0.0/8" is not a list'],
  [{ clients: { trustForwardedHost: 'false' } }, 'clients.trustForwardedHost: "false" is not a boolean'],
  [{ clients: { trusted: [] } }, 'clients.trusted: there is no such field; use one of trustedProxies'],
  [{ clients: [] }, 'clients: a list is not an object'],
  [{ tls: { ciphers: ['RC4-MD5'] } }, 'tls.ciphers[0]: "RC4-MD5" is not a supported cipher; use one of TLS_AES'],
  [{ tls: { ciphers: ['ALL:@SECLEVEL=0'] } }, 'tls.ciphers[0]: "ALL:@SECLEVEL=0" is not a supported cipher'],
  [{ tls: { ciphers: [] } }, 'tls.ciphers: the list is empty'],
  [{ tls: { minVersion: '1.1' } }, 'tls.minVersion: "1.1" is not supported; use "1.2" or "1.3"'],
  [{ tls: { maxVersion: 1.3 } }, 'tls.maxVersion: 1.3 is not supported; use "1.2" or "1.3", in quotes'],
  [{ tls: { minVersion: '1.3', maxVersion: '1.2' } }, 'tls.minVersion: 1.3 is above maxVersion 1.2; lower it'],
  [{ accessLog: { fields: ['query'] } }, 'accessLog.fields[0]: "query" is not a field of the access log; use one of'],
  [{ accessLog: { requestHeaders: ['a\nb'] } }, 'accessLog.requestHeaders[0]: "a\\nb" is not a header name'],
  ...['Authorization', 'proxy_authorization', 'COOKIE', 'Set-Cookie'].flatMap((name) =>
    ['requestHeaders', 'responseHeaders'].map((list) => [
      { accessLog: { [list]: [name] } },
      `accessLog.${list}[0]: "${name}" carries credentials`,
    ]),
  ),
])('%j is refused', (parameters, message) => {
  const { settings, problems } = compileListenerSettings(parameters);
  expect([settings, problems.map(({ reason }) => reason)]).toEqual([undefined, ['InvalidParameters']]);
  expect(describeProblem(problems[0]).slice(0, message.length)).toBe(message);
});

test('any JSON gives either settings that compile to themselves, or problems', () => {
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(true, '1.3', ['::1'], ['path'], []));
  const section = (...names) =>
    fc.oneof(value, fc.dictionary(fc.constantFrom(...names, '__proto__', 'toString'), value, { maxKeys: 2 }));
  const parameters = fc.record(
    {
      clients: section('trustedProxies', 'trustForwardedHost', 'proxyProtocol'),
      tls: section('minVersion', 'maxVersion', 'ciphers'),
      accessLog: section('enabled', 'fields', 'requestHeaders', 'responseHeaders'),
    },
    { requiredKeys: [] },
  );
  const property = fc.property(parameters, (given) => {
    const { settings, problems } = compileListenerSettings(given);
    if (problems.length > 0) expect(settings).toBeUndefined();
    else expect(compileListenerSettings(settings ?? {})).toEqual({ settings, problems });
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});
