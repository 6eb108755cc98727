import type { LoadedPlugin } from '../plugins/manager/manager.ts';
import type { Runtime } from './runtime.ts';

const DEFAULT_INTERVAL = 10_000;
const SHORTEST_INTERVAL = 50;
const REPORT_LIMIT = 10_000;

/** Reports never overlap: the pause begins when the last has ended. */
export function startReporter(runtime: Runtime, from: LoadedPlugin): void {
  const interval = Math.max(Number(from.plugin.reporter?.intervalMs) || DEFAULT_INTERVAL, SHORTEST_INTERVAL);
  let reporting = Promise.resolve();
  let stopped = false;

  async function report(): Promise<void> {
    const metrics = await runtime.metrics.list().catch((err) => runtime.log.error({ err }, 'no metrics to report'));
    if (!metrics) return;
    // The manager has logged a failure.
    await runtime.plugins
      .call(from, 'reporter', (plugin) => plugin.reporter?.report(metrics), REPORT_LIMIT)
      .catch(() => {});
  }

  const timer = setTimeout(() => {
    reporting = report().then(() => {
      if (!stopped) timer.refresh();
    });
  }, interval).unref();

  runtime.onShutdown(() => {
    stopped = true;
    clearTimeout(timer);
    return reporting.then(report);
  });
}
