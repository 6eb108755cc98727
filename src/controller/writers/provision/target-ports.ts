import { createHash } from 'node:crypto';
import type { DesiredService } from '../../resources/gateway-service.ts';
import { compareAge, objectKey } from '../../resources/object.ts';
import { type LiveService, samePort } from './service.ts';

export interface PortRange {
  first: number;
  last: number;
}

/** Below the kernel's ephemeral ports, which the proxy's own connections take. */
const TARGET_PORTS: PortRange = { first: 10_000, last: 29_999 };

/** Nodes and load balancers go on sending a Gateway's traffic to a port for a while after it has left the Service. */
const RESERVATION_MS = 10 * 60_000;

/** Chooses container ports for listeners. The Services are the source of truth, and this only indexes them. */
export class TargetPorts {
  readonly #holders = new Map<number, Map<string, LiveService>>();
  /** Ports that a Service has just freed, or is about to hold. */
  readonly #reserved = new Map<number, { key: string; until: number }>();

  constructor(
    /** The process's own ports. */
    private readonly excluded: readonly number[],
    private readonly range = TARGET_PORTS,
    private readonly now = () => performance.now(),
  ) {}

  /** Notes a change to a generated Service. Returns the keys of all Services that now share a port with it. */
  update(key: string, before: LiveService | undefined, after: LiveService | undefined): string[] {
    for (const port of portsOf(before)) {
      const holders = this.#holders.get(port);
      holders?.delete(key);
      if (holders?.size === 0) this.#holders.delete(port);
      this.#reserve(port, key);
    }
    if (!after) return [];
    return portsOf(after).flatMap((port) => {
      const holders = this.#holders.get(port) ?? new Map<string, LiveService>();
      this.#holders.set(port, holders.set(key, after));
      return [...holders.keys()].filter((holder) => holder !== key);
    });
  }

  /** A target port for each of `desired.ports`: the one that it has, unless an older Service holds that too. */
  assign(desired: DesiredService, live: LiveService | undefined): number[] {
    const assigned: number[] = [];
    for (const port of desired.ports) {
      const current = live?.spec.ports?.find((candidate) => samePort(candidate, port))?.targetPort;
      const keep = live && typeof current === 'number' && !assigned.includes(current) && this.#mayKeep(current, live);
      assigned.push(keep ? current : this.#allocate(objectKey(desired), `${port.protocol}/${port.port}`, assigned));
    }
    return assigned;
  }

  #mayKeep(port: number, service: LiveService): boolean {
    const holders = [...(this.#holders.get(port)?.values() ?? [])];
    return this.#usable(port) && holders.every((holder) => compareAge(service, holder) <= 0);
  }

  /** The search starts at a hash, so that even after a restart a new Gateway is unlikely to get a port just freed. */
  #allocate(key: string, listener: string, taken: readonly number[]): number {
    const { first, last } = this.range;
    const size = last - first + 1;
    const start = createHash('sha256').update(`${key}/${listener}`).digest().readUInt32BE();
    for (let step = 0; step < size; step++) {
      const port = first + ((start + step) % size);
      if (!this.#usable(port) || this.#holders.has(port) || taken.includes(port)) continue;
      const reservation = this.#reserved.get(port);
      if (reservation && reservation.key !== key && reservation.until > this.now()) continue;
      this.#reserve(port, key);
      return port;
    }
    throw new Error(`no target port is free in ${first}-${last}`);
  }

  #usable(port: number): boolean {
    return port >= this.range.first && port <= this.range.last && !this.excluded.includes(port);
  }

  #reserve(port: number, key: string): void {
    this.#reserved.set(port, { key, until: this.now() + RESERVATION_MS });
  }
}

function portsOf(service: LiveService | undefined): number[] {
  return (service?.spec.ports ?? []).flatMap(({ targetPort }) => (typeof targetPort === 'number' ? [targetPort] : []));
}
