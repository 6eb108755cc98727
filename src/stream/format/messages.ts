// What a dedicated proxy and the controller say to each other: one JSON object on each line, over TLS.
// Both ends ignore a type of message, or a field, that they do not know.
import type { PortReport } from '../../controller/resources/dedicated-proxy.ts';
import type { Reading } from '../../table/reading.ts';
import type { Locality } from '../../table/upstream.ts';

/**
 * The versions of the format that this release speaks. A release that adds one must keep the previous release's newest.
 * A new kind of entry needs no new version: see `client/unsupported.ts`.
 */
export const VERSIONS: readonly number[] = [1];

export const MAX_PROXY_MESSAGE_BYTES = 128 * 1024;

export interface Hello {
  type: 'hello';
  versions: readonly number[];
  token: string;
  /** The Gateway that the proxy expects. Only its token decides which one it gets. */
  gateway?: string;
  /** Asks for the operator's plugins with this digest, instead of the table. */
  plugins?: string;
  /** Whether it answers `read`. An older proxy would ignore that. */
  readings?: boolean;
}

export type ProxyMessage =
  | Hello
  /** Replaces the token, for the next review. */
  | { type: 'token'; token: string }
  /** Everything up to the commit with this number is live. */
  | { type: 'ack'; number: number }
  | ({ type: 'ports' } & PortReport)
  /** The answer to a `read`. */
  | ({ type: 'reading' } & Reading)
  | { type: 'ping' };

/** Without a value, it removes its key. */
export interface EntryMessage {
  type: 'entry';
  section: string;
  key: string;
  value?: unknown;
  /** A Filter's config that JSON cannot hold, in V8's serialization and base64. */
  config?: string;
}

export type ControllerMessage =
  | { type: 'welcome'; version: number; gateway: string }
  /** The last message of a connection. */
  | { type: 'refused'; reason: string }
  | EntryMessage
  /** Applies the entries since the last commit, in one step. Those of a `snapshot` are the whole table. */
  | { type: 'commit'; number: number; snapshot?: boolean }
  /** The CA bundle, ahead of the kubelet's copy. */
  | { type: 'trust'; bundle: string }
  /** Where the proxy's Pod runs. */
  | ({ type: 'locality' } & Locality)
  /** This replica is stopping. It keeps sending changes until the proxy has found another. */
  | { type: 'handover' }
  /** `upstreams` are those whose healthy endpoints are wanted too. */
  | { type: 'read'; upstreams: readonly string[] }
  /** A part of the plugins' archive, in base64. Without `data`, its end. */
  | { type: 'plugins'; data?: string }
  | { type: 'ping' };

export function lineOf(message: ProxyMessage | ControllerMessage): string {
  return `${JSON.stringify(message)}\n`;
}

/** The fields are not checked. */
export function parseLine(line: string): Record<string, unknown> & { type: string } {
  let message: unknown;
  try {
    message = JSON.parse(line);
  } catch {
    // The parser's own message quotes the text, which may hold a key or a token.
    throw new Error('a message is not JSON');
  }
  if (typeof Object(message).type !== 'string') throw new Error('a message has no type');
  return Object(message);
}
