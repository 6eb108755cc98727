import { Resolver } from 'node:dns/promises';
import { readFileSync } from 'node:fs';
import { isIP, isIPv4 } from 'node:net';
import { networkInterfaces } from 'node:os';

/** No addresses means that the name does not exist. `ttl` is in seconds. */
interface DnsAnswer {
  addresses: string[];
  ttl: number;
}

/** Rejects if the lookup fails, so that it is unknown whether the name exists. */
export type Lookup = (name: string) => Promise<DnsAnswer>;

interface DnsSettings {
  hostsFile?: string;
  resolvConf?: string;
  /** Instead of the system's name servers. */
  servers?: string[];
}

interface Configuration {
  readAt: number;
  hosts: string[][];
  search: string[];
  ndots: number;
  queries: readonly ('resolve4' | 'resolve6')[];
  resolver: Resolver;
}

const CONFIGURATION_TTL_MS = 5_000;
const HOSTS_TTL = 30;
const NO_SUCH_NAME_TTL = 5;
const NO_SUCH_NAME = ['ENOTFOUND', 'ENODATA', 'EBADNAME'];

/**
 * Finds names as the C library does: in the hosts file, then in DNS under the search domains. `dns.lookup` would do
 * that too, but it hides the TTL, and a few slow names fill the thread pool that all others need.
 * An answer has one address family, so that a dual-stack server counts once.
 */
export function createLookup(settings: DnsSettings = {}): Lookup {
  let configuration: Configuration | undefined;
  return async (name) => {
    if (!configuration || performance.now() - configuration.readAt > CONFIGURATION_TTL_MS) {
      configuration = readConfiguration(settings);
    }
    const addresses = fromHosts(configuration.hosts, name.toLowerCase().replace(/\.$/, ''));
    return addresses.length > 0 ? { addresses, ttl: HOSTS_TTL } : fromDns(configuration, name);
  };
}

function fromHosts(hosts: string[][], name: string): string[] {
  const found = hosts.flatMap(([address = '', ...names]) => (isIP(address) && names.includes(name) ? [address] : []));
  // RFC 6761, 6.3.
  if (found.length === 0 && (name === 'localhost' || name.endsWith('.localhost'))) return ['127.0.0.1'];
  return found.some(isIPv4) ? found.filter(isIPv4) : found;
}

async function fromDns(configuration: Configuration, name: string): Promise<DnsAnswer> {
  let failure: unknown;
  for (const candidate of candidatesOf(name, configuration)) {
    for (const query of configuration.queries) {
      try {
        const records = await configuration.resolver[query](candidate, { ttl: true });
        if (records.length === 0) continue;
        return { addresses: records.map(({ address }) => address), ttl: Math.min(...records.map(({ ttl }) => ttl)) };
      } catch (error) {
        const { code = '' } = error as NodeJS.ErrnoException;
        if (code === 'ETIMEOUT') throw error;
        // One broken search domain must not hide the others.
        if (!NO_SUCH_NAME.includes(code)) failure ??= error;
        if (code !== 'ENODATA') break;
      }
    }
  }
  if (failure) throw failure;
  return { addresses: [], ttl: NO_SUCH_NAME_TTL };
}

/** In the order of resolv.conf(5). */
function candidatesOf(name: string, { search, ndots }: Configuration): string[] {
  if (name.endsWith('.')) return [name];
  const searched = search.map((domain) => `${name}.${domain}`);
  return name.split('.').length > ndots ? [name, ...searched] : [...searched, name];
}

function readConfiguration({
  hostsFile = '/etc/hosts',
  resolvConf = '/etc/resolv.conf',
  servers,
}: DnsSettings): Configuration {
  const lines = readWords(resolvConf);
  const options = lines.flatMap(([keyword, ...values]) => (keyword === 'options' ? values : []));
  const ndots = options.findLast((option) => /^ndots:\d+$/.test(option))?.slice('ndots:'.length);
  const domains = lines.findLast(([keyword]) => keyword === 'search' || keyword === 'domain')?.slice(1) ?? [];
  const resolver = new Resolver({ timeout: 1_000, tries: 3 });
  if (servers) resolver.setServers(servers);
  return {
    readAt: performance.now(),
    hosts: readWords(hostsFile),
    search: domains.filter((domain) => domain !== '.'),
    ndots: Number(ndots ?? 1),
    queries: hasOnlyIPv6() ? ['resolve6', 'resolve4'] : ['resolve4', 'resolve6'],
    resolver,
  };
}

/** The words of each line, without comments. An unreadable file counts as empty. */
function readWords(file: string): string[][] {
  try {
    const lines = readFileSync(file, 'utf8').toLowerCase().split('\n');
    return lines.map((line) =>
      line
        .replace(/[#;].*/, '')
        .trim()
        .split(/\s+/),
    );
  } catch {
    return [];
  }
}

function hasOnlyIPv6(): boolean {
  const external = Object.values(networkInterfaces()).flatMap((list) => list?.filter((it) => !it.internal) ?? []);
  return external.length > 0 && external.every(({ family }) => family === 'IPv6');
}
