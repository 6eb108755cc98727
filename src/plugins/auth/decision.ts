// Interprets an authorization service's response. ExternalAuth and the forward-auth plugin share this.
import type { Answer, Field, Headers, Reply } from '../api/index.ts';
import { IdentityHeaders } from './identity.ts';

/** Large enough for a sign-in page. */
export const MAX_ANSWER_BYTES = 1024 * 1024;

export interface Approval {
  type: 'approved';
  /** Replaces whatever the client sent under these names. */
  set: readonly Field[];
  /** Only a gRPC service can set this and the fields below. */
  append?: readonly Field[];
  remove?: readonly string[];
  query?: string;
  toClient?: readonly Field[];
}

export type Decision =
  | Approval
  | { type: 'denied'; reply: Reply }
  /** The service neither approved nor denied. `detail` is for the log, not for the client. */
  | { type: 'undecided'; detail: string };

export interface HttpRules {
  approves(status: number): boolean;
  /** Whether a header of an approval goes on to the backend. */
  copies(name: string): boolean;
}

export function decide({ status, headers, body }: Answer, rules: HttpRules): Decision {
  if (rules.approves(status)) return { type: 'approved', set: headers.filter(([name]) => rules.copies(name)) };
  if (status >= 500) return { type: 'undecided', detail: `it answered ${status}` };
  return { type: 'denied', reply: { status, headers: grouped(headers), body } };
}

/** Applies an approval. The client's `identity` headers are removed even if the service does not set them. */
export function admit(headers: Headers, { set, append = [], remove = [] }: Approval, identity: IdentityHeaders): void {
  identity.strip(headers);
  new IdentityHeaders([...set.map(([name]) => name), ...remove]).strip(headers);
  for (const [name, value] of [...set, ...append]) headers.append(name, value);
}

export function grouped(fields: readonly Field[]): Record<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const [name, value] of fields) groups.set(name, [...(groups.get(name) ?? []), value]);
  return Object.fromEntries(groups);
}
