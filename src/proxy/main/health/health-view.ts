import type { EndpointHealth, HealthView, UpstreamHealth } from '../../../table/data-plane.ts';
import { parseNamespacedKey, parseUpstreamKey } from '../../../table/keys.ts';
import { settingsOf } from '../../../table/upstream.ts';
import type { QueryResults } from '../../worker/messages.ts';
import type { UpstreamMonitor } from './monitor.ts';
import type { ServerReport } from './monitored-upstream.ts';

type State = Pick<EndpointHealth, 'state' | 'cause'>;

/** Combines active health checks with each thread's outlier ejections. An ejection on any thread means `err`. */
export function createHealthView(
  monitor: UpstreamMonitor,
  queryEjections: () => Promise<(QueryResults['ejections'] | undefined)[]>,
): HealthView {
  return {
    async upstreams(wanted) {
      const ejections = (await queryEjections()).flatMap((answer) => answer ?? []);
      const ejected = new Set(ejections.map(([key, address]) => `${key} ${address}`));
      return [...monitor.upstreams()].flatMap((upstream): UpstreamHealth[] => {
        const { key } = upstream;
        const { kind, object, port, transport } = parseUpstreamKey(key);
        // An Upstream has a second key when it wraps a port that serves both TCP and UDP.
        if ((wanted && kind !== wanted) || (kind === 'Upstream' && transport)) return [];
        const { namespace, name } = parseNamespacedKey(object);
        const endpoints = upstream.report().map((it) => describe(it, (address) => ejected.has(`${key} ${address}`)));
        return [{ key, kind, namespace, name, port, endpoints }];
      });
    },
    checkerAlive: () => monitor.alive,
    lastCheckTime: () => monitor.lastCheckTime,
  };
}

function describe(report: ServerReport, isEjected: (address: string) => boolean): EndpointHealth {
  const { host, port } = report.server;
  const { weight, maxFails, failTimeout, backup } = settingsOf(report.server);
  const tier = backup ? 'backup' : 'main';
  return { host, port, tier, weight, maxFails, failTimeoutMs: failTimeout, ...stateOf(report, isEjected) };
}

function stateOf({ addresses, cause }: ServerReport, isEjected: (address: string) => boolean): State {
  if (cause) return { state: 'err', cause };
  const states = addresses.map(({ address, state, cause }): State => {
    if (state === 'failing') return { state: 'err', cause: `its check failed: ${cause}` };
    if (isEjected(address)) return { state: 'err', cause: 'it is ejected, after failures in a row' };
    return { state: state ? 'ok' : 'unchecked' };
  });
  const withState = (wanted: State['state']) => states.find(({ state }) => state === wanted);
  return withState('ok') ?? withState('unchecked') ?? withState('err') ?? { state: 'unchecked' };
}
