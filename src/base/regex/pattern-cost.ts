// What a regular expression would cost to compile, estimated from its text: finding out by compiling can take seconds.
// The unit is about what one instruction costs.

/** A Unicode class is a table of hundreds of ranges. */
const UNICODE_CLASS_COST = 100;
/** Case is folded one code point at a time, and a range may span them all. */
const FOLDED_RANGE_COST = 2000;
const PATTERN_COST = 10;

const TOKENS =
  /\(\?[a-zA-Z-]*\)|\\Q.*?(?:\\E|$)|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*\]?|\\[pPx]\{[^}]*\}?|\\.|\{(\d{1,4})(?:,(\d{0,4}))?\}|./gs;
/** A repeat that follows flags or an empty quotation applies to what came before them. */
const INERT = /^\(\?|^\\Q\\E$/;
const UNICODE_CLASSES = /\\p/gi;
const FOLDS_CASE = /\(\?[a-zA-Z]*i/;
const WIDE_RANGES = /-(?:\\x\{|[^\0-\x7f])/g;

export function patternCost(source: string): number {
  const classes = source.match(UNICODE_CLASSES)?.length ?? 0;
  const ranges = FOLDS_CASE.test(source) ? (source.match(WIDE_RANGES)?.length ?? 0) : 0;
  const size = Math.max(expandedSize(source), source.length);
  return PATTERN_COST + size + classes * UNICODE_CLASS_COST + ranges * FOLDED_RANGE_COST;
}

/** The number of tokens once every counted repeat is written out. */
function expandedSize(source: string): number {
  const groupStarts: number[] = [];
  let size = 0;
  /** Where the thing that a repeat would apply to began. */
  let operand = 0;
  for (const [token, least, most] of source.matchAll(TOKENS)) {
    if (least !== undefined) {
      size += (size - operand) * Math.max(Number(most || least) - 1, 0);
    } else if (token === '(') {
      groupStarts.push(size++);
    } else if (token === ')') {
      operand = groupStarts.pop() ?? 0;
    } else if (!INERT.test(token)) {
      operand = size++;
    }
  }
  return size;
}
