// Runs proxies side by side. They take turns in short rounds, so that the host's drift affects them equally.
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { CORES, cpuSeconds, familyOf, pinned, runOn } from '../processes.mjs';
import { sum } from '../statistics.mjs';
import { instructionCounter } from './instructions.mjs';

/** Enough to fill the pools. A proxy with a JIT compiler gets `bench.warmUp`. */
const SHORT_WARM_UP = 0.3;
const LOG_FLUSH_MS = 3000;

/** What one request costs the proxy with all its threads and children: CPU microseconds, and perhaps instructions. */
export async function cost(bench, proxy, load) {
  const family = familyOf(proxy.pid);
  const used = () => sum(family.map((pid) => cpuSeconds(pid)));
  const counter = bench.countsInstructions ? await instructionCounter(family) : undefined;
  let before;
  try {
    const requests = await load.run(bench, proxy, bench.seconds, () => {
      counter?.begin();
      before = used();
    });
    const micros = ((used() - before) * 1e6) / requests;
    if (!Number.isFinite(micros)) throw new Error('no request was counted');
    const instructions = await counter?.end();
    return { requests, micros, instructions: instructions && instructions / requests };
  } finally {
    await counter?.end();
  }
}

/** A proxy that dropped log lines would have done less work. */
async function expectLogged({ log, droppedLines }, requests) {
  // The clients do not count their lead-in, so the count below would miss a small loss.
  if (await droppedLines?.()) throw new Error('the access log dropped lines');
  const lines = async () => Number.parseInt(await runOn(CORES.load, 'wc', ['-l', log]), 10);
  for (const deadline = Date.now() + LOG_FLUSH_MS; (await lines()) < requests; await sleep(100)) {
    if (Date.now() > deadline) throw new Error(`the access log has ${await lines()} lines for ${requests} requests`);
  }
}

/**
 * Starts, checks and warms up each proxy, and calls `measure` for it in each round. Gives `samples`, which has each
 * proxy's results by round, and `failures`. A proxy that fails drops out, and the others go on.
 */
export function inRounds(bench, starters, load, measure = cost) {
  const entries = Object.entries(starters).map(([name, start]) => ({ name, start, samples: [], requests: 0 }));
  async function forEach(ordered, step) {
    for (const entry of ordered.filter(({ failure }) => !failure)) {
      await step(entry).catch((error) => {
        entry.failure = `${entry.name}: ${error.message}`;
      });
    }
  }

  // Some clients run in this process.
  return pinned(CORES.load, async () => {
    await forEach(entries, async (entry) => {
      entry.proxy = await entry.start(bench);
      await load.check(bench, entry.proxy);
    });
    await forEach(entries, async (entry) => {
      entry.requests += await load.run(bench, entry.proxy, entry.proxy.jit ? bench.warmUp : SHORT_WARM_UP);
    });
    for (let round = 0; round < bench.rounds; round++) {
      const rotated = entries.map((_, i) => entries[(i + round) % entries.length]);
      await forEach(rotated, async (entry) => {
        const sample = await measure(bench, entry.proxy, load);
        entry.samples.push(sample);
        entry.requests += sample.requests;
      });
    }
    await forEach(entries, async ({ proxy, requests }) => proxy.log && expectLogged(proxy, requests));
    for (const { proxy } of entries) {
      await proxy?.stop();
      if (proxy?.log) rmSync(proxy.log, { force: true });
    }
    const measured = entries.filter(({ failure }) => !failure);
    return {
      samples: Object.fromEntries(measured.map(({ name, samples }) => [name, samples])),
      failures: entries.flatMap(({ failure }) => failure ?? []),
    };
  });
}
