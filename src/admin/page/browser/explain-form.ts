import type { Question } from './address.ts';
import { showExplanation } from './answer.ts';
import { fetchExplanation, Refused } from './api.ts';
import { byId, element, issue } from './dom.ts';
import { patch } from './patch.ts';
import { keepingPlace } from './place.ts';

/** The form that explains a request, and its answer. */
export class ExplainForm {
  readonly #fields = {
    method: byId('method', HTMLInputElement),
    url: byId('url', HTMLInputElement),
    headers: byId('headers', HTMLTextAreaElement),
  };
  readonly #answer = byId('answer', HTMLElement);
  readonly #close = byId('close', HTMLButtonElement);
  #question: Question | undefined;
  #busy: Question | undefined;

  /** `onAsk` gets no question when the answer is closed. */
  constructor(onAsk: (question: Question | undefined) => void) {
    const { method, url, headers } = this.#fields;
    byId('question', HTMLFormElement).addEventListener('submit', (event) => {
      event.preventDefault();
      onAsk({ method: method.value.trim(), url: url.value.trim(), headers: headers.value.trim() });
    });
    this.#close.addEventListener('click', () => {
      onAsk(undefined);
      url.focus();
    });
  }

  set(question: Question | undefined): void {
    this.#question = question;
    for (const name of ['method', 'url', 'headers'] as const) this.#fields[name].value = question?.[name] ?? '';
    this.#close.hidden = !question;
    this.#answer.ariaLive = 'polite';
    this.#answer.replaceChildren();
  }

  /** Asks the question again. If Headgate does not answer, the last answer stays, under the page's notice. */
  async refresh(): Promise<void> {
    const question = this.#question;
    if (!question || this.#busy === question) return;
    this.#busy = question;
    const shown = await fetchExplanation(question).then(
      (explanation) => [...emptyHeaders(question), ...showExplanation(explanation)],
      (error: Error) => (error instanceof Refused ? [issue('Cannot explain it:', error.message)] : undefined),
    );
    if (this.#busy === question) this.#busy = undefined;
    if (!shown || question !== this.#question) return;
    // A screen reader should read the answer once, and not each rate that changes.
    if (this.#answer.hasChildNodes()) this.#answer.ariaLive = 'off';
    keepingPlace(() => patch(this.#answer, shown));
  }
}

function emptyHeaders({ headers }: Question): HTMLElement[] {
  const names = headers.match(/^[\w-]+(?=:\s*?$)/gm);
  const text = `Explained without ${names?.join(', ')}. A link holds no header values; fill them in above.`;
  return names ? [element('p', 'hint', text)] : [];
}
