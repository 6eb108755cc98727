// An issuer of RS256 tokens, and the loads that carry them.
import { generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { promisify } from 'node:util';
import { askHttp1, expectReply, expectStatus } from './clients/checks.mjs';
import { openConnection, requestHead } from './clients/connection.mjs';
import { withHeaders } from './filters.mjs';
import { http1 } from './loads.mjs';
import { CONCURRENCY, PAGE } from './site.mjs';

const HOUR = 3600;
/** Signing costs more than the request that it pays for, so a round of new tokens has a fixed size. */
const NEW_TOKENS_A_SECOND = 4000;

const encode = (json) => Buffer.from(JSON.stringify(json)).toString('base64url');
const bearing = (token) => withHeaders(PAGE, { authorization: `Bearer ${token}` });

export function createIssuer() {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const [name, audience] = ['https://id.bench.test', 'shop'];
  const now = Math.floor(Date.now() / 1000);
  const usual = { iss: name, aud: audience, iat: now, exp: now + HOUR, scope: 'openid profile orders:read' };
  return {
    name,
    audience,
    publicKey: publicKey.export({ type: 'spki', format: 'pem' }),
    async issue(claims = {}) {
      const payload = { ...usual, sub: randomUUID(), jti: randomUUID(), ...claims };
      const signed = `${encode({ alg: 'RS256', typ: 'JWT', kid: 'bench' })}.${encode(payload)}`;
      const signature = await promisify(sign)('sha256', Buffer.from(signed), privateKey);
      return `${signed}.${signature.toString('base64url')}`;
    },
  };
}

async function checkTokens(issuer, bench, proxy) {
  const [good, other] = [await issuer.issue(), await issuer.issue()];
  expectReply(await askHttp1(bench, proxy, bearing(good)), PAGE.reply);
  const refused = {
    'no token': PAGE,
    "another token's signature": bearing(good.replace(/[^.]+$/, other.split('.')[2])),
    'an expired token': bearing(await issuer.issue({ exp: Math.floor(Date.now() / 1000) - HOUR })),
    "another issuer's token": bearing(await issuer.issue({ iss: 'https://other.bench.test' })),
    "another audience's token": bearing(await issuer.issue({ aud: 'other' })),
  };
  for (const [what, request] of Object.entries(refused)) expectStatus(what, await askHttp1(bench, proxy, request), 401);
}

export async function repeatedToken(issuer) {
  return { ...http1(bearing(await issuer.issue())), check: (bench, proxy) => checkTokens(issuer, bench, proxy) };
}

/** Signs enough for `totalSeconds` of runs. All proxies get the same tokens, and none gets one twice. */
export async function newTokens(issuer, totalSeconds) {
  const share = (seconds) => Math.floor(seconds * NEW_TOKENS_A_SECOND);
  const tokens = await Promise.all(Array.from({ length: share(totalSeconds) }, () => issuer.issue()));
  const spent = new Map();
  const head = requestHead(PAGE);
  return {
    check: (bench, proxy) => checkTokens(issuer, bench, proxy),
    async run(_bench, proxy, seconds, begin) {
      const from = spent.get(proxy) ?? 0;
      const to = from + share(seconds);
      if (to > tokens.length) throw new Error('the signed tokens ran out');
      spent.set(proxy, to);
      let next = from;
      const send = ({ exchange }) => exchange(`${head}authorization: Bearer ${tokens[next++]}\r\n\r\n`, PAGE.reply);
      const connections = await Promise.all(Array.from({ length: CONCURRENCY }, () => openConnection(proxy)));
      // The first replies are not counted. They show that the proxy has finished its side of each handshake.
      await Promise.all(connections.map(send));
      begin?.();
      await Promise.all(
        connections.map(async (connection) => {
          while (next < to) await send(connection);
          await connection.close();
        }),
      );
      return to - from - CONCURRENCY;
    },
  };
}
