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
    gateway: byId('gateway', HTMLInputElement),
  };
  readonly #answer = byId('answer', HTMLElement);
  readonly #close = byId('close', HTMLButtonElement);
  #question: Question | undefined;
  #busy: Question | undefined;

  /** `onAsk` gets no question when the answer is closed. */
  constructor(onAsk: (question: Question | undefined) => void) {
    const { method, url, headers, gateway } = this.#fields;
    byId('question', HTMLFormElement).addEventListener('submit', (event) => {
      event.preventDefault();
      onAsk({
        method: method.value.trim(),
        url: url.value.trim(),
        headers: headers.value.trim(),
        gateway: gateway.value.trim(),
      });
    });
    this.#close.addEventListener('click', () => {
      onAsk(undefined);
      url.focus();
    });
  }

  set(question: Question | undefined): void {
    this.#question = question;
    for (const name of ['method', 'url', 'headers', 'gateway'] as const)
      this.#fields[name].value = question?.[name] ?? '';
    this.#close.hidden = !question;
    this.#answer.ariaLive = 'polite';
    this.#answer.replaceChildren();
  }

  /** The field is hidden while there is nothing to choose. */
  offerGateways(keys: readonly string[]): void {
    const field = this.#fields.gateway;
    field.hidden = keys.length < 2 && field.value === '' && !this.#question?.gateway;
    patch(
      byId('gateways', HTMLElement),
      keys.map((key) => element('option', '', key)),
    );
  }

  /** Asks the question again. If Headgate does not answer, the last answer stays, under the page's notice. */
  async refresh(): Promise<void> {
    const question = this.#question;
    if (!question || this.#busy === question) return;
    this.#busy = question;
    const shown = await fetchExplanation(question).then(
      (explanation) => [...missingValues(question), ...showExplanation(explanation)],
      (error: Error) => (error instanceof Refused ? [issue('Cannot explain it:', error.message)] : undefined),
    );
    if (this.#busy === question) this.#busy = undefined;
    if (!shown || question !== this.#question) return;
    // A screen reader should read the answer once, and not each rate that changes.
    if (this.#answer.hasChildNodes()) this.#answer.ariaLive = 'off';
    keepingPlace(() => patch(this.#answer, shown));
  }
}

/** Names the headers and query parameters that are empty, as they are after a link has been followed. */
function missingValues({ url, headers }: Question): HTMLElement[] {
  const names = [...(headers.match(/^[\w-]+(?=:\s*?$)/gm) ?? []), ...(url.match(/(?<=[?&])[^=&]+(?==(?:&|$))/g) ?? [])];
  const text = `Explained with no value for ${names.join(', ')}. A link leaves out what may be a secret; fill it in above.`;
  return names.length > 0 ? [element('p', 'hint', text)] : [];
}
