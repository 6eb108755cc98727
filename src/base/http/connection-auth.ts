// NTLM and Negotiate (RFC 4559) sign in a connection, not a request: the backend takes every later request on it to be
// from the same user. A false positive in detecting them costs only a connection.
import type { Headers } from './headers.ts';
import type { Response } from './message.ts';

const SCHEME = /(?:^|,)[ \t]*(?:ntlm|nego|kerberos)/i;
const FIRST_SCHEME = /^[ \t]*(?:ntlm|nego|kerberos)/i;
const SCHEME_WITH_TOKEN = /(?:^|,)[ \t]*(?:ntlm|negotiate|nego2|kerberos) +[\w+/]/i;
/** How the later messages of a sign-in begin, in base64: NTLM's third, and SPNEGO's NegTokenResp (RFC 4178, 4.2). */
const LATER_MESSAGE = /^(?:ntlm|negotiate|nego2|kerberos) +(?:TlRMTVNTUAAD|o[Q-Za-f])/i;

/** Whether a request with these headers may sign its connection in. */
export function signsIn(headers: Headers): boolean {
  return hasScheme(headers.get('authorization')) || hasScheme(headers.get('proxy-authorization'));
}

/**
 * Whether the request is a later step of a sign-in. This test errs towards no: a backend that ignored the credentials
 * would take the request for whoever had the connection before.
 */
export function answersChallenge(headers: Headers): boolean {
  return matches(LATER_MESSAGE, headers.get('authorization'));
}

export function asksToSignIn(response: Response): boolean {
  return hasScheme(challengeOf(response));
}

/** Whether the response is a step in the middle of a sign-in, which the client must answer on the same connection. */
export function continuesSignIn(response: Response): boolean {
  return matches(SCHEME_WITH_TOKEN, challengeOf(response));
}

function challengeOf({ status, headers }: Response): string | undefined {
  if (status === 401) return headers.get('www-authenticate');
  return status === 407 ? headers.get('proxy-authenticate') : undefined;
}

/** Searching a long bearer token for a comma is many times faster than trying the pattern at each of its characters. */
function hasScheme(value: string | undefined): boolean {
  return matches(value?.includes(',') ? SCHEME : FIRST_SCHEME, value);
}

function matches(pattern: RegExp, value: string | undefined): boolean {
  return value !== undefined && pattern.test(value);
}
