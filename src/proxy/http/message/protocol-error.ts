/** A message that cannot be accepted. The text names the fault and never quotes the message. */
export class ProtocolError extends Error {
  constructor(
    message: string,
    /** What a client is told if the message was its own. */
    readonly status: number = 400,
  ) {
    super(message);
  }
}
