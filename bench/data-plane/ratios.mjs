// Turns the samples of some rounds into a row. Each ratio is taken within a round, where the host was much the same.
import { failedRow } from '../rows.mjs';
import { againstTarget, figure, median, withSpread } from '../statistics.mjs';

/** Stands for the peer with the lowest median cost. */
export const CHEAPEST = Symbol('the cheapest peer');
export const RELAY = 'node:tls relay';

const mapValues = (object, map) => Object.fromEntries(Object.entries(object).map(([key, it]) => [key, map(it, key)]));
const medians = (samples, field) => mapValues(samples, (rounds) => median(rounds.map((sample) => sample[field])));
const ratios = (over, under, field) => over.map((sample, round) => sample[field] / under[round][field]);
const counted = (rounds) => rounds.every(({ instructions }) => instructions);

function describe(samples, field, unit) {
  const instructions = medians(samples, 'instructions');
  const parts = Object.entries(medians(samples, field)).map(([name, value]) => {
    const count = counted(samples[name]) ? ` (${figure(instructions[name])} instructions)` : '';
    return `${name} ${figure(value)} ${unit}${count}`;
  });
  return parts.join(', ');
}

/** With a failure, the row is not met, and still shows what the others measured. */
export function rowOf(what, { samples, failures }, judge, field = 'micros', unit = 'µs') {
  const measured = describe(samples, field, unit);
  if (failures.length > 0) return { ...failedRow(what, failures.join('; ')), measured };
  return { what, measured, ...judge(samples) };
}

function compare(over, under, field, words) {
  const byRound = ratios(over, under, field);
  const instructions = counted([...over, ...under]) && withSpread(ratios(over, under, 'instructions'));
  const text = `${withSpread(byRound)} × ${words}${instructions ? `, by instructions ${instructions}` : ''}`;
  return { ratio: median(byRound), text };
}

/** The first proxy's requests for each CPU second, against another's. */
function rate(samples, against) {
  const [ours, ...others] = Object.keys(samples);
  const micros = medians(samples, 'micros');
  const [cheapest] = others.filter((name) => name !== RELAY).sort((a, b) => micros[a] - micros[b]);
  const theirs = against === CHEAPEST ? cheapest : against;
  return compare(samples[theirs], samples[ours], 'micros', theirs);
}

/** The target applies to `against`. If another peer is cheaper, the row says so too. */
export function rateRow(what, outcome, against, atLeast) {
  return rowOf(what, outcome, (samples) => {
    const { ratio, text } = rate(samples, against);
    const result = [...new Set([rate(samples, CHEAPEST).text, text])].join('; ');
    return { result, ...againstTarget(ratio, { atLeast }), micros: medians(samples, 'micros') };
  });
}

export function handshakeRow(what, outcome, atMost) {
  return rowOf(what, outcome, (samples) => {
    const { ratio, text } = compare(samples.Headgate, samples[RELAY], 'micros', "the relay's cost");
    const result = `${rate(samples, CHEAPEST).text}; ${text}`;
    return { result, ...againstTarget(ratio, { atMost }), micros: medians(samples, 'micros') };
  });
}

export function latencyRow(what, outcome, against, atMost) {
  const judge = (samples) => {
    const { ratio, text } = compare(samples.Headgate, samples[against], 'p99', `${against}'s`);
    return { result: text, ...againstTarget(ratio, { atMost }) };
  };
  // A proxy that falls behind has an infinite latency, which any other would beat.
  const behind = outcome.samples[against]?.some(({ p99 }) => !Number.isFinite(p99));
  const failures = behind ? [...outcome.failures, `${against} did not keep up with the rate`] : outcome.failures;
  return rowOf(what, { ...outcome, failures }, judge, 'p99', 'ms');
}

function added(rounds, twin) {
  return rounds.map((sample, round) => mapValues(sample, (value, field) => value + twin[round][field]));
}

/** The proxies are this build, the baseline, and a twin of each, which shows how much of a difference is noise. */
export function baselineRow(what, outcome) {
  return rowOf(what, outcome, (samples) => {
    const [ours, theirs, ourTwin, theirTwin] = Object.values(samples);
    const { ratio, text } = compare(added(theirs, theirTwin), added(ours, ourTwin), 'micros', 'the baseline');
    return { result: text, ...againstTarget(ratio, { atLeast: 1 }) };
  });
}
