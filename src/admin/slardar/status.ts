import type { EndpointHealth, UpstreamHealth } from '../../table/data-plane.ts';
import { type AdminRouter, json } from '../router.ts';
import type { SlardarContext } from './context.ts';
import { namespaceOf } from './names.ts';

export function addStatusRoute(router: AdminRouter, { store, health, version, confHash }: SlardarContext): void {
  const startTime = formatTime(new Date(performance.timeOrigin));
  let changes = 0;
  store.Upstream.observe(() => changes++);

  router.add('/status', {
    async GET(request) {
      const namespace = namespaceOf(request);
      const upstreams = (await health.upstreams('Upstream')).filter((upstream) => upstream.namespace === namespace);
      const lastCheck = health.lastCheckTime();
      return json({
        slardar_version: version,
        conf_hash: confHash ?? null,
        start_time: startTime,
        checkup_timer_alive: health.checkerAlive(),
        last_check_time: lastCheck ? formatTime(lastCheck) : null,
        shd_config_version: changes,
        ...Object.fromEntries(upstreams.map((upstream) => [`cls:${upstream.name}`, tiersOf(upstream)])),
      });
    },
  });
}

function tiersOf({ name, endpoints }: UpstreamHealth): object[][] {
  const tier = (wanted: EndpointHealth['tier']) =>
    endpoints.filter(({ tier }) => tier === wanted).map((endpoint) => describe(name, endpoint));
  const backups = tier('backup');
  return backups.length > 0 ? [tier('main'), backups] : [tier('main')];
}

function describe(name: string, { host, port, weight, state, cause, maxFails, failTimeoutMs }: EndpointHealth): object {
  const server = `${name}:${host}:${port}`;
  return { server, weight, status: state, max_fails: maxFails, fail_timeout: failTimeoutMs / 1000, msg: cause };
}

/** Such as `2016-08-12 13:09:40`, in UTC. */
export function formatTime(time: Date): string {
  return time.toISOString().slice(0, 19).replace('T', ' ');
}
