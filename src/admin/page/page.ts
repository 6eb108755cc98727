import { readFile } from 'node:fs/promises';
import { Refusal } from '../../controller/resources/editor.ts';
import { explain } from '../../inspect/explain/explain.ts';
import { type Question, QuestionError } from '../../inspect/explain/question.ts';
import type { Model } from '../../inspect/model/model.ts';
import type { EndpointHealth, HealthView, TrafficCount, UpstreamHealth } from '../../table/data-plane.ts';
import { anyHostKey } from '../../table/keys.ts';
import { addressOf } from '../../table/upstream.ts';
import { type AdminRequest, type AdminResponse, json } from '../router.ts';
import { RouteCatalogue } from './catalogue.ts';
import { type Count, countKey, type EndpointSummary, type PageData, type Topology } from './data.ts';

export interface PageSources {
  model: Model;
  /** Differs whenever the model may. */
  version(): number;
  health: HealthView;
  traffic(): Iterable<TrafficCount>;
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

const MAX_ENDPOINTS_SHOWN = 16;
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
    const health = await this.sources.health.upstreams();
    const traffic = this.sources.traffic();
    const time = performance.now();
    const page = Math.max(0, Math.trunc(Number(query.get('page'))) || 0);
    const topology = this.#catalogue().search({
      text: query.get('q') ?? '',
      troubledOnly: query.has('problems'),
      page,
    });
    const data: PageData = {
      topology,
      endpoints: endpointsOf(topology, health),
      counts: countsOf(topology, traffic),
      time,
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

function endpointsOf({ gateways }: Topology, health: readonly UpstreamHealth[]): PageData['endpoints'] {
  const rules = gateways.flatMap(({ routes }) => routes.flatMap((route) => route.rules));
  const used = new Set(rules.flatMap(({ backends }) => backends.map(({ upstream }) => upstream)));
  const summarize = (endpoints: readonly EndpointHealth[]): EndpointSummary => {
    const failing = endpoints.filter(({ state }) => state === 'err');
    const shown = [...failing, ...endpoints.filter(({ state }) => state !== 'err')]
      .slice(0, MAX_ENDPOINTS_SHOWN)
      .map(({ host, port, state, cause }) => ({ address: addressOf({ host, port }), state, cause }));
    return { total: endpoints.length, failing: failing.length, shown };
  };
  // A reference to any host leads to every Upstream of its namespace.
  const groups = new Map<string, EndpointHealth[]>();
  for (const { key, kind, namespace, endpoints } of health) {
    for (const reference of (kind === 'Upstream' ? [key, anyHostKey(namespace)] : [key]).filter((it) => used.has(it))) {
      const group = groups.get(reference) ?? [];
      groups.set(reference, group);
      group.push(...endpoints);
    }
  }
  return Object.fromEntries([...groups].map(([key, endpoints]) => [key, summarize(endpoints)]));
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
