import { Headers } from './headers.ts';

export const UNKNOWN_LENGTH = -1;

/**
 * The head of a message, in no protocol's terms. Fields that frame it or belong to one connection are never among
 * its headers: each protocol writes its own from these properties.
 */
export interface Message {
  headers: Headers;
  /** The declared length. A reply to HEAD has one and yet no body. */
  length: number;
  hasBody: boolean;
  /** The protocol that a request asks to switch to, or that a 101 switches to. */
  upgrade: string | undefined;
}

export interface Response extends Message {
  status: number;
  /** The reason phrase, if the backend gave one. */
  phrase: string | undefined;
}

export function continueResponse(): Response {
  const empty = { length: UNKNOWN_LENGTH, hasBody: false, upgrade: undefined };
  return { status: 100, phrase: undefined, headers: new Headers(), ...empty };
}

/** RFC 9110, 6.4.1. */
export function allowsBody(method: string, status: number): boolean {
  return status >= 200 && status !== 204 && status !== 304 && method !== 'HEAD';
}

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
