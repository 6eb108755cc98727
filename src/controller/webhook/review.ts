// The AdmissionReview of admission.k8s.io/v1, as far as we use it.
import type { Admission, Manifest } from '../../plugins/api/index.ts';

const TYPE = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' };

/** An object that is about to be stored. */
export interface Write {
  object: Manifest;
  admission: Admission;
}

export interface Review {
  uid: string;
  /** Absent for a deletion, and for a subresource such as status. */
  write?: Write;
}

export type AdmissionResult =
  { allowed: true; warnings?: string[]; patch?: object[] } | { allowed: false; code: 400 | 500; message: string };

/** A request that is not a valid AdmissionReview, and gets an HTTP error instead of an admission response. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function parseReview(text: string): Review {
  const body = parseJson(text);
  if (!isRecord(body) || body.apiVersion !== TYPE.apiVersion || body.kind !== TYPE.kind) {
    throw new HttpError(400, `the body must be an ${TYPE.kind} of ${TYPE.apiVersion}`);
  }
  if (!isRecord(body.request)) throw new HttpError(400, 'request: must be an object');
  const { uid, operation, subResource, object, oldObject, dryRun } = body.request;
  if (typeof uid !== 'string' || !uid) throw new HttpError(400, 'request.uid: must be a string that is not empty');
  if (operation === 'DELETE' || operation === 'CONNECT' || subResource) return { uid };
  if (operation !== 'CREATE' && operation !== 'UPDATE') {
    throw new HttpError(400, 'request.operation: must be CREATE, UPDATE, DELETE or CONNECT');
  }
  const before = operation === 'UPDATE' ? manifestAt('request.oldObject', oldObject) : undefined;
  const admission: Admission = { operation, oldObject: before, dryRun: dryRun === true };
  return { uid, write: { object: manifestAt('request.object', object), admission } };
}

export function formatReview(uid: string, result: AdmissionResult): string {
  return JSON.stringify({ ...TYPE, response: { uid, allowed: result.allowed, ...detailsOf(result) } });
}

function detailsOf(result: AdmissionResult): object {
  // Not 422, for which kubectl may print a list of causes in place of the message.
  if (!result.allowed) return { status: { code: result.code, message: result.message } };
  const { warnings, patch = [] } = result;
  if (patch.length === 0) return { warnings };
  return { warnings, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new HttpError(400, 'the body is not JSON');
  }
}

function manifestAt(path: string, value: unknown): Manifest {
  if (isRecord(value) && typeof value.apiVersion === 'string' && typeof value.kind === 'string') {
    if (isRecord(value.metadata)) return value as Manifest;
  }
  throw new HttpError(400, `${path}: must be an object with apiVersion, kind and metadata`);
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
