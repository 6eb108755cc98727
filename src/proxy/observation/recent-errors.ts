import { isDeepStrictEqual } from 'node:util';
import { MAX_RECENT_ERRORS } from '../../table/reading.ts';
import type { Route, Rule } from '../../table/route.ts';
import { type ResultLabels, type RuleRef, rulesLabelled } from './counters.ts';

const MAX_AGE_MS = 3_600_000;
/** Copying more to the main thread would hold up this thread's requests. */
const MAX_RECORDS_READ = 1000;

/** A failed request or connection, as a thread keeps it. Only the page puts it into words. */
export interface ErrorRecord extends ResultLabels {
  time: number;
  endpoint: string | undefined;
  /** Whether the proxy or a filter made the response. */
  local: boolean;
  aborted: boolean;
  /** Only one that cannot hold a client's text. */
  detail: string | undefined;
}

export type RuleErrors = [rule: RuleRef, records: ErrorRecord[]];

interface Kept {
  ref: RuleRef;
  spec: Rule;
  /** The most recent last. */
  byGateway: Map<string, ErrorRecord[]>;
}

/** A thread's last few kinds of error for each rule. They stay here until asked for, so a storm sends no message. */
export class RecentErrors {
  /** By the route's key, and then by rule. */
  readonly #routes = new Map<string, Map<string, Kept>>();

  constructor(private readonly currentRoute: (key: string) => Route | undefined) {}

  add(ref: RuleRef, spec: Rule, record: ErrorRecord): void {
    const records = this.#recordsOf(ref, spec, record.gateway);
    if (!records) return;
    const alike = records.findLastIndex((it) => isAlike(it, record));
    if (alike >= 0) records.splice(alike, 1);
    else if (records.length === MAX_RECENT_ERRORS) records.shift();
    records.push(record);
  }

  /** Forgets the rules that a changed or removed route no longer has. */
  prune(key: string, route: Route | undefined): void {
    const rules = this.#routes.get(key);
    if (!rules) return;
    for (const [id, { ref, spec }] of rules) if (!hasRule(route, ref, spec)) rules.delete(id);
    if (rules.size === 0) this.#routes.delete(key);
  }

  /** When there are many, only each rule's last. */
  read(): RuleErrors[] {
    const oldest = Date.now() - MAX_AGE_MS;
    const found: RuleErrors[] = [];
    let count = 0;
    for (const rules of this.#routes.values()) {
      for (const { ref, byGateway } of rules.values()) {
        for (const all of byGateway.values()) {
          const records = all.filter(({ time }) => time > oldest);
          if (records.length > 0) found.push([ref, records]);
          count += records.length;
        }
      }
    }
    return count > MAX_RECORDS_READ ? found.map(([ref, records]) => [ref, records.slice(-1)]) : found;
  }

  #recordsOf(ref: RuleRef, spec: Rule, gateway: string): ErrorRecord[] | undefined {
    const id = `${ref.rule} ${ref.ruleRepeat}`;
    const known = this.#routes.get(ref.route)?.get(id)?.byGateway.get(gateway);
    if (known) return known;
    // A request that outlives its rule must not bring the rule's errors back.
    if (!hasRule(this.currentRoute(ref.route), ref, spec)) return undefined;
    const rules = this.#routes.get(ref.route) ?? new Map<string, Kept>();
    const kept = rules.get(id) ?? { ref, spec, byGateway: new Map() };
    const records: ErrorRecord[] = [];
    kept.byGateway.set(gateway, records);
    this.#routes.set(ref.route, rules.set(id, kept));
    return records;
  }
}

/** A rule without a name is known by its place, which another may have taken. */
function hasRule(route: Route | undefined, { rule, ruleRepeat }: RuleRef, spec: Rule): boolean {
  const now = rulesLabelled(route, rule)[ruleRepeat];
  return now !== undefined && (now.name !== undefined || isDeepStrictEqual(now.matches, spec.matches));
}

function isAlike(a: ErrorRecord, b: ErrorRecord): boolean {
  if (a.status !== b.status || a.grpcStatus !== b.grpcStatus || a.cause !== b.cause || a.aborted !== b.aborted)
    return false;
  return a.endpoint === b.endpoint && a.reason === b.reason && a.detail === b.detail && a.local === b.local;
}
