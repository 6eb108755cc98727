import { counted } from '../../../inspect/model/labels.ts';
import type { Explanation } from '../../../inspect/model/views.ts';
import { countKey, type PageData } from '../data.ts';
import { showExplanation } from './answer.ts';
import { byId, element, issue } from './dom.ts';
import { TrafficMap } from './map.ts';
import { formatRate, Rates } from './rates.ts';

const REFRESH_MS = 2000;
const DEBOUNCE_MS = 150;
const TIMEOUT_MS = 10_000;

async function fetchJson<T>(path: string, init: RequestInit = {}): Promise<T> {
  const response = await fetch(`page/${path}`, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

/** Keeps the map up to date. The search lives in the address, so that a view can be shared or reloaded. */
class MapRefresher {
  readonly #search = byId('search', HTMLInputElement);
  readonly #problems = byId('problems', HTMLInputElement);
  readonly #rates = new Rates();
  #page: number;
  #map: TrafficMap | undefined;
  #drawn = '';
  #rows = '';
  #timer = 0;
  #requestId = 0;

  constructor() {
    const saved = new URLSearchParams(location.hash.slice(1));
    this.#search.value = saved.get('q') ?? '';
    this.#problems.checked = saved.has('problems');
    this.#page = Number(saved.get('page')) || 0;
    this.#search.addEventListener('input', () => this.schedule(0, DEBOUNCE_MS));
    this.#problems.addEventListener('change', () => this.schedule(0));
    byId('previous', HTMLButtonElement).addEventListener('click', () => this.#turnPage(-1));
    byId('next', HTMLButtonElement).addEventListener('click', () => this.#turnPage(1));
    document.addEventListener('visibilitychange', () => this.schedule());
  }

  /** Schedules a refresh, and discards the response to any earlier one. A hidden tab sends no request. */
  schedule(page = this.#page, delay = 0): void {
    this.#page = page;
    const requestId = ++this.#requestId;
    clearTimeout(this.#timer);
    if (!document.hidden) this.#timer = window.setTimeout(() => this.#refresh(requestId), delay);
  }

  #turnPage(step: number): void {
    this.schedule(this.#page + step);
    window.scrollTo(0, 0);
  }

  async #refresh(requestId: number): Promise<void> {
    const query = new URLSearchParams();
    if (this.#search.value) query.set('q', this.#search.value);
    if (this.#problems.checked) query.set('problems', '');
    if (this.#page > 0) query.set('page', String(this.#page));
    const hash = query.size > 0 ? `#${query}` : '';
    if (hash !== location.hash) history.replaceState(null, '', location.pathname + hash);

    const result = await fetchJson<PageData>(`data?${query}`).catch((error: Error) => error);
    if (requestId !== this.#requestId) return;
    const stale = byId('stale', HTMLElement);
    stale.hidden = !(result instanceof Error);
    if (result instanceof Error)
      stale.textContent = `Headgate does not answer (${result.message}). This is its last state.`;
    else this.#show(result);
    this.schedule(this.#page, this.#rates.of(countKey()) || !stale.hidden ? REFRESH_MS : REFRESH_MS / 2);
  }

  #show(data: PageData): void {
    const { topology, endpoints } = data;
    const rows = topology.gateways.map(({ key, routes }) => [key, routes.map((route) => route.key).sort()]).join();
    if (rows !== this.#rows) this.#rates.reset();
    this.#rows = rows;
    this.#rates.add(data);
    const drawing = JSON.stringify([topology, endpoints]);
    if (drawing !== this.#drawn) this.#draw(data);
    this.#drawn = drawing;
    this.#map?.show(this.#rates);

    const { gateways, routes, troubled } = topology.totals;
    const rate = this.#rates.of(countKey());
    const figures = [counted(gateways, 'Gateway'), counted(routes, 'route'), ...(rate ? [formatRate(rate.total)] : [])];
    byId('totals', HTMLElement).replaceChildren(
      ...figures.map((figure) => element('span', '', figure)),
      troubled > 0 ? element('span', 'pill', `${counted(troubled, 'route')} with problems`) : '',
    );
  }

  #draw(data: PageData): void {
    const { totals, paging } = data.topology;
    this.#map?.dispose();
    this.#map = new TrafficMap(data);
    const nothing =
      totals.gateways + totals.routes > 0 ? 'Nothing matches.' : "No Gateway has a class of Headgate's yet.";
    byId('map', HTMLElement).replaceChildren(
      ...(paging.rows > 0 ? this.#map.sections : [element('p', 'empty', nothing)]),
    );
    this.#page = paging.page;
    byId('paging', HTMLElement).hidden = paging.pages === 1;
    byId('position', HTMLElement).textContent = `Page ${paging.page + 1} of ${paging.pages}`;
    byId('previous', HTMLButtonElement).disabled = paging.page === 0;
    byId('next', HTMLButtonElement).disabled = paging.page === paging.pages - 1;
  }
}

function handleExplainForm(form: HTMLFormElement, answer: HTMLElement): void {
  let latest: Promise<Explanation> | undefined;
  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
    const request = fetchJson<Explanation>('explain', { method: 'POST', body });
    latest = request;
    const shown = await request.then(showExplanation, (error: Error) => [issue('Cannot explain it:', error.message)]);
    if (request === latest) answer.replaceChildren(...shown);
  });
}

new MapRefresher().schedule();
handleExplainForm(byId('question', HTMLFormElement), byId('answer', HTMLElement));
