import { type ChannelListener, NO_LISTENER } from '../network/channel.ts';
import type { ClientConnection } from '../network/client-connection.ts';

/** Returns false if it needs more bytes. It must copy what it keeps. */
type Decide = (bytes: Buffer) => boolean;

/** Calls `decide` with all bytes received so far, until it returns true. */
export function peek(connection: ClientConnection, decide: Decide): void {
  connection.channel.listener = new Peek(connection, decide);
  connection.channel.resume();
}

/** An exception closes only this connection. */
export function closeOnError({ channel, network }: ClientConnection, step: () => void): void {
  try {
    step();
  } catch (err) {
    network.log.error({ err }, 'a connection could not be opened');
    channel.destroy();
  }
}

/** A class, because V8 builds an object literal that has a getter slowly, and keeps it until a full collection. */
class Peek implements ChannelListener {
  #seen: Buffer | undefined = undefined;

  constructor(
    private readonly connection: ClientConnection,
    private readonly decide: Decide,
  ) {}

  get heldBytes(): number | undefined {
    return this.#seen?.length;
  }

  onBytes(bytes: Buffer): void {
    const { channel } = this.connection;
    closeOnError(this.connection, () => {
      const seen = this.#seen;
      const all = seen ? Buffer.concat([seen, bytes]) : bytes;
      channel.listener = NO_LISTENER;
      if (this.decide(all)) return;
      this.#seen = seen ? all : Buffer.from(bytes);
      channel.listener = this;
    });
  }

  onInputEnd(): void {
    this.connection.channel.destroy();
  }

  onWritable(): void {}

  onClosed(): void {}
}
