import { COMPRESSION_ERROR, Http2Error } from './frames.ts';

/** The code of RFC 7541, appendix B, is canonical, so the length for each byte, and last for EOS, defines it. */
const CODE_LENGTHS: readonly number[] = [
  13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 30, 28, 28, 28, 28, 28, 28,
  28, 28, 28, 6, 10, 10, 12, 13, 6, 8, 11, 10, 10, 8, 11, 8, 6, 6, 6, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 7, 8, 15, 6, 12, 10,
  13, 6, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 8, 7, 8, 13, 19, 13, 14, 6, 15, 5, 6, 5, 6,
  5, 6, 6, 6, 5, 7, 7, 6, 6, 6, 5, 6, 7, 6, 5, 5, 6, 7, 7, 7, 7, 7, 15, 11, 14, 13, 28, 20, 22, 20, 20, 22, 22, 22, 23,
  22, 23, 23, 23, 23, 23, 24, 23, 24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24, 22, 21, 20, 22, 22,
  23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23, 21, 21, 22, 21, 23, 22, 23, 23, 20, 22, 22, 22, 23, 22, 22, 23, 26, 26,
  20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25, 19, 21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27,
  27, 20, 24, 20, 21, 22, 21, 21, 23, 22, 22, 25, 25, 24, 24, 26, 23, 26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27,
  27, 27, 27, 26, 30,
];
const EOS = 256;
const NO_SYMBOL = -1;
const MAX_PADDING_BITS = 7;
const SHORTEST_CODE = 5;

/** Node `n` has its children at `2n` and `2n + 1`. A negative child is the complement of a symbol. */
function buildTree(): number[] {
  const tree = [0, 0];
  let code = 0;
  let previous = 0;
  for (const [symbol, length] of [...CODE_LENGTHS.entries()].sort(([, a], [, b]) => a - b)) {
    code <<= length - previous;
    previous = length;
    let node = 0;
    for (let bit = length - 1; bit > 0; bit--) {
      const slot = 2 * node + ((code >> bit) & 1);
      tree[slot] ||= tree.push(0, 0) / 2 - 1;
      node = tree[slot];
    }
    tree[2 * node + (code++ & 1)] = ~symbol;
  }
  return tree;
}

/** For each node and four more bits: the next node, and the symbol completed on the way, of which there is one at most. */
function buildSteps(): { nodes: Uint8Array; symbols: Int16Array; ends: ReadonlySet<number> } {
  const tree = buildTree();
  const nodes = new Uint8Array(tree.length * 8);
  const symbols = new Int16Array(nodes.length).fill(NO_SYMBOL);
  for (let step = 0; step < nodes.length; step++) {
    let node = step >> 4;
    for (let bit = 3; bit >= 0; bit--) {
      node = tree[2 * node + ((step >> bit) & 1)] as number;
      if (node < 0) [symbols[step], node] = [~node, 0];
    }
    nodes[step] = node;
  }
  // Padding is a few bits from the start of EOS, which is all ones.
  const ends = [0];
  while (ends.length <= MAX_PADDING_BITS) ends.push(tree[2 * (ends.at(-1) as number) + 1] as number);
  return { nodes, symbols, ends: new Set(ends) };
}

const STEPS = buildSteps();

export function decodeHuffman(bytes: Buffer, start: number, end: number): string {
  const { nodes, symbols, ends } = STEPS;
  const decoded = Buffer.allocUnsafe(Math.ceil(((end - start) * 8) / SHORTEST_CODE));
  let length = 0;
  let node = 0;
  for (let half = 2 * start; half < 2 * end; half++) {
    const byte = bytes[half >> 1] as number;
    const step = (node << 4) | (half & 1 ? byte & 0x0f : byte >> 4);
    const symbol = symbols[step] as number;
    if (symbol === EOS) throw new Http2Error(COMPRESSION_ERROR, 'a string holds the EOS symbol');
    if (symbol !== NO_SYMBOL) decoded[length++] = symbol;
    node = nodes[step] as number;
  }
  if (!ends.has(node)) throw new Http2Error(COMPRESSION_ERROR, 'a string has wrong padding');
  return decoded.toString('latin1', 0, length);
}
