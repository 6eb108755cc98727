import type { PageData } from '../data.ts';
import { addressOf, type Question, readAddress, type View } from './address.ts';
import { fetchData } from './api.ts';
import { byId, element } from './dom.ts';
import { ExplainForm } from './explain-form.ts';
import { ago } from './figures.ts';
import { showSections } from './map.ts';
import { patch } from './patch.ts';
import { isReadingRows, keepingPlace } from './place.ts';
import { showSummary } from './summary.ts';
import { drawWires } from './wires.ts';

const REFRESH_MS = 2000;
const DEBOUNCE_MS = 150;

/** Keeps the page up to date with Headgate, and the address with the page. */
class App {
  readonly #search = byId('search', HTMLInputElement);
  readonly #problems = byId('problems', HTMLInputElement);
  readonly #map = byId('map', HTMLElement);
  readonly #form = new ExplainForm((question) => this.#ask(question));
  /** The questions as they were typed, by their address, so that Back has the values that an address lacks. */
  readonly #typed = new Map<string, Question | undefined>();
  #view = readAddress('');
  /** The rows on the page, if they are those of `#view`. */
  #rows: readonly string[] = [];
  #unsaved = false;
  #answeredAt: number | undefined;
  #timer = 0;
  #requestId = 0;

  constructor() {
    this.#search.addEventListener('input', () => this.#browse({ text: this.#search.value, page: 0 }, DEBOUNCE_MS));
    this.#problems.addEventListener('change', () => this.#browse({ troubledOnly: this.#problems.checked, page: 0 }));
    byId('previous', HTMLButtonElement).addEventListener('click', () => this.#browse({ page: this.#view.page - 1 }));
    byId('next', HTMLButtonElement).addEventListener('click', () => this.#browse({ page: this.#view.page + 1 }));
    byId('reorder', HTMLButtonElement).addEventListener('click', () => this.#browse({ page: 0 }));
    document.addEventListener('visibilitychange', () => this.#schedule());
    addEventListener('hashchange', () => this.load());
    new ResizeObserver(() => drawWires(this.#map)).observe(this.#map);
  }

  /** Shows the view that the address names. */
  load(): void {
    const view = readAddress(location.hash);
    view.question = this.#typed.get(questionAddress(view.question)) ?? view.question;
    this.#search.value = view.text;
    this.#problems.checked = view.troubledOnly;
    this.#form.set(view.question);
    this.#browse(view);
  }

  #browse(change: Partial<View>, delay = 0): void {
    this.#view = { ...this.#view, ...change };
    this.#rows = [];
    this.#unsaved = true;
    scrollTo(0, 0);
    this.#schedule(delay);
  }

  #ask(question: Question | undefined): void {
    this.#view = { ...this.#view, question };
    this.#typed.set(questionAddress(question), question);
    this.#form.set(question);
    this.#saveAddress('pushState');
    this.#schedule();
  }

  #saveAddress(how: 'pushState' | 'replaceState'): void {
    const hash = addressOf(this.#view);
    if (hash !== location.hash) history[how](null, '', location.pathname + hash);
  }

  /** Schedules a refresh, and discards the response to any earlier one. A hidden tab sends no request. */
  #schedule(delay = 0): void {
    const requestId = ++this.#requestId;
    clearTimeout(this.#timer);
    if (!document.hidden) this.#timer = window.setTimeout(() => this.#refresh(requestId), delay);
  }

  async #refresh(requestId: number): Promise<void> {
    // Only after a change of view, or it could overwrite an address that was just entered and is not yet loaded.
    if (this.#unsaved) this.#saveAddress('replaceState');
    this.#unsaved = false;
    void this.#form.refresh();
    const held = isReadingRows();
    const result = await fetchData(this.#view, held ? this.#rows : []).catch((error: Error) => error);
    if (requestId !== this.#requestId) return;
    if (!held && this.#rows.length > 0 && isReadingRows()) return this.#schedule();
    keepingPlace(() => (result instanceof Error ? this.#showGone(result) : this.#show(result)));
    this.#schedule(result instanceof Error || result.totals.rate ? REFRESH_MS : REFRESH_MS / 2);
  }

  #showGone({ message }: Error): void {
    const stale = byId('stale', HTMLElement);
    const notice = element('strong', '', `Headgate does not answer (${message}).`);
    notice.role = 'alert';
    const age = this.#answeredAt && ` This is how it was ${ago(Math.max(2, (Date.now() - this.#answeredAt) / 1000))}.`;
    stale.hidden = false;
    document.title = 'No answer · Headgate';
    patch(stale, [notice, element('span', '', age || '')]);
  }

  #show(data: PageData): void {
    const { totals, paging, sections, rows, outdated } = data;
    this.#answeredAt = Date.now();
    this.#rows = rows;
    this.#view = { ...this.#view, page: paging.page };
    byId('stale', HTMLElement).hidden = true;
    byId('reorder', HTMLElement).hidden = !outdated;
    showSummary(data);
    this.#form.offerGateways(data.gateways);

    const nothing =
      totals.gateways + totals.routes > 0 ? 'Nothing matches.' : "No Gateway has a class of Headgate's yet.";
    patch(this.#map, sections.length > 0 ? showSections(sections) : [element('p', 'empty', nothing)]);
    drawWires(this.#map);
    byId('paging', HTMLElement).hidden = paging.pages === 1;
    byId('position', HTMLElement).textContent = `Page ${paging.page + 1} of ${paging.pages}`;
    byId('previous', HTMLButtonElement).disabled = paging.page === 0;
    byId('next', HTMLButtonElement).disabled = paging.page === paging.pages - 1;
  }
}

function questionAddress(question: Question | undefined): string {
  return addressOf({ ...readAddress(''), question });
}

new App().load();
