import { expect, test } from 'vitest';
import { CONTROLLER_NAME } from '../../../src/controller/resources/names.ts';
import { manifest, World } from './world.ts';

const unwatched = (type, reason) =>
  expect.objectContaining({ type, reason, message: expect.stringMatching(/does not watch.*"hidden"/) });

test('a reference into a namespace that is not watched says so', () => {
  const parametersRef = { group: 'headgate.dev', kind: 'GatewayParameters', name: 'edge', namespace: 'hidden' };
  const listeners = [{ name: 'web', protocol: 'HTTP', port: 80 }];
  const rules = [{ backendRefs: [{ name: 'app', namespace: 'hidden', port: 80 }] }];
  const world = new World({ watchNamespaces: ['shop'] }).apply(
    manifest('GatewayClass', 'tuned', { spec: { controllerName: CONTROLLER_NAME, parametersRef } }),
    manifest('Gateway', 'shop/edge', { spec: { gatewayClassName: 'headgate', listeners } }),
    manifest('HTTPRoute', 'shop/web', { spec: { parentRefs: [{ name: 'edge' }], rules } }),
  );
  expect(world.status('GatewayClass/tuned').conditions).toContainEqual(unwatched('Accepted', 'InvalidParameters'));
  expect(world.status('HTTPRoute/shop/web').parents[0].conditions).toContainEqual(
    unwatched('ResolvedRefs', 'RefNotPermitted'),
  );
});
