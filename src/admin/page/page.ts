import { readFile } from 'node:fs/promises';
import { Refusal } from '../../controller/resources/editor.ts';
import { explain } from '../../inspect/explain/explain.ts';
import { type Question, QuestionError } from '../../inspect/explain/question.ts';
import type { Model } from '../../inspect/model/model.ts';
import type { HealthView, TrafficCount } from '../../table/data-plane.ts';
import { type ProxyStats, type StatsQuery, summarizeEndpoints } from '../../table/proxy-stats.ts';
import { type AdminRequest, type AdminResponse, json } from '../router.ts';
import { RouteCatalogue } from './catalogue.ts';
import { type Count, countKey, type PageData, type RouteCard, type Topology } from './data.ts';
import type { LiveSource } from './live-view.ts';

export interface PageSources {
  model: Model;
  /** Differs whenever the model may. */
  version(): number;
  live: LiveSource;
  health: HealthView;
  traffic(): Iterable<TrafficCount>;
  /** Those that serve dedicated Gateways. */
  proxies?: { stats(queryFor: (gateway: string) => StatsQuery): Promise<ProxyStats[]> };
  /** The folder of the built files. */
  files: URL;
}

const FILES: ReadonlyMap<string, string> = new Map([
  ['index.html', 'text/html; charset=utf-8'],
  ['main.js', 'text/javascript; charset=utf-8'],
  ['style.css', 'text/css; charset=utf-8'],
  ['icon.svg', 'image/svg+xml'],
]);

/** Trusted Types with no policy makes the browser refuse any text as markup, even through a later mistake of ours. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const MAX_QUESTION_LENGTH = 64 * 1024;
/** The catalogue of a large cluster is not kept for a page that has been closed. */
const KEEP_MS = 30_000;

/** The server's half of the read-only page. */
export class Page {
  #cached: { version: number; catalogue: RouteCatalogue } | undefined;
  readonly #forget = setTimeout(() => {
    this.#cached = undefined;
  }, KEEP_MS).unref();

  constructor(private readonly sources: PageSources) {}

  async file(name: string): Promise<AdminResponse> {
    const type = FILES.get(name);
    if (!type) throw new Refusal(404, 'the page has no such file');
    const headers = { 'content-type': type, 'content-security-policy': POLICY, 'referrer-policy': 'no-referrer' };
    return { status: 200, headers, body: await readFile(new URL(name, this.sources.files)) };
  }

  async data({ query }: AdminRequest): Promise<AdminResponse> {
    const page = Math.max(0, Math.trunc(Number(query.get('page'))) || 0);
    const topology = this.#catalogue().search({
      text: query.get('q') ?? '',
      troubledOnly: query.has('problems'),
      page,
    });
    const queryFor = (gateway: string): StatsQuery => {
      const routes = topology.gateways.find(({ key }) => key === gateway)?.routes ?? [];
      return { routes: routes.map(({ key }) => key), upstreams: [...upstreamsOf(routes)] };
    };
    const [health, others = []] = await Promise.all([
      this.sources.health.upstreams(),
      this.sources.proxies?.stats(queryFor),
    ]);
    const own = summarizeEndpoints(upstreamsOf(topology.gateways.flatMap(({ routes }) => routes)), health);
    const data: PageData = {
      topology,
      endpoints: worstOf([...others.flatMap(({ endpoints }) => endpoints), ...own]),
      counts: countsOf(topology, [...this.sources.traffic(), ...others.flatMap(({ traffic }) => traffic)]),
      time: performance.now(),
    };
    return json(data);
  }

  /** A POST, so that a header's value is in no URL. */
  async explain(request: AdminRequest): Promise<AdminResponse> {
    try {
      return json(explain(this.sources.model, parseQuestion(await request.text())));
    } catch (error) {
      throw error instanceof QuestionError ? new Refusal(400, error.message) : error;
    }
  }

  #catalogue(): RouteCatalogue {
    const version = this.sources.version();
    if (this.#cached?.version !== version)
      this.#cached = { version, catalogue: new RouteCatalogue(this.sources.model) };
    this.#forget.refresh();
    return this.#cached.catalogue;
  }
}

function parseQuestion(body: string): Question {
  if (body.length > MAX_QUESTION_LENGTH) throw new Refusal(413, 'the request to explain is too long');
  const form = new URLSearchParams(body);
  const headers = (form.get('headers') ?? '').split(/\r?\n/).filter((line) => line.trim() !== '');
  return { url: form.get('url') ?? '', method: form.get('method') ?? undefined, headers };
}

function upstreamsOf(routes: readonly RouteCard[]): Set<string> {
  const backends = routes.flatMap(({ rules }) => rules.flatMap((rule) => rule.backends));
  return new Set(backends.flatMap(({ upstream }) => upstream ?? []));
}

/** Where data planes disagree about an upstream, the one that sees the most failures is shown. */
function worstOf(summaries: ProxyStats['endpoints']): PageData['endpoints'] {
  return Object.fromEntries(summaries.toSorted(([, a], [, b]) => a.failing - b.failing));
}

function countsOf({ gateways }: Topology, traffic: Iterable<TrafficCount>): PageData['counts'] {
  const shown = new Map(gateways.map(({ key, routes }) => [key, new Set(routes.map((route) => route.key))]));
  const counts = new Map<string, Count>([[countKey(), [0, 0]]]);
  for (const { gateway, route, rule, backend, total, failed } of traffic) {
    const keys = [countKey()];
    if (shown.has(gateway)) keys.push(countKey(gateway));
    if (route !== undefined && shown.get(gateway)?.has(route)) {
      keys.push(countKey(gateway, route, rule));
      if (backend) keys.push(countKey(gateway, route, rule, backend));
    }
    for (const key of keys) {
      const [before, failedBefore] = counts.get(key) ?? [0, 0];
      counts.set(key, [before + total, failedBefore + failed]);
    }
  }
  return Object.fromEntries(counts);
}
