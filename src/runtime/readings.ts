import { hostname } from 'node:os';
import type { ProxyPod } from '../controller/resources/dedicated-proxy.ts';
import type { ProxyReading, WantedUpstreams } from '../table/reading.ts';
import type { LocalDataPlane } from './data-plane.ts';

/** Stands for them in the page's list of what is missing, when their names are not known. */
export const OTHER_REPLICAS = 'other replicas';

type ReadProxies = (upstreams: WantedUpstreams) => ProxyReading[] | Promise<ProxyReading[]>;

export function notConnected({ name, gateway, cause }: ProxyPod): ProxyReading {
  return {
    proxy: name,
    gateway,
    cause: `it is not connected to any replica that answered${cause ? ` (${cause})` : ''}`,
  };
}

/** Gathers what the page shows from every proxy of the install. */
export class Readings {
  /** The dedicated proxies that are connected to this replica. */
  connected: ReadProxies = () => [];
  /** The other replicas, each with its own dedicated proxies. */
  peers: ReadProxies = () => [];
  /** The dedicated proxies that should exist, each with the cause to give if nobody has a reading of it. */
  expected: () => ProxyReading[] = () => [];

  constructor(private readonly dataPlane: Pick<LocalDataPlane, 'read'>) {}

  /** What this replica tells its peers. Its embedded proxy is first, and a Pod's hostname is its name. */
  async own(upstreams: WantedUpstreams): Promise<ProxyReading[]> {
    const [reading, dedicated] = await Promise.all([
      this.dataPlane.read([...upstreams.values()].flat()),
      this.connected(upstreams),
    ]);
    return [{ proxy: hostname(), reading }, ...dedicated];
  }

  async all(upstreams: WantedUpstreams): Promise<ProxyReading[]> {
    const [own, others] = await Promise.all([this.own(upstreams), this.peers(upstreams)]);
    return [...own, ...others, ...this.expected()];
  }
}
