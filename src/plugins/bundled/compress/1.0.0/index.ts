import type { Headers, PluginFactory, Request, Response } from 'headgate/plugin';
import { faultIf, listOf, mapping, TEXT } from '../../config.ts';
import { ENCODER_BYTES, type Encoding, encode, negotiate, WHOLE_ENCODERS } from './encodings.ts';

interface Config {
  encodings: Encoding[];
  minSize: number;
  types: string[];
}

const DEFAULT_TYPES = [
  'text/*',
  'application/json',
  'application/*+json',
  'application/xml',
  'application/*+xml',
  'application/javascript',
  'application/x-ndjson',
  'application/wasm',
  'image/svg+xml',
];
const TYPE = /^[\w.+-]+\/(?:[\w.+-]+|\*(?:\+\w+)?)$/;
/** These headers describe the uncompressed body. */
const STALE_HEADERS = ['accept-ranges', 'content-md5', 'content-digest', 'repr-digest', 'digest'];

function lists(headers: Headers, name: string, wanted: string): boolean {
  const value = headers.get(name)?.toLowerCase();
  if (!value?.includes(wanted)) return false;
  return value.split(',').some((item) => item.trim() === wanted);
}

function isOneOf(types: readonly string[], contentType: string | undefined): boolean {
  const type = contentType?.split(';')[0]?.trim().toLowerCase() ?? '';
  // gRPC compresses its own messages.
  if (type.startsWith('application/grpc')) return false;
  return types.some((listed) => {
    const [start = '', end] = listed.split('*');
    return end === undefined ? type === start : type.startsWith(start) && type.endsWith(end);
  });
}

/** Most responses of a route repeat the last one's header, and comparing it is far cheaper than parsing it. */
function rememberLast<Result>(parse: (value: string | undefined) => Result): typeof parse {
  let last: { value: string | undefined; result: Result } | undefined;
  return (value) => {
    if (!last || last.value !== value) last = { value, result: parse(value) };
    return last.result;
  };
}

function varyByEncoding({ headers }: Response): void {
  if (lists(headers, 'vary', '*') || lists(headers, 'vary', 'accept-encoding')) return;
  headers.append('Vary', 'Accept-Encoding');
}

/** A strong ETag promises identical bytes (RFC 9110, 8.8.3). */
function weakenEtag({ headers }: Response): void {
  const tag = headers.get('etag');
  if (tag !== undefined && !tag.startsWith('W/')) headers.set('ETag', `W/${tag}`);
}

/** A 304 must repeat the ETag and Vary of the cached response (RFC 9110, 15.4.5), and has no Content-Type to check. */
function adjustNotModified(response: Response, request: Request): void {
  varyByEncoding(response);
  if (request.headers.get('if-none-match')?.includes(`W/${response.headers.get('etag')}`)) weakenEtag(response);
}

export default (() => ({
  filter: {
    schema: mapping({
      encodings: { ...listOf({ enum: ['br', 'gzip'] }, 2), default: ['br', 'gzip'] },
      minSize: { type: 'integer', minimum: 0, default: 1024 },
      types: { ...listOf(TEXT), default: DEFAULT_TYPES },
    }),
    check: ({ types }) =>
      types.flatMap((type, i) =>
        faultIf(!TYPE.test(type), `types[${i}]`, 'must be a type such as text/html or text/*'),
      ),
    create(config) {
      const types = config.types.map((type) => type.toLowerCase());
      const isListed = rememberLast((contentType) => isOneOf(types, contentType));
      const choose = rememberLast((acceptEncoding) => negotiate(acceptEncoding, config.encodings));
      return {
        onResponse(response, request) {
          const { headers, status } = response;
          if (headers.get('content-encoding') !== undefined || lists(headers, 'cache-control', 'no-transform')) return;
          if (status === 304) return adjustNotModified(response, request);
          if (!isListed(headers.get('content-type'))) return;
          varyByEncoding(response);
          if (!response.hasBody || status === 206 || headers.get('content-range') !== undefined) return;
          if ((response.contentLength ?? config.minSize) < config.minSize) return;
          const encoding = choose(request.headers.get('accept-encoding'));
          if (!encoding || lists(request.headers, 'cache-control', 'no-transform')) return;
          if (!request.reserveMemory(ENCODER_BYTES[encoding])) return;
          headers.set('Content-Encoding', encoding);
          for (const name of STALE_HEADERS) headers.delete(name);
          weakenEtag(response);
          response.transformBody((body) => encode(encoding, body), { whole: WHOLE_ENCODERS[encoding] });
        },
      };
    },
  },
})) satisfies PluginFactory<Config>;
