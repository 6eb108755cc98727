import type { Annotations } from '../settings/annotations.ts';
import { type Findings, noFindings, Report } from '../syntax/findings.ts';
import type { PathClaim } from './claims.ts';
import type { ParsedIngress } from './parse-ingress.ts';

/** The Ingresses of one host, from the first, and what deciding for the host finds of each. */
export class HostMembers {
  /** Without those that lose to the same path of an earlier Ingress. */
  readonly paths: PathClaim[] = [];
  readonly #findings = new Map<string, Findings>();

  constructor(
    readonly hostname: string,
    readonly all: readonly ParsedIngress[],
  ) {
    const taken = new Set<string>();
    for (const ingress of all) {
      for (const entry of ingress.paths) {
        if (entry.host !== hostname) continue;
        const id = `${entry.exact} ${entry.path}`;
        if (taken.has(id)) continue;
        taken.add(id);
        this.paths.push({ ingress, entry });
      }
    }
  }

  get findings(): [ingress: string, findings: Findings][] {
    return [...this.#findings].filter(([, it]) => it.refusals.length + it.unresolved.length + it.notes.length > 0);
  }

  reportOf({ key }: ParsedIngress): Report {
    const findings = this.#findings.get(key) ?? noFindings();
    this.#findings.set(key, findings);
    return new Report(findings);
  }

  /** The first that has the annotation. Those that ask for something else are told so. */
  deciding(
    name: keyof Annotations,
    has = (ingress: ParsedIngress): boolean => ingress.annotations[name] !== undefined,
  ): ParsedIngress | undefined {
    const [winner, ...others] = this.all.filter(has);
    for (const other of others) {
      if (JSON.stringify(other.annotations[name]) === JSON.stringify(winner?.annotations[name])) continue;
      this.reportOf(other).on(name).ignore(`Ingress ${winner?.key} is older, and decides this for the host`);
    }
    return winner;
  }

  decided<Name extends keyof Annotations>(name: Name): Annotations[Name] {
    return this.deciding(name)?.annotations[name];
  }

  /** The keys of those that serve `name`, which is the host or another name of it. */
  httpsListeners(name: string): string[] {
    const listeners = this.all.flatMap(({ names }) =>
      names.filter((it) => it.name === name).flatMap((it) => it.listeners),
    );
    return [...new Set(listeners.flatMap(({ key, protocol }) => (protocol === 'HTTPS' ? key : [])))];
  }
}
