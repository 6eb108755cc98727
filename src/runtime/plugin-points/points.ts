import type { Runtime } from '../runtime.ts';

/** Starts the plugins that listen, report or supply. The code for a point is loaded only if one serves it. */
export async function startPluginPoints(runtime: Runtime): Promise<void> {
  const { plugins } = runtime;
  for (const from of plugins.serving('listen')) (await import('./listeners.ts')).startListener(runtime, from);
  for (const from of plugins.serving('reporter')) (await import('./reporters.ts')).startReporter(runtime, from);
  const sources = plugins.serving('source');
  if (sources.length > 0) (await import('./sources.ts')).startSources(runtime, sources);
}
