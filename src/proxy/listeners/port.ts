import type { Site } from '../routing/listener-group.ts';
import type { LiveListener } from '../routing/live-listener.ts';
import type { Binding } from './binding.ts';

const RETRY_DELAY = 1_000;

/** A port that the table wants open. If it cannot be opened, that is reported, and it is tried again. */
export class Port {
  readonly listeners = new Map<string, LiveListener>();
  #binding: Binding | undefined;
  #opening: Promise<void> | undefined;
  #retry: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    public site: Site,
    /** Gives nothing if this thread is not to open the port yet. */
    private readonly bind: (port: Port) => Promise<Binding | undefined>,
    private readonly report: (failure: string | undefined) => void,
  ) {}

  /** Settles when the port is open or its failure reported. */
  open(): Promise<void> {
    if (this.#binding || this.#closed) return Promise.resolve();
    this.#opening ??= this.#tryOpen().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#retry);
    this.#binding?.close();
    this.#binding = undefined;
  }

  async #tryOpen(): Promise<void> {
    clearTimeout(this.#retry);
    try {
      this.#binding = await this.bind(this);
      if (this.#closed) this.close();
      else if (this.#binding) this.report(undefined);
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
