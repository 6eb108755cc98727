import { isIP, isIPv6, SocketAddress } from 'node:net';
import type { Gateway } from '../../resources/gateway.ts';
import { type Problem, quote } from '../../resources/problem.ts';
import type { StatusAddress } from '../../resources/status.ts';

export type AddressRequest = NonNullable<Gateway['spec']['addresses']>[number];

export const CLUSTER_SCOPE = 'Cluster';
/** GEP-5093 has every implementation of routability accept this value, which promises nothing about reach. */
const SENTINEL_SCOPE = 'testing.x-k8s.io/sentinel';
const MAX_STATUS_ADDRESSES = 16;

/** The addresses that a Gateway could be given. */
export interface AvailableAddresses {
  /** For requests that name no routability. */
  usual: StatusAddress[];
  cluster: StatusAddress[];
  /** How to fix a request that neither list satisfies. */
  advice: string;
}

export interface Assignment {
  addresses: StatusAddress[];
  /** One for each request that is not met, or for the lack of any address. The reasons are those of `Programmed`. */
  unmet: Problem[];
  /** False if addresses were requested and none was given. */
  servable: boolean;
}

export function statusAddress(value: string, routability = ''): StatusAddress {
  return { type: isIP(value) ? 'IPAddress' : 'Hostname', value, routability };
}

/** Whether a request can be met by the kind of address that a Gateway gets when it asks for none. */
export function takesUsualAddress({ routability }: AddressRequest): boolean {
  return !routability || routability === SENTINEL_SCOPE;
}

/** False if addresses were requested and each has a routability that we lack: GEP-5093 forbids serving on others. */
export function hasSupportedRoutability(requests: readonly AddressRequest[]): boolean {
  return requests.length === 0 || requests.some((it) => takesUsualAddress(it) || it.routability === CLUSTER_SCOPE);
}

/** Gives each request an address of its own. */
export function assignAddresses(requests: readonly AddressRequest[], available: AvailableAddresses): Assignment {
  if (requests.length === 0) {
    const none = { reason: 'AddressNotAssigned', cause: `The Gateway has no address yet; ${available.advice}` };
    const addresses = available.usual.slice(0, MAX_STATUS_ADDRESSES);
    return { addresses, unmet: addresses.length > 0 ? [] : [none], servable: true };
  }

  const given = new Map<AddressRequest, StatusAddress>();
  const taken = new Set<string>();
  for (const request of requests.toSorted((a, b) => flexibility(a) - flexibility(b))) {
    const address = candidates(request, available).find((each) => !taken.has(each.value) && meets(each, request));
    if (!address) continue;
    taken.add(address.value);
    given.set(request, request.routability ? { ...address, routability: request.routability } : address);
  }
  return {
    addresses: requests.flatMap((request) => given.get(request) ?? []),
    unmet: requests.flatMap((request, index) => (given.has(request) ? [] : [unmetRequest(request, index, available)])),
    servable: given.size > 0,
  };
}

/** The most constrained requests are assigned first. */
function flexibility({ value, routability }: AddressRequest): number {
  if (value) return 0;
  if (routability === CLUSTER_SCOPE) return 1;
  return routability ? 3 : 2;
}

function candidates({ routability }: AddressRequest, { usual, cluster }: AvailableAddresses): StatusAddress[] {
  if (!routability) return usual;
  if (routability === CLUSTER_SCOPE) return cluster;
  return routability === SENTINEL_SCOPE ? [...usual, ...cluster] : [];
}

function meets(address: StatusAddress, { type, value }: AddressRequest): boolean {
  return address.type === type && (!value || canonical(value) === canonical(address.value));
}

function canonical(address: string): string {
  return isIPv6(address) ? new SocketAddress({ address, family: 'ipv6' }).address : address;
}

function unmetRequest(request: AddressRequest, index: number, available: AvailableAddresses): Problem {
  const { type, value, routability = '' } = request;
  const reason = value ? 'AddressNotUsable' : 'AddressNotAssigned';
  if (!takesUsualAddress(request) && routability !== CLUSTER_SCOPE) {
    const cause = `${quote(routability)} is not supported; use Cluster or leave it out`;
    return { reason, field: ['addresses', index, 'routability'], cause };
  }
  const lack = value ? `${quote(value)} is not assigned` : `no ${type} is assigned`;
  const scope = routability && ` with routability ${routability}`;
  return { reason, field: ['addresses', index], cause: `${lack}${scope}; ${available.advice}` };
}
