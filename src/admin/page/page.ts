import { readFile } from 'node:fs/promises';
import { Refusal } from '../../controller/resources/editor.ts';
import { explain } from '../../inspect/explain/explain.ts';
import { type Question, QuestionError } from '../../inspect/explain/question.ts';
import type { Model } from '../../inspect/model/model.ts';
import { type AdminRequest, type AdminResponse, json } from '../router.ts';
import { RouteCatalogue } from './catalogue.ts';
import type { RefusedFile } from './data.ts';
import { withLive } from './live-explanation.ts';
import type { LiveSource } from './live-view.ts';
import { Overview, type Query } from './overview.ts';

export interface PageSources {
  model: Model;
  /** Differs whenever the model may. */
  version(): number;
  live: LiveSource;
  /** Only `serve` reads files. */
  refusedFiles?(): RefusedFile[];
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

  /** The page sends its query as a body, because a search may hold a URL with credentials, and the rows are long. */
  async data(request: AdminRequest): Promise<AdminResponse> {
    const { live, refusedFiles } = this.sources;
    const query = parseQuery(new URLSearchParams((await request.text()) || request.query));
    // Failures decide which rows are shown, and those decide whose healthy endpoints are wanted.
    const failures = await live.read(new Map());
    const overview = new Overview(this.#catalogue(), failures, query);
    return json(overview.data(await live.read(overview.upstreams), refusedFiles?.()));
  }

  /** A POST, so that a header's value is in no URL. */
  async explain(request: AdminRequest): Promise<AdminResponse> {
    const { model, live } = this.sources;
    try {
      return json(await withLive(model, explain(model, parseQuestion(await request.text())), live));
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
  const [url = '', method, gateway] = ['url', 'method', 'gateway'].map((name) => form.get(name) ?? undefined);
  return { url, method, gateway, headers };
}

function parseQuery(form: URLSearchParams): Query {
  const page = Math.max(0, Math.trunc(Number(form.get('page'))) || 0);
  return { text: form.get('q') ?? '', troubledOnly: form.has('problems'), page, held: form.getAll('row') };
}
