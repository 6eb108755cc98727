export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

export function percentile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))];
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** Three significant digits, with no exponent. */
export function figure(value) {
  return Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 3 });
}

/** The median of some ratios, and their spread from the lowest to the highest. */
export function withSpread(ratios) {
  const [middle, lowest, highest] = [median(ratios), Math.min(...ratios), Math.max(...ratios)].map((it) =>
    it.toFixed(2),
  );
  return `${middle} (${lowest}–${highest})`;
}

/** A measured ratio or amount beside its target, as the last two cells of a row. */
export function againstTarget(value, { atLeast, atMost }) {
  const met = atLeast === undefined ? value <= atMost : value >= atLeast;
  return { target: atLeast === undefined ? `≤ ${atMost}` : `≥ ${atLeast}`, met };
}
