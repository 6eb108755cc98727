import { createHash, timingSafeEqual } from 'node:crypto';
import { BCRYPT, type HashFormats } from '../htpasswd.ts';
import { md5Crypt, shaCrypt } from './crypt.ts';

/** About as much work as bcrypt's highest cost. */
const MAX_ROUNDS = 1_000_000;
const MIN_ROUNDS = 1000;
const DEFAULT_ROUNDS = 5000;
/** Every round hashes the password again. `htpasswd` and `openssl passwd` take none that is longer. */
const MAX_PASSWORD_BYTES = 256;
const SHA1_BYTES = 20;

const MD5_CRYPT = /^(\$(?:apr1|1)\$)([!-#%-~]{0,8})\$([./A-Za-z0-9]{22})$/;
const SHA_CRYPT = /^\$([56])\$(?:rounds=(\d{1,9})\$)?([!-#%-~]{0,16})\$([./A-Za-z0-9]+)$/;
const SHA1 = /^\{(S?)SHA\}([A-Za-z0-9+/]{27,128}={0,2})$/;
const PLAIN = /^\{PLAIN\}(.+)$/;

interface ParsedHash {
  expected: string;
  compute(password: Buffer): string;
}

function parse(hash: string): ParsedHash | undefined {
  return parseMd5Crypt(hash) ?? parseShaCrypt(hash) ?? parseSha1(hash) ?? parsePlain(hash);
}

function parseMd5Crypt(hash: string): ParsedHash | undefined {
  const [, magic, salt = '', expected = ''] = MD5_CRYPT.exec(hash) ?? [];
  return magic ? { expected, compute: (password) => md5Crypt(password, Buffer.from(salt), magic) } : undefined;
}

function parseShaCrypt(hash: string): ParsedHash | undefined {
  const [, id, written = DEFAULT_ROUNDS, salt = '', expected = ''] = SHA_CRYPT.exec(hash) ?? [];
  const [algorithm, length] = id === '5' ? (['sha256', 43] as const) : (['sha512', 86] as const);
  const rounds = Number(written);
  if (expected.length !== length || rounds < MIN_ROUNDS || rounds > MAX_ROUNDS) return undefined;
  return { expected, compute: (password) => shaCrypt(password, Buffer.from(salt), algorithm, rounds) };
}

/** In `{SSHA}`, a salt follows the digest. */
function parseSha1(hash: string): ParsedHash | undefined {
  const [, salted, encoded = ''] = SHA1.exec(hash) ?? [];
  const bytes = Buffer.from(encoded, 'base64');
  if (salted ? bytes.length < SHA1_BYTES : bytes.length !== SHA1_BYTES) return undefined;
  return {
    expected: bytes.toString('hex', 0, SHA1_BYTES),
    compute: (password) => createHash('sha1').update(password).update(bytes.subarray(SHA1_BYTES)).digest('hex'),
  };
}

/** Digests are compared, so that the time taken tells nothing of the password's length. */
function parsePlain(hash: string): ParsedHash | undefined {
  const [, written] = PLAIN.exec(hash) ?? [];
  const compute = (password: Buffer): string => createHash('sha256').update(password).digest('hex');
  return written === undefined ? undefined : { expected: compute(Buffer.from(written)), compute };
}

export const FORMATS: HashFormats = {
  reads: (hash) => BCRYPT.reads(hash) || parse(hash) !== undefined,
  description: `${BCRYPT.description}, SHA-crypt with ${MIN_ROUNDS} to ${MAX_ROUNDS} rounds, $apr1$, $1$, {SHA}, {SSHA} or {PLAIN}`,
};

/** For every format but bcrypt. It blocks for as long as the hash takes. */
export function matchesHash(password: string, hash: string): boolean {
  const parsed = parse(hash);
  const bytes = Buffer.from(password);
  if (!parsed || bytes.length > MAX_PASSWORD_BYTES) return false;
  return timingSafeEqual(Buffer.from(parsed.compute(bytes)), Buffer.from(parsed.expected));
}
