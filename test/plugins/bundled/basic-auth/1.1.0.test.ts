import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { FORMATS, matchesHash } from '../../../../src/plugins/bundled/basic-auth/1.1.0/formats.ts';
import { FORGED, identityIn, secretFindings, shareServe } from '../scene.ts';

const scene = shareServe('basic-auth@1.1.0');

const PASSWORD = 'sé:cret';
/** The output of Apache's `htpasswd -nb` with `-m`, `-s`, `-2`, `-5`, `-5 -r 20000` and `-B`. */
const HTPASSWD = [
  'apr1:$apr1$Ti34X.hp$3D7Ige8ThReZF/QVTaRzP.',
  'sha1:{SHA}J+T7eNf5yfNY3emoIZ6bTWnLmRQ=',
  'sha256:$5$7mdHXQFclcmnj1WA$z5/S68OmlxprIZjt6pSTrQMjmw8lYxigIRyd3T2Uj1.',
  'sha512:$6$zHuMBTb1PsedHMHR$QaYwUwTUr7r.JnK3dwrhLYfDdvTKAFKIZWxj9TttUeXltCzFhVYJ1zXkEhCxLTBhNzAcBVls7kuSh/4Nk.yOP.',
  'rounds:$6$rounds=20000$gFvpBQvmpbavClvN$VJSWscwFOdMdGSuZA5zfNhT6DiuXMRL.WWa9RDLJu455DnJQWxQ0CmeraEC.ad18rgP5udclS3d02CVjAtRoN1',
  'bcrypt:$2y$05$xneqkRqSnoEVhcT/reOFteMg/0/P5yoKtEaSFmZHdH/p.GLiZa0Ky',
];
/** From `htpasswd -d`. */
const DES = 'des:Xzqx6ium8GCno';

const as = (credentials: string) => ({
  headers: { authorization: `Basic ${Buffer.from(credentials).toString('base64')}`, ...FORGED },
});

test("each of htpasswd's formats admits its password and no other, and DES and plain text admit nobody", async () => {
  const secret = { auth: [...HTPASSWD, DES, `plain:${PASSWORD}`].join('\r\n') };
  const config = (name) => ({ secret: { name }, userHeader: 'X-User' });
  const { send, status } = await scene.route('HTTP/1.1', config, { secret });
  for (const line of HTPASSWD) {
    const [user] = line.split(':');
    for (const wrong of [`${user}:${PASSWORD}x`, `${user}:`, line])
      expect(await status('/', as(wrong)), wrong).toBe(401);
    const { echo } = await send('/', as(`${user}:${PASSWORD}`));
    expect(identityIn(echo)).toContainEqual(['x-user', user]);
  }
  for (const user of ['des', 'plain', 'nobody']) expect(await status('/', as(`${user}:${PASSWORD}`)), user).toBe(401);
  await scene.serve.waitFor('"lines":[7,8]', 'stderr');
});

test.each([
  ['-apr1', 'a.b/c'],
  ['-1', '12345678'],
  ['-5', 'rounds=1000$a+b_c'],
  ['-6', 'rounds=1001$0123456789abcdef'],
])('hashes from openssl passwd %s match, for passwords around the length of a digest', (scheme, salt) => {
  const passwords = [1, 15, 16, 17, 31, 32, 33, 64, 65, 128, 256].map((length) =>
    'passw0rd!'.repeat(30).slice(-length),
  );
  const output = execFileSync('openssl', ['passwd', scheme, '-salt', salt, ...passwords], { encoding: 'utf8' });
  const hashes = output.trim().split('\n');
  expect(passwords.filter((password, i) => !matchesHash(password, hashes[i]))).toEqual([]);
  expect(matchesHash(passwords[1], hashes[2])).toBe(false);
});

const salted = (password, salt) => {
  const digest = createHash('sha1').update(password).update(salt).digest();
  return `{SSHA}${Buffer.concat([digest, Buffer.from(salt)]).toString('base64')}`;
};

test('a salted SHA-1 hash matches, and no password of more than 256 bytes does', () => {
  const matches = (password) => matchesHash(password, salted(password, 'salt'));
  expect(['é'.repeat(128), `${'é'.repeat(128)}a`].map(matches)).toEqual([true, false]);
  expect(matchesHash('a', salted('b', 'salt'))).toBe(false);
});

test('a password after {PLAIN} matches only itself', () => {
  expect(['sé', 'sé ', 's', '{PLAIN}sé'].map((it) => matchesHash(it, '{PLAIN}sé'))).toEqual([
    true,
    false,
    false,
    false,
  ]);
  expect(['{PLAIN}a', '{PLAIN}'].map(FORMATS.reads)).toEqual([true, false]);
});

test('a hash with too many rounds, or cut short, is not read', () => {
  const withRounds = (rounds) => `$5$rounds=${rounds}$salt$${'a'.repeat(43)}`;
  expect([999, 1000, 1_000_000, 1_000_001].map((it) => FORMATS.reads(withRounds(it)))).toEqual([
    false,
    true,
    true,
    false,
  ]);
  const cut = HTPASSWD.map((line) => line.split(':')[1].slice(0, -2));
  expect([...cut, '', '{SHA}', '{SSHA}', '$6$$'].filter(FORMATS.reads)).toEqual([]);
});

test('check reports only a file in which no line can be read', async () => {
  const cases = [DES, HTPASSWD[0]].map((auth) => [(name) => ({ secret: { name } }), { auth }]);
  expect(await secretFindings('basic-auth@1.1.0', cases)).toEqual([
    expect.stringContaining('no usable line'),
    undefined,
  ]);
});
