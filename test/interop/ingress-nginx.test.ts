// Random Ingresses, served by Headgate and by nginx as ingress-nginx would configure it. FUZZ_SEED and FUZZ_RUNS vary them.
import { Agent } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { echoBackend } from '../support/backends.ts';
import { request } from '../support/clients.ts';
import { backendOf, ingress, path, startIngress } from '../support/ingress.ts';
import { namespace, service } from '../support/manifests.ts';
import { unusedPort } from '../support/serve.ts';
import { generateCases, type IngressCase, NAMESPACES, SERVICES } from './ingress-cases.ts';
import { locationFor, type Server, serverBlocks, serversOf } from './ingress-servers.ts';
import { startNginx } from './nginx.ts';

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const RUNS = Number(process.env.FUZZ_RUNS ?? 50);
const REQUESTS = 60;

const OUTCOMES = [
  'sent unchanged',
  'sent unchanged, though not in normal form',
  'rewritten',
  'sent to the default backend for all Ingresses',
  '200',
  '301',
  '302',
  '400',
  '403',
  '404',
  '500',
];

/** Where Headgate means to differ. `server` is the one that nginx chose. */
const DIFFERENCES = {
  'refused, as its spellings meet different guards': ({ ours, server, rawPath }) =>
    ours.status === 400 && meetsDifferentGuards(server, rawPath),
  'refused, as the rewrite would make a .. segment': ({ ours, theirs }) => ours.status === 400 && theirs.climbs,
  "a broken path that no Ingress could take gets the Gateway's 404": ({ ours, theirs, unrouted }) =>
    ours.status === 404 && theirs.status === 400 && unrouted,
  'the same Location, escaped in another way': ({ ours, theirs }) =>
    !theirs.backend && unescape(ours.summary) === unescape(theirs.summary),
};

function manifestOf({ id, age, annotations, rules, defaultBackend }: IngressCase) {
  return ingress(id, annotations, {
    age,
    defaultBackend: defaultBackend && backendOf(defaultBackend),
    rules: rules.map(({ host, paths }) => ({
      host: host || undefined,
      http: { paths: paths.map((it) => path(it.path, it.service, it.type)) },
    })),
  });
}

/** What a server may do to a path before it looks at it. */
const READING_STEPS = [
  (text) => text.replace(/%2f/gi, '/'),
  (text) => text.replace(/%5c/gi, '/'),
  (text) => text.replace(/%3b/gi, ';'),
  (text) => text.replace(/\/+/g, '/'),
  (text) => text.replace(/;[^/]*/g, ''),
  (text) => text.replace(/;.*/, ''),
  (text) => text.replace(/^\/\/+[^/]*\/?/, '/'),
  (text) => new URL(`http://host${text}`).pathname,
];

function meetsDifferentGuards(server: Server, rawPath: string): boolean {
  const readings = new Set([rawPath]);
  for (const reading of readings) for (const step of READING_STEPS) readings.add(step(reading));
  const decoded = [...readings].map((it) => unescape(it.replace(/%2f/gi, '%252F')));
  // Headgate takes the equal lists of two namespaces for two guards.
  const guards = decoded.map((it) => locationFor(server, it)).map(({ guard, namespace }) => guard && guard + namespace);
  return new Set(guards).size > 1;
}

async function observe(port: number, agent: Agent, { host, target }) {
  const { status, headers, text } = await request(port, target, { agent, headers: { host } });
  const backend = headers['x-backend'];
  const sent = backend && JSON.parse(text).url;
  const summary = [status, backend, sent, headers.location].filter(Boolean).join(' ');
  return { status, backend, sent, summary, server: headers['x-server'], climbs: headers['x-climbs'] };
}

function outcomeOf({ status, backend, sent }, target: string): string {
  if (!backend) return `${status}`;
  if (backend === 'global') return 'sent to the default backend for all Ingresses';
  if (sent !== target) return 'rewritten';
  return /^[^?]*(\/\/|\/\.\.|%2f)/i.test(sent) ? 'sent unchanged, though not in normal form' : 'sent unchanged';
}

test(`Ingresses choose the same backend and send the same path as nginx (seed ${SEED})`, async () => {
  const names = [...SERVICES, 'global'];
  const backends = await Promise.all(names.map((name) => echoBackend(name)));
  const services = NAMESPACES.map((it) => [
    namespace(it),
    names.map((name, i) => service(`${it}/${name}`, [backends[i]])),
  ]);
  const proxies = [
    { proxy: await startIngress(services), defaultUpstream: 'none' },
    {
      proxy: await startIngress(services, { options: { defaultBackend: 'default/global' } }),
      defaultUpstream: 'global',
    },
  ];
  const agent = new Agent({ keepAlive: true });
  onTestFinished(() => agent.destroy());
  const counts = {};

  for (const [run, { ingresses, requests }] of generateCases(SEED, RUNS, REQUESTS).entries()) {
    const { proxy, defaultUpstream } = proxies[run % 3 === 0 ? 1 : 0];
    const servers = serversOf(ingresses);
    const port = await unusedPort();
    const blocks = serverBlocks(servers, port, defaultUpstream);
    const cleanups = [];
    onTestFinished(() => Promise.all(cleanups.splice(0).map((it) => it())));
    await startNginx(
      `port_in_redirect off;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      ${names.map((name, i) => `upstream ${name} { server 127.0.0.1:${backends[i].port}; keepalive 1; }`).join('\n')}
      upstream none { server 127.0.0.1:${port}; }
      server { listen 127.0.0.1:${port}; server_name none; return 404; }
      ${blocks}`,
      { atEnd: (cleanup) => cleanups.unshift(cleanup) },
    );
    const manifests = ingresses.map(manifestOf);
    await proxy.apply(manifests);

    const differences = [];
    for (const sent of requests) {
      const [ours, theirs] = await Promise.all([observe(proxy.port(80), agent, sent), observe(port, agent, sent)]);
      const { host, target } = sent;
      // nginx refuses a broken path before it reads the host.
      const { server: place } = theirs.status === 400 ? await observe(port, agent, { host, target: '/' }) : theirs;
      const server = servers[place];
      const facts = {
        ours,
        theirs,
        rawPath: target.split('?')[0],
        server,
        unrouted:
          server.host === '' && defaultUpstream === 'none' && !ingresses.some(({ rules }) => rules.length === 0),
      };
      const outcome =
        ours.summary === theirs.summary
          ? outcomeOf(theirs, target)
          : Object.keys(DIFFERENCES).find((name) => DIFFERENCES[name](facts));
      if (outcome) counts[outcome] = (counts[outcome] ?? 0) + 1;
      else differences.push(`${host} ${target}: Headgate ${ours.summary}, nginx ${theirs.summary}`);
    }
    expect
      .soft(differences, `run ${run}: ${JSON.stringify(ingresses)}\n${blocks.replace(/\s*\n\s*/g, ' ')}`)
      .toEqual([]);
    await proxy.remove(manifests);
    for (const cleanup of cleanups.splice(0)) await cleanup();
  }

  console.info(`seed ${SEED}: ${JSON.stringify(counts)}`);
  expect(Object.keys(counts)).toEqual(expect.arrayContaining([...OUTCOMES, Object.keys(DIFFERENCES)[0]]));
});
