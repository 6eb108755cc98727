import type { Target, Verb } from './api.ts';

/** The body of an error response, and of a watch's ERROR event. */
export interface ApiStatus {
  code?: number;
  reason?: string;
  message?: string;
  details?: { retryAfterSeconds?: number; causes?: { reason?: string }[] };
}

const MAX_RETRY_AFTER_MS = 60_000;

/** The API server responded with an error status. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly retryAfterMs: number;

  constructor(
    readonly code: number,
    readonly status: ApiStatus,
    call: { verb: Verb; target: Target },
    retryAfterHeader?: string,
  ) {
    super(describe(code, status, call.verb, call.target));
    const seconds = Number(retryAfterHeader ?? status.details?.retryAfterSeconds) || 0;
    this.retryAfterMs = Math.min(seconds * 1000, MAX_RETRY_AFTER_MS);
  }
}

/** There was no complete response: the connection was refused, was closed or timed out. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError';
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** Whether any other call would have failed too, so that callers should back off as a whole. */
export function isOutage(error: unknown): boolean {
  return error instanceof ConnectionError || hasCode(error, 401, 429, 503);
}

export function retryAfterMs(error: unknown): number {
  return error instanceof ApiError ? error.retryAfterMs : 0;
}

export function messageOf(error: unknown): string {
  // A refused connection to a name with several addresses is an AggregateError with no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

function describe(code: number, status: ApiStatus, verb: Verb, target: Target): string {
  const resource = target.subresource ? `${target.plural}/${target.subresource}` : target.plural;
  const summary = `${verb} ${resource}: ${code} ${status.message ?? status.reason ?? ''}`.trimEnd();
  // Quotas and admission plugins answer 403 too, and no rule would fix those.
  if (code !== 403 || !status.message?.includes(`cannot ${verb} resource`)) return summary;
  const role = verb === 'get' || target.subresource || !target.namespace ? 'RBAC roles' : `Role in ${target.namespace}`;
  const rule = `{apiGroups: ["${target.group}"], resources: ["${resource}"], verbs: ["${verb}"]}`;
  return `${summary}. Add this rule to Headgate's ${role}: ${rule}`;
}
