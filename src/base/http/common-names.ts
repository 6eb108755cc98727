// The header names that most messages hold. Recognizing one allocates nothing, where lower-casing a name makes two
// strings. Its result is also cheaper to compare and to look up, since V8 has interned it.

// biome-ignore format: a list of words
export const COMMON_NAMES: readonly string[] = [
  'accept', 'accept-encoding', 'accept-language', 'accept-ranges', 'access-control-allow-origin', 'age',
  'authorization', 'cache-control', 'connection', 'content-encoding', 'content-language', 'content-length',
  'content-security-policy', 'content-type', 'cookie', 'date', 'etag', 'expires', 'host', 'if-modified-since',
  'if-none-match', 'keep-alive', 'last-modified', 'location', 'origin', 'pragma', 'priority', 'referer',
  'referrer-policy', 'sec-ch-ua', 'sec-ch-ua-mobile', 'sec-ch-ua-platform', 'sec-fetch-dest', 'sec-fetch-mode',
  'sec-fetch-site', 'sec-fetch-user', 'server', 'set-cookie', 'strict-transport-security', 'traceparent',
  'transfer-encoding', 'upgrade-insecure-requests', 'user-agent', 'vary', 'via', 'x-content-type-options',
  'x-forwarded-for', 'x-forwarded-host', 'x-forwarded-port', 'x-forwarded-proto', 'x-frame-options', 'x-powered-by',
  'x-real-ip', 'x-request-id', 'x-requested-with',
];

/** Sets the lower-case bit of four bytes. Of the bytes that a head may hold, only CR then turns into a name's, a hyphen. */
const LOWER_CASE = 0x20202020;
const COLON = 58;

interface CommonName {
  name: string;
  /** The name and its colon, four bytes at a time. The last word ends with the colon, and so may overlap. */
  words: number[];
  /** Another in the same bucket. */
  next: CommonName | undefined;
}

const BUCKETS: (CommonName | undefined)[] = Array.from({ length: 256 });
for (const name of COMMON_NAMES) {
  const bytes = Buffer.from(`${name}:`);
  const wordAt = (_: unknown, i: number): number => bytes.readInt32LE(Math.min(4 * i, bytes.length - 4));
  const bucket = bucketOf(bytes.readInt32LE(0));
  BUCKETS[bucket] = { name, words: Array.from({ length: Math.ceil(bytes.length / 4) }, wordAt), next: BUCKETS[bucket] };
}

/**
 * The common name that stands at `start` of a scanned head, in any case, with a colon after it. A CR cannot pass for a
 * hyphen, because the LF that follows it matches nothing.
 */
export function commonNameAt(head: DataView, start: number): string | undefined {
  if (start + 4 > head.byteLength) return undefined;
  for (let it = BUCKETS[bucketOf(head.getInt32(start, true) | LOWER_CASE)]; it; it = it.next) {
    const { name, words } = it;
    const colon = start + name.length;
    if (colon >= head.byteLength || head.getUint8(colon) !== COLON) continue;
    let i = 0;
    while (i < words.length && (head.getInt32(Math.min(start + 4 * i, colon - 3), true) | LOWER_CASE) === words[i]) i++;
    if (i === words.length) return name;
  }
  return undefined;
}

function bucketOf(firstWord: number): number {
  return Math.imul(firstWord, 0x9e3779b1) >>> 24;
}
