import type { Cause } from '../../table/failure.ts';
import { CELL_LENGTH, type Cell, type Subject } from './cell.ts';

/** One thread's cells of one subject. */
export class Meter {
  /** The subject as the access log writes it, once that has been needed. */
  logFields: string | undefined = undefined;
  readonly #cells: Cell[] = [];

  constructor(
    readonly subject: Subject,
    /** Hands a new cell to the main thread. Absent once the subject has left the table. */
    public announce: ((cell: Cell) => void) | undefined,
  ) {}

  /** A subject has few outcomes, and the commonest tends to come first, so a scan beats making a key for a map. */
  countsOf(
    gateway: string,
    status: number,
    grpcStatus: number,
    cause: Cause | undefined,
    reason: string | undefined,
  ): Float64Array {
    for (const cell of this.#cells) {
      if (cell.status !== status || cell.grpcStatus !== grpcStatus || cell.cause !== cause) continue;
      if (cell.gateway === gateway && cell.reason === reason) return cell.counts;
    }
    const counts = new Float64Array(new SharedArrayBuffer(CELL_LENGTH * Float64Array.BYTES_PER_ELEMENT));
    const cell = { subject: this.subject, gateway, status, grpcStatus, cause, reason, counts };
    this.#cells.push(cell);
    this.announce?.(cell);
    return counts;
  }
}
