import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { Refusal } from '../controller/resources/editor.ts';

export interface AdminRequest {
  /** The decoded path segment that the route's `*` matched. */
  name: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  /** The body, whatever its content type. Refuses one that is too large or is not UTF-8. */
  text(): Promise<string>;
}

export interface AdminResponse {
  status: number;
  headers: OutgoingHttpHeaders;
  body: string | Uint8Array;
}

/** Throws a `Refusal` to answer with an error. */
export type Handler = (request: AdminRequest) => AdminResponse | Promise<AdminResponse>;

export type Handlers = Partial<Record<'GET' | 'POST' | 'PUT' | 'DELETE', Handler>>;

export function json(value: unknown, status = 200, headers: OutgoingHttpHeaders = {}): AdminResponse {
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(value) };
}

export function errorResponse(status: number, error: string, headers?: OutgoingHttpHeaders): AdminResponse {
  return json({ status, error }, status, headers);
}

/** The paths of the admin port. */
export class AdminRouter {
  readonly #routes = new Map<string, ReadonlyMap<string, Handler>>();

  /** `path` is exact, or has `*` as its last segment. A GET handler answers HEAD too. */
  add(path: string, handlers: Handlers): void {
    this.#routes.set(path, new Map(Object.entries(handlers.GET ? { HEAD: handlers.GET, ...handlers } : handlers)));
  }

  dispatch(method: string, path: string, request: Omit<AdminRequest, 'name'>): AdminResponse | Promise<AdminResponse> {
    const cut = path.lastIndexOf('/') + 1;
    const handlers = this.#routes.get(path) ?? this.#routes.get(`${path.slice(0, cut)}*`);
    if (!handlers) {
      const known = [...this.#routes.keys()].map((route) => route.replace('*', 'NAME'));
      return errorResponse(404, `no such path; try ${known.join(', ')}`);
    }
    const handler = handlers.get(method);
    if (handler) return handler({ ...request, name: decode(path.slice(cut)) });
    const allow = [...handlers.keys()].sort().join(', ');
    return errorResponse(405, `this path does not take ${method}; use ${allow}`, { allow });
  }
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new Refusal(400, 'the path has a broken percent-encoding');
  }
}
