import { gateway, manifest } from './manifests.ts';

/** Gives the running Gateway `web` these parameters, in place of any that it had. */
export async function configure(proxy, spec) {
  const parametersRef = { group: 'headgate.dev', kind: 'GatewayParameters', name: 'web' };
  const { listeners } = proxy.model.store.Gateway.peek('default/web').spec;
  const parameters = manifest('headgate.dev/v1alpha1', 'GatewayParameters', 'web', { spec });
  await proxy.apply(parameters, gateway(listeners, { infrastructure: { parametersRef } }));
}
