// Random edits, served before and after by the real proxy. FUZZ_SEED and FUZZ_RUNS make another or a longer run.
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { RE2JS } from 're2js';
import { expect, test } from 'vitest';
import { against } from '../../support/against.ts';
import { asked, created, edited, manifestsOf, PINNED, scene } from './random-edits.ts';
import { fixedManifests, idOf, ROUND, startSide } from './served-side.ts';

const RUNS = Number(process.env.FUZZ_RUNS ?? 6);

const destinations = (answers) => answers.map((it) => JSON.parse(it).to);
const count = (answers, pattern) => destinations(answers).filter((to) => pattern.test(to)).length;

/** Written from docs/against.md, and not with the proxy's matcher. */
function inScope(
  { listeners, hosts, exceptHosts, matches, except },
  { port, host, grpc, path, query, method, headers },
) {
  const fits = ({ type, value }, text) =>
    typeof text === 'string' && (type === 'exact' ? text === value : RE2JS.matches(value, text));
  const hasPath = (it) => {
    if (it.type === 'prefix') return `${path}/`.startsWith(it.value.replace(/\/?$/, '/'));
    if (it.type !== 'grpc') return fits(it, path);
    if (it.service?.type === 'exact' && it.method?.type === 'exact')
      return path === `/${it.service.value}/${it.method.value}`;
    const [, ...called] = path.split('/');
    return [it.service, it.method].every((part, i) => !part || fits(part, called[i]));
  };
  const meets = (it) =>
    hasPath(it.path) &&
    (!it.grpc || grpc) &&
    (it.method ?? method) === method &&
    (it.headers ?? []).every((header) => fits(header, headers[header.name])) &&
    (it.query ?? []).every((parameter) => fits(parameter, new URLSearchParams(query).get(parameter.name)));
  const [closest] = [...hosts, ...exceptHosts]
    .filter((it) => it === '' || new RegExp(`^${it.replaceAll('.', '\\.').replaceAll('*', '.+')}$`).test(host))
    .sort(
      (a, b) => Number(b === host) - Number(a === host) || b.replaceAll('*', '').length - a.replaceAll('*', '').length,
    );
  return (
    listeners.some((it) => it.port === port) && hosts.includes(closest) && matches.every(meets) && !except.some(meets)
  );
}

/** Whether the line gives each backend and status the share that it got. */
function tells({ shares }, answers, { grpc }) {
  const told = shares.flatMap(({ to, share, failure }) => Array(Math.round(share * ROUND)).fill(failure ?? to));
  const seen = told.map((it) => (grpc && /^50/.test(it) ? 'UNAVAILABLE' : it.replace('TLS refused', 'reset')));
  return isDeepStrictEqual(seen.sort(), destinations(answers).sort());
}

function requestOf({ url, method, headers = [] }) {
  const { protocol, hostname, port, pathname, search } = new URL(url);
  const grpc = protocol.startsWith('grpc');
  return {
    port: Number(port || (protocol.endsWith('s:') ? 443 : 80)),
    host: hostname,
    grpc,
    path: pathname || '/',
    query: search,
    method: method ?? (grpc ? 'POST' : 'GET'),
    headers: Object.fromEntries(headers.map((it) => it.split(': '))),
  };
}

test('every answer that changes falls under a line, and every example changes', {
  timeout: RUNS * 20_000,
}, async () => {
  const fixed = await fixedManifests();
  const sides = [await startSide(fixed), await startSide(fixed)];
  const ask = (request) => Promise.all(sides.map((side) => side.answers(request)));
  const totals = { edits: 0, silent: 0, requests: 0, changed: 0, examples: 0 };
  const kinds = new Set();
  const schemes = new Set();

  const property = fc.asyncProperty(
    scene,
    scene,
    fc.array(fc.nat(), { minLength: 3, maxLength: 7 }),
    fc.array(asked, { minLength: 24, maxLength: 24 }),
    async (first, donor, edits, requests) => {
      const [before, after] = [first, edited(first, donor, edits)].map(manifestsOf);
      const { changes, text, fails } = await against([fixed, before], [fixed, after]);
      // As an API server would, which dates each object when it is created.
      const stored = after.map((it) =>
        before.some((old) => idOf(old) === idOf(it)) ? it : created(it, '2030-01-01T00:00:00Z'),
      );
      await Promise.all([sides[0].serve(before), sides[1].serve(stored)]);
      // The docs allow a wider scope behind such a rewrite.
      const rematches = JSON.stringify([before, after]).includes(' last;');
      const context = (request, answers) => `${text}\n${JSON.stringify({ request, answers, before, after })}`;

      for (const request of requests) {
        const [old, now] = await ask(request);
        const message = context(request, [old, now]);
        const under = (host) => changes.filter((it) => it.scopes.some((scope) => inScope(scope, { ...request, host })));
        const covering = under(request.host);
        const lines = covering.filter(
          (it) => tells(it.before, old.admitted, request) && tells(it.after, now.admitted, request),
        );
        const changed = !isDeepStrictEqual(old, now);
        totals.changed += Number(changed);
        // A line tells the answers for a server name that is the Host. The docs leave 421 out.
        if ((request.serverName ?? request.host) !== request.host) {
          const misdirected = count([...old.admitted, ...now.admitted], /^421/) > 0;
          if (changed && !misdirected) expect([...covering, ...under(request.serverName)], message).not.toEqual([]);
          continue;
        }
        // A scope that is too wide would cover every change, and tell wrong answers for the rest.
        if (changed || (covering.length > 0 && !rematches)) expect(lines.length, message).toBeGreaterThan(0);
        const errors = lines.flatMap((it) =>
          it.differences.flatMap(({ level, kind }) => (level === 'error' ? kind : [])),
        );
        // Without a rule, a reset is a connection's 404.
        const failure = lines.some((it) => it.after.rule) ? /^50|UNAVAILABLE|reset/ : /^50|UNAVAILABLE/;
        if (count(now.admitted, failure) > count(old.admitted, failure)) expect(errors, message).toContain('fails');
        if (errors.includes('fails') && count(old.admitted, /reset/) < ROUND)
          expect(now.admitted, message).not.toEqual(old.admitted);
        if (old.refusable.some((it, i) => count(it, /^40[13]/) === ROUND && count(now.refusable[i], /:80$/) > 0))
          expect(errors, message).toContain('guard');
        if (errors.length > 0) expect(fails, message).toBe(true);
      }
      for (const { example, scopes, differences } of changes) {
        for (const { kind } of differences) kinds.add(kind);
        if (!example) continue;
        const request = requestOf(example);
        const [old, now] = await ask(request);
        expect(now, context(request, old)).not.toEqual(old);
        expect(
          scopes.some((scope) => inScope(scope, request)),
          context(request, scopes),
        ).toBe(true);
        totals.examples++;
        schemes.add(example.url.split(':')[0]);
      }
      totals.edits++;
      totals.silent += Number(changes.length === 0);
      totals.requests += requests.length;
    },
  );
  await fc.assert(property, {
    seed: Number(process.env.FUZZ_SEED ?? 7),
    numRuns: RUNS + PINNED.length,
    examples: PINNED,
    endOnFailure: true,
  });
  if (process.env.FUZZ_RUNS) console.log(JSON.stringify(totals));
  expect([...kinds]).toEqual(expect.arrayContaining(['answer', 'fails', 'filter', 'guard']));
  expect([...schemes].sort()).toEqual(['grpc', 'grpcs', 'http', 'https', 'tcp', 'tls']);
  expect(totals.changed).toBeGreaterThan(RUNS);
});
