import type { LoadedPlugin } from '../plugins/manager/manager.ts';
import type { Runtime } from './runtime.ts';

const DEFAULT_INTERVAL = 10_000;
const SHORTEST_INTERVAL = 50;
const REPORT_TIMEOUT = 10_000;

/** Reports never overlap: the interval begins when the last has ended. */
export function startReporter(runtime: Runtime, loaded: LoadedPlugin): void {
  const interval = Math.max(Number(loaded.plugin.reporter?.intervalMs) || DEFAULT_INTERVAL, SHORTEST_INTERVAL);
  let reporting = Promise.resolve();
  let stopped = false;

  async function report(): Promise<void> {
    const metrics = await runtime.metrics.list().catch((err) => runtime.log.error({ err }, 'no metrics to report'));
    if (!metrics) return;
    // The plugin manager has already logged any failure.
    await runtime.plugins
      .call(loaded, 'reporter', (plugin) => plugin.reporter?.report(metrics), REPORT_TIMEOUT)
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
