import { decodeEscapes } from '../base/http/decoded-path.ts';
import { trimPrefix } from '../base/http/path.ts';
import type { Candidate, RequestFacts } from './candidate.ts';
import type { Chooser } from './candidate-lists.ts';
import { HostMap } from './host-map.ts';
import { PathIndex } from './path-index.ts';

/** GRPCRoutes are never merged with HTTPRoutes: they see only gRPC requests, and see them first. */
interface HostRoutes<T> {
  grpc: PathIndex<T> | undefined;
  other: PathIndex<T> | undefined;
  /** The matches that are compared with the decoded path. */
  decoded: PathIndex<T> | undefined;
}

/** The routes of one listener, by hostname and then by path, in the spec's order of precedence. */
export class RouteIndex<T> {
  readonly #hosts = new HostMap<HostRoutes<T>>();

  get empty(): boolean {
    return this.#hosts.empty;
  }

  /** A match's own hostnames replace `hostnames`. */
  add(hostnames: readonly string[], candidate: Candidate<T>): void {
    const side = sideOf(candidate);
    for (const hostname of candidate.match.hostnames ?? patterns(hostnames)) {
      const host = this.#hosts.get(hostname) ?? { grpc: undefined, other: undefined, decoded: undefined };
      this.#hosts.set(hostname, host);
      host[side] ??= new PathIndex();
      host[side].add(candidate);
    }
  }

  remove(hostnames: readonly string[], candidate: Candidate<T>): void {
    const side = sideOf(candidate);
    for (const hostname of candidate.match.hostnames ?? patterns(hostnames)) {
      const host = this.#hosts.get(hostname);
      if (!host) continue;
      host[side]?.remove(candidate);
      if (host[side]?.empty) host[side] = undefined;
      if (!host.grpc && !host.other && !host.decoded) this.#hosts.delete(hostname);
    }
  }

  find(request: RequestFacts): Candidate<T> | undefined {
    return this.#hosts.search(request.hostname, findInHost, request);
  }

  /** Whether a route that compares paths as they are written names exactly this host. */
  hasUndecoded(hostname: string): boolean {
    const host = this.#hosts.get(hostname);
    return (host?.grpc ?? host?.other) !== undefined;
  }

  /** The rule for a connection or flow, of which at most a server name is known. */
  findByName(hostname: string): Candidate<T> | undefined {
    return this.find({ hostname, method: '', path: '/', isGrpc: false, header: absent, queryParameter: absent });
  }

  /** Every candidate that matches, the winner first. */
  findAll(request: RequestFacts): Candidate<T>[] {
    const all = new Set<Candidate<T>>();
    const visit = (host: HostRoutes<T>): undefined => {
      for (const candidate of allInHost(host, request)) all.add(candidate);
    };
    this.#hosts.search(request.hostname, visit, undefined);
    return [...all];
  }
}

function findInHost<T>(host: HostRoutes<T>, request: RequestFacts): Candidate<T> | undefined {
  const other = findUndecoded(host, request);
  const decoded = host.decoded?.find(request);
  return decoded && (!other || goesBefore(decoded, other)) ? decoded : other;
}

function findUndecoded<T>(host: HostRoutes<T>, request: RequestFacts, choose?: Chooser<T>): Candidate<T> | undefined {
  const grpc = host.grpc && request.isGrpc ? host.grpc.find(request, choose) : undefined;
  return grpc ?? host.other?.find(request, choose);
}

function allInHost<T>(host: HostRoutes<T>, request: RequestFacts): Candidate<T>[] {
  const others: Candidate<T>[] = [];
  const decoded: Candidate<T>[] = [];
  findUndecoded(host, request, collectIn(others));
  host.decoded?.find(request, collectIn(decoded));
  const merged: Candidate<T>[] = [];
  while (decoded[0] && others[0]) merged.push(...(goesBefore(decoded[0], others[0]) ? decoded : others).splice(0, 1));
  return [...merged, ...decoded, ...others];
}

function collectIn<T>(list: Candidate<T>[]): Chooser<T> {
  return (candidate) => {
    list.push(candidate);
    return false;
  };
}

/** The narrower path wins, so a broad route never takes a guarded one. On a tie, the other route takes over. */
export function goesBefore<T>(decoded: Candidate<T>, other: Candidate<T>): boolean {
  if (decoded.match.decoded?.lastResort || other.bucket === 'exact') return false;
  return decoded.bucket === 'exact' || fixedStart(decoded).length > decodeEscapes(fixedStart(other)).length;
}

function fixedStart<T>({ bucket, key, literalPrefix }: Candidate<T>): string {
  return bucket === 'pattern' ? trimPrefix(literalPrefix) : key;
}

function sideOf<T>({ route, match }: Candidate<T>): keyof HostRoutes<T> {
  if (match.decoded) return 'decoded';
  return route.kind === 'GRPCRoute' ? 'grpc' : 'other';
}

function patterns(hostnames: readonly string[]): readonly string[] {
  return hostnames.length > 0 ? hostnames : [''];
}

function absent(): undefined {
  return undefined;
}
