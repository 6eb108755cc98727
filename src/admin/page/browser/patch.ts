// Changes the page in place, so that a refresh leaves focus, selection and unfolded parts as they are.

/**
 * Makes `parent`'s children like `wanted`, and keeps every node that has a counterpart there. An element with a
 * `data-key` is followed wherever it moves. Any other is paired with a sibling of the same tag and first class.
 */
export function patch(parent: Element, wanted: readonly Node[]): void {
  const keyed = new Map([...parent.querySelectorAll('[data-key]')].map((node) => [identity(node), node]));
  const restore = saveFocus(parent);
  patchChildren(parent, wanted, keyed);
  restore();
}

function patchChildren(parent: Element, wanted: readonly Node[], keyed: ReadonlyMap<string, Element>): void {
  const spare = [...parent.childNodes];
  const children = wanted.map((fresh) => {
    const id = identity(fresh);
    const place = spare.findIndex((node) => identity(node) === id);
    const old = place < 0 ? keyed.get(id) : spare.splice(place, 1)[0];
    return old ? update(old, fresh, keyed) : adopt(fresh, keyed);
  });
  for (const node of spare) if (node.parentNode === parent) node.remove();
  for (const [i, node] of children.entries()) {
    const present = parent.childNodes[i] ?? null;
    if (present !== node) parent.insertBefore(node, present);
  }
}

/** A new element may hold keyed ones that are on the page already. */
function adopt(fresh: Node, keyed: ReadonlyMap<string, Element>): Node {
  for (const inner of fresh instanceof Element ? [...fresh.children] : []) {
    const old = keyed.get(identity(inner));
    if (old) inner.replaceWith(update(old, inner, keyed));
    else adopt(inner, keyed);
  }
  return fresh;
}

function update(old: Node, fresh: Node, keyed: ReadonlyMap<string, Element>): Node {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  }
  // Whether a `details` is open is the reader's choice, so only a change of its default opens it.
  if (fresh.hasAttribute('data-open') && !old.hasAttribute('data-open')) old.setAttribute('open', '');
  for (const name of old.getAttributeNames())
    if (name !== 'open' && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (name !== 'open' && old.getAttribute(name) !== value) old.setAttribute(name, value);
  // Wires are drawn after the layout, and would start their animation again if they were cleared here.
  if (!(old instanceof SVGSVGElement)) patchChildren(old, [...fresh.childNodes], keyed);
  return old;
}

function identity(node: Node): string {
  if (!(node instanceof Element)) return node.nodeName;
  const key = node.getAttribute('data-key');
  return key === null ? `${node.nodeName}.${node.classList[0]}` : `#${key}`;
}

/** A browser drops focus and selection from a node that is moved. */
function saveFocus(within: Element): () => void {
  const focused = document.activeElement;
  const selection = getSelection();
  const { anchorNode, anchorOffset = 0, focusNode, focusOffset = 0, isCollapsed } = selection ?? {};
  const selected = !isCollapsed && within.contains(anchorNode ?? null);
  return () => {
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
    if (!selected || !anchorNode?.isConnected || !focusNode?.isConnected) return;
    if (selection?.anchorNode === anchorNode && selection.focusNode === focusNode) return;
    const within = (node: Node, offset: number): number => Math.min(offset, (node.nodeValue ?? node.childNodes).length);
    selection?.setBaseAndExtent(
      anchorNode,
      within(anchorNode, anchorOffset),
      focusNode,
      within(focusNode, focusOffset),
    );
  };
}
