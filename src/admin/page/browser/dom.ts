import type { Fault } from '../../../inspect/model/views.ts';
import { parseNamespacedKey } from '../../../table/keys.ts';

export type Child = Node | string | false | undefined;

/** The one way in which content reaches the page. A string always becomes a text node, and never markup. */
export function element<K extends keyof HTMLElementTagNameMap>(tag: K, className: string, ...children: Child[]) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

export function byId<T extends HTMLElement>(id: string, type: new () => T): T {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/** A reason in bold, and its message. */
export function issue(reason: string, message: string): HTMLElement {
  return element('p', 'issue', element('strong', '', reason), ` ${message}`);
}

export function faultLine({ answer, reason, message }: Fault): HTMLElement {
  return issue(`${answer} ${reason}`, message);
}

/** Dims the namespace of a `namespace/name`. */
export function objectName(key: string): HTMLElement {
  const { namespace, name } = parseNamespacedKey(key);
  return element('span', 'name', element('span', 'namespace', `${namespace}/`), name);
}

/** Lets `patch` follow an element when it moves. The key must be unique on the page. */
export function keyed(key: string, made: HTMLElement): HTMLElement {
  made.dataset.key = key;
  return made;
}

/** Sets whether a `details` starts open. `patch` opens it when this turns true, and otherwise leaves it to the reader. */
export function unfolded(open: boolean, details: HTMLDetailsElement): HTMLElement {
  for (const name of ['open', 'data-open']) details.toggleAttribute(name, open);
  return details;
}
