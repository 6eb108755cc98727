import type { Writable } from 'node:stream';
import { Backlog } from './backlog.ts';
import type { Logger } from './logger.ts';

const WARNING_INTERVAL = 10_000;

/** Writes the proxy threads' batches of lines. Each is one write to one stream, so lines are never mixed. */
export class LineOutput {
  readonly backlog = new Backlog();

  constructor(
    private readonly stream: Writable,
    log: Logger,
  ) {
    // Keep serving traffic if the reader closes the pipe, as `head` does.
    stream.on('error', () => {});
    let reported = 0;
    setInterval(() => {
      const lines = this.backlog.dropped - reported;
      reported += lines;
      if (lines > 0) log.warn({ lines }, 'standard output is not being read fast enough; dropped access log lines');
    }, WARNING_INTERVAL).unref();
  }

  /** `lines` is ASCII. */
  write(lines: string): void {
    this.stream.write(lines, 'latin1', (error) => {
      this.backlog.release(lines.length);
      if (error) this.backlog.drop(lines.split('\n').length - 1);
    });
  }

  /** Resolves when all that was written has left the process, which may be never. */
  flush(): Promise<void> {
    return new Promise((resolve) => this.stream.write('', () => resolve()));
  }
}
