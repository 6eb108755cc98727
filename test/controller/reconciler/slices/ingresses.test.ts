import { expect, test } from 'vitest';
import { createAuthority } from '../../../support/certificates.ts';
import { INGRESS_OPTIONS, ingress, ingressGateway, secret } from '../../../support/ingress.ts';
import { gateway, service } from '../../../support/manifests.ts';
import { tlsSecret } from '../../../support/tls.ts';
import { read } from '../world.ts';
import { Install, keysOf } from './install.ts';

test("a dedicated Gateway's proxies get all that its Ingresses need, and no other proxy gets their Secrets", async () => {
  const pair = await (await createAuthority()).issue({ hosts: ['app.test'] });
  const annotations = {
    satisfy: 'any',
    'allowlist-source-range': '192.0.2.0/24',
    'auth-type': 'basic',
    'auth-secret': 'users',
    'custom-http-errors': 404,
    'default-backend': 'pages',
  };
  const objects = [
    ingressGateway(),
    gateway([{ port: 81 }], {}, 'other'),
    ['default-tls', 'site'].map((id) => tlsSecret(id, pair)),
    ['app', 'pages'].map((id) => service(id, [{ port: 8080 }])),
    secret('users', { auth: 'a:{PLAIN}b' }),
    ingress('site', annotations, { tls: [{ secretName: 'site' }] }),
  ];
  const install = new Install(undefined, { ingress: INGRESS_OPTIONS });
  install.apply(objects.flat(9).flatMap((object) => read(JSON.stringify(object))));
  const ofIngresses = (table) => keysOf(table).filter((key) => !key.startsWith('listeners'));
  const needed = ofIngresses(install.embedded);
  expect(needed.join()).toMatch(
    /basic-auth.*ip-access.*default\/site.*tlsHosts app\.test.*default\/app.*default\/pages/,
  );

  install.dedicate('default/web');
  install.dedicate('default/other');
  expect(ofIngresses(install.slice('default/web'))).toEqual(needed);
  expect(ofIngresses(install.slice('default/other'))).toEqual([]);
  expect(ofIngresses(install.embedded)).toEqual([]);
});
