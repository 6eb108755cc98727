import type { OpenPort } from '../network/tcp-server.ts';
import type { ListenerGroup } from '../routing/listener-group.ts';
import type { LiveListener } from '../routing/live-listener.ts';

const RETRY_DELAY = 1_000;

/** A port that the table needs. A failure to open it is reported, and retried. */
export class Port {
  readonly listeners = new Map<string, LiveListener>();
  #socket: OpenPort | undefined;
  #opening: Promise<void> | undefined;
  #retry: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    public group: ListenerGroup,
    /** Resolves to undefined if this thread is not to open the port yet. */
    private readonly bind: (port: Port) => Promise<OpenPort | undefined>,
    private readonly report: (failure: string | undefined) => void,
  ) {}

  /** Settles when the port is open or its failure reported. */
  open(): Promise<void> {
    if (this.#socket || this.#closed) return Promise.resolve();
    this.#opening ??= this.#tryOpen().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#retry);
    this.#socket?.close();
    this.#socket = undefined;
  }

  async #tryOpen(): Promise<void> {
    clearTimeout(this.#retry);
    try {
      this.#socket = await this.bind(this);
      if (this.#closed) this.close();
      else if (this.#socket) this.report(undefined);
    } catch (error) {
      if (this.#closed) return;
      this.report(describe(error as NodeJS.ErrnoException));
      this.#retry = setTimeout(() => void this.open(), RETRY_DELAY).unref();
    }
  }
}

function describe({ code, message }: NodeJS.ErrnoException): string {
  if (code === 'EADDRINUSE') return 'another program has it open';
  return code === 'EACCES' ? 'Headgate has no permission to open it' : message;
}
