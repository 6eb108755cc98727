import type { Logger } from '../base/telemetry/logger.ts';
import type { Section, Sections, TableChanges } from './table.ts';
import type { Upstream } from './upstream.ts';

/** In conditions and metrics, the reason for the 500s of an object that Headgate itself failed to process. */
export const INTERNAL_ERROR_REASON = 'InternalError';
export const INVALID_UPSTREAM: Upstream = { endpoints: [], fault: 'invalid' };

/**
 * The fallback for an entry that could not be applied. Each fails closed: traffic that needs an absent Filter gets 500
 * too. A route or a listener has no fallback, and keeps its last version.
 */
const FALLBACKS: { [S in Section]?: (entry: Sections[S]) => Sections[S] | undefined } = {
  upstreams: () => INVALID_UPSTREAM,
  filters: () => undefined,
  scripts: (script) => ({ ...script, code: { state: 'invalid', reason: INTERNAL_ERROR_REASON } }),
};

/** Calls `apply` for each change to one section. An entry that throws affects no other, and cannot crash the thread. */
export function applySection<S extends Section>(
  changes: TableChanges,
  section: S,
  log: Logger,
  apply: (key: string, entry: Sections[S] | undefined) => void,
): void {
  const succeeds = (key: string, entry: Sections[S] | undefined): boolean => {
    try {
      apply(key, entry);
      return true;
    } catch (err) {
      log.error({ err, section, key }, 'could not apply an entry of the route table');
      return false;
    }
  };
  const fallback = FALLBACKS[section];
  for (const [key, entry] of changes[section] ?? []) {
    if (!succeeds(key, entry) && entry !== undefined && fallback) succeeds(key, fallback(entry));
  }
}
