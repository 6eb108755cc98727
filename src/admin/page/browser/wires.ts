const SVG = 'http://www.w3.org/2000/svg';
/** From the top of a card to the middle of its first line. */
const FIRST_LINE = 19;

/** The curves of one Gateway's section. They follow their ends wherever the layout puts them. */
export class Wires {
  readonly canvas = document.createElementNS(SVG, 'svg');
  /** Above all lines, which would otherwise hide it where they overlap. */
  readonly #motion = document.createElementNS(SVG, 'g');
  readonly #wires: { paths: SVGPathElement[]; from: HTMLElement; to: HTMLElement }[] = [];

  constructor() {
    this.canvas.setAttribute('class', 'wires');
    this.canvas.setAttribute('aria-hidden', 'true');
    this.canvas.append(this.#motion);
  }

  /** Gives the wire's dots, which show and move while they have the class `flowing`. */
  add(from: HTMLElement, to: HTMLElement, width: number, className: string): SVGPathElement {
    const [line, dots] = [path(className, width), path(className, Math.min(width + 1, 3))];
    this.#motion.before(line);
    this.#motion.append(dots);
    this.#wires.push({ paths: [line, dots], from, to });
    return dots;
  }

  /** Measures all before it draws any, so that the browser lays the page out once. */
  draw(): void {
    const origin = this.canvas.getBoundingClientRect();
    const anchor = (end: HTMLElement, side: 'left' | 'right'): [number, number] => {
      const box = end.getBoundingClientRect();
      return [box[side] - origin.left, box.top - origin.top + FIRST_LINE];
    };
    const curves = this.#wires.map(({ paths, from, to }) => ({
      paths,
      d: curve(anchor(from, 'right'), anchor(to, 'left')),
    }));
    for (const { paths, d } of curves) for (const each of paths) each.setAttribute('d', d);
  }
}

function path(className: string, width: number): SVGPathElement {
  const made = document.createElementNS(SVG, 'path');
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
