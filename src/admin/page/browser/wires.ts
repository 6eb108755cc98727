// The curves from a Gateway to its routes, and from a rule to its backends.
import { patch } from './patch.ts';

const SVG = 'http://www.w3.org/2000/svg';
/** From the top of a card to the middle of its first line. */
const FIRST_LINE = 19;

export interface Wire {
  width: number;
  failing: boolean;
  unused: boolean;
  flowing: boolean;
}

export function wireCanvas(): SVGSVGElement {
  const canvas = document.createElementNS(SVG, 'svg');
  canvas.setAttribute('class', 'wires');
  canvas.setAttribute('aria-hidden', 'true');
  return canvas;
}

/** Marks a route's heading or a backend's card as the end of a wire. */
export function wired(end: HTMLElement, { width, ...states }: Wire): HTMLElement {
  end.dataset.width = String(width);
  end.dataset.wire = Object.entries(states)
    .flatMap(([name, on]) => (on ? name : []))
    .join(' ');
  return end;
}

/** Measures all before it draws any, so that the browser lays the page out once. */
export function drawWires(map: HTMLElement): void {
  const drawings = [...map.querySelectorAll('.wires')].map((canvas) => ({ canvas, paths: pathsOf(canvas) }));
  for (const { canvas, paths } of drawings) patch(canvas, paths);
}

function pathsOf(canvas: Element): Element[] {
  const origin = canvas.getBoundingClientRect();
  if (origin.width === 0) return [];
  const anchor = (end: Element, side: 'left' | 'right'): [number, number] => {
    const box = end.getBoundingClientRect();
    return [box[side] - origin.left, box.top - origin.top + FIRST_LINE];
  };
  const lines: Element[] = [];
  // Above all lines, which would otherwise hide the dots where they overlap.
  const motion = document.createElementNS(SVG, 'g');
  for (const end of canvas.parentElement?.querySelectorAll<HTMLElement>('[data-wire]') ?? []) {
    const start = end.closest('.backends')?.previousElementSibling ?? canvas.nextElementSibling ?? canvas;
    const shape = curve(anchor(start, 'right'), anchor(end, 'left'));
    const { wire = '', width } = end.dataset;
    lines.push(path(shape, `wire ${wire}`, Number(width)));
    motion.append(path(shape, `wire ${wire}`, Math.min(Number(width) + 1, 3)));
  }
  return [...lines, motion];
}

function path(shape: string, className: string, width: number): SVGPathElement {
  const made = document.createElementNS(SVG, 'path');
  made.setAttribute('d', shape);
  made.setAttribute('class', className);
  made.setAttribute('stroke-width', String(width));
  return made;
}

/** Long curves share one vertical segment, so that forty of them stay legible. */
function curve([x1, y1]: [number, number], [x2, y2]: [number, number]): string {
  const middle = (x1 + x2) / 2;
  const bend = middle - x1 - 8;
  if (y2 - y1 < 3 * bend) return `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`;
  const down = `H${middle - bend}Q${middle} ${y1} ${middle} ${y1 + bend}V${y2 - bend}`;
  return `M${x1} ${y1}${down}Q${middle} ${y2} ${middle + bend} ${y2}H${x2}`;
}
