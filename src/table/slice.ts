// A slice is the part of the route table that one Gateway's own proxies serve, and all that they may know.
import type { TableChanges } from './table.ts';

/** Gateways and ServiceAccounts are named `namespace/name`. It changes only when the reconciler has settled. */
export interface Slices {
  /** The Gateway whose proxies run as this ServiceAccount. */
  gatewayOf(serviceAccount: string): string | undefined;
  /** Every entry of the slice, as of the last change that was announced. */
  snapshot(gateway: string): TableChanges;
  /**
   * Called only for a Gateway whose slice has changed. Its first call has the whole slice, and `undefined` means that it
   * no longer has its own proxies.
   */
  onChange(listener: (gateway: string, changes: TableChanges | undefined) => void): void;
}
