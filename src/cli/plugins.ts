import { createLogger } from '../base/telemetry/logger.ts';
import { openPlugins } from '../plugins/manager/open-plugins.ts';
import { printable } from './report.ts';

export async function listPlugins(options: { plugins?: string; output: 'text' | 'json' }): Promise<void> {
  const manager = await openPlugins({ folder: options.plugins, log: createLogger('silent') });
  const plugins = manager.list().map((result) => {
    const { name, version, description, bundled, folder, failure } = result;
    return { name, version, description, bundled, folder, points: 'points' in result ? result.points : [], failure };
  });
  const { rejects } = manager.catalogue;
  const failures = [...plugins, ...rejects].filter(({ failure }) => failure !== undefined);

  const rows = plugins.map(({ name, version, bundled, points, description }) => [
    name,
    version,
    bundled ? 'bundled' : 'installed',
    points.join(',') || 'FAILED',
    printable(description),
  ]);
  const text =
    options.output === 'json'
      ? JSON.stringify([...plugins, ...rejects], undefined, 2)
      : columns([['NAME', 'VERSION', 'FROM', 'POINTS', 'DESCRIPTION'], ...rows]);
  for (const { folder, failure } of failures) process.stderr.write(`error: ${printable(`${folder}: ${failure}`)}\n`);
  // A plugin may have started a timer, which would keep the process alive.
  process.stdout.write(`${text}\n`, () => process.exit(failures.length > 0 ? 1 : 0));
}

function columns(rows: string[][]): string {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(width(column)))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}
