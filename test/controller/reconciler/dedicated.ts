// What the tests of dedicated proxies share.
import { Source } from '../../../src/controller/engine/collection.ts';
import { LAUNCH_KEY } from '../../../src/controller/resources/dedicated-proxy.ts';
import { SERVICE_EXPOSURE } from './world.ts';

export const LAUNCH = { args: ['proxy', '--controller=10.96.0.5:443'], caBundle: 'the CA' };

/** For a `World`. The test writes `exposure.dedicated`'s sources, as the runtime would. */
export function dedicatedOptions() {
  const dedicated = { launch: new Source(), pods: new Source(), refusals: new Source(), graceSeconds: 30 };
  dedicated.launch.set(LAUNCH_KEY, LAUNCH);
  return {
    exposure: { ...SERVICE_EXPOSURE, refusals: new Source(), dedicated },
    gatewayDefaults: { proxy: { image: 'headgate:test' } },
  };
}

export function readyPod(name, more = {}) {
  const ports = { open: ['tcp/80'], failed: {} };
  return { name, gateway: 'web/edge', workload: 'Deployment', ready: true, hostAddresses: [], ports, ...more };
}
