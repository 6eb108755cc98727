// The filters under test: the settings that the proxies share, and loads whose checks prove that each is at work.
import { gunzipSync, gzipSync } from 'node:zlib';
import { askHttp1, expectReply, expectStatus } from './clients/checks.mjs';
import { http1 } from './loads.mjs';
import { API_CALL, PAGE } from './site.mjs';

export const LUA_GUARD = `if ngx.req.get_method() == "DELETE" then return ngx.exit(403) end
if ngx.var.http_user_agent == "scraper" then return ngx.exit(403) end`;

/** The level of the `compress` plugin, which has no setting for it. */
export const GZIP_LEVEL = 4;

/** The rate limit counts every request, and is never reached. */
export const POLICY = {
  header: { name: 'Strict-Transport-Security', value: 'max-age=31536000' },
  allow: ['10.0.0.0/8', '192.168.0.0/16', '2001:db8::/32', '127.0.0.1'],
  maxBodyBytes: 1024 * 1024,
  requestsPerSecond: 1_000_000,
};

export const withHeaders = (request, headers) => ({ ...request, headers: { ...request.headers, ...headers } });

export const guardedPages = {
  ...http1(PAGE),
  async check(bench, proxy) {
    const ask = (request) => askHttp1(bench, proxy, request);
    expectReply(await ask(PAGE), PAGE.reply);
    expectStatus('a DELETE', await ask({ ...PAGE, method: 'DELETE' }), 403);
    expectStatus('a scraper', await ask(withHeaders(PAGE, { 'user-agent': 'scraper' })), 403);
  },
};

export const compressedJson = {
  ...http1(API_CALL),
  async check(bench, proxy) {
    const { status, headers, body } = await askHttp1(bench, proxy, API_CALL);
    if (headers['content-encoding'] !== 'gzip') throw new Error(`a reply with status ${status} is not gzip`);
    expectReply({ status, body: gunzipSync(body) }, API_CALL.reply);
    // Builds of zlib differ a little. A faster level differs by more.
    const usual = gzipSync(API_CALL.reply, { level: GZIP_LEVEL }).length;
    if (body.length > 1.05 * usual) throw new Error(`gzip gave ${body.length} bytes, and level ${GZIP_LEVEL} ${usual}`);
  },
};

/** A proxy without the policy must show none of its effects. */
export const pagesUnderPolicy = {
  ...http1(PAGE),
  async check(bench, proxy) {
    const ask = (request) => askHttp1(bench, proxy, request);
    const reply = await ask(PAGE);
    expectReply(reply, PAGE.reply);
    for (const name of [POLICY.header.name, 'RateLimit']) {
      const sent = name.toLowerCase() in reply.headers;
      if (sent !== proxy.hasPolicy) throw new Error(`a reply ${sent ? 'has' : 'lacks'} ${name}`);
    }
    if (!proxy.hasPolicy) return;
    expectStatus('an unlisted client', await ask({ ...PAGE, localAddress: '127.0.0.2' }), 403);
    const upload = withHeaders({ ...PAGE, method: 'POST' }, { 'content-length': POLICY.maxBodyBytes + 1 });
    expectStatus('a large upload', await ask(upload), 413);
  },
};
