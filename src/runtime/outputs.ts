// Where the proxy threads' access log lines and spans go.
import { setTimeout as sleep } from 'node:timers/promises';
import { LineOutput } from '../base/telemetry/line-output.ts';
import type { Logger } from '../base/telemetry/logger.ts';
import type { SpanExporter } from '../base/telemetry/span-exporter.ts';
import type { RuntimeOptions } from '../cli/options.ts';

/** At shutdown, how long a slow reader or collector gets. */
const FLUSH_LIMIT = 2_000;

export interface Outputs {
  lines: LineOutput | undefined;
  spans: SpanExporter | undefined;
}

export async function openOutputs({ accessLog, otlpEndpoint }: RuntimeOptions, log: Logger): Promise<Outputs> {
  const url = otlpEndpoint && `${otlpEndpoint.replace(/\/(v1\/traces)?$/, '')}/v1/traces`;
  return {
    lines: accessLog ? new LineOutput(process.stdout, log) : undefined,
    spans: url ? new (await import('../base/telemetry/span-exporter.ts')).SpanExporter(url, log) : undefined,
  };
}

export async function flushOutputs({ lines, spans }: Outputs): Promise<void> {
  await Promise.race([Promise.all([lines?.flush(), spans?.flush()]), sleep(FLUSH_LIMIT)]);
}
