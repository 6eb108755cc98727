import { expect, onTestFinished, test, vi } from 'vitest';
import { createLogger } from '../../../../src/base/telemetry/logger.ts';
import { PodPorts } from '../../../../src/controller/writers/status/pod-ports.ts';

const POD = { namespace: 'web', name: 'proxy', uid: '1' };
const report = (port) => ({ open: [`tcp/${port}`], failed: {} });

function start() {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const written = [];
  const call = async (_verb, _target, { body }) =>
    written.push(JSON.parse(body.metadata.annotations['headgate.dev/ports']));
  return { written, ports: new PodPorts({ call }, createLogger('silent')) };
}

test('a proxy that reconnects with each new report is written ever more rarely, and its last report is stored', async () => {
  const { written, ports } = start();
  for (let port = 1; port <= 100; port++) {
    const stream = ports.of(POD);
    stream.report(report(port));
    await vi.advanceTimersByTimeAsync(200);
    if (port < 100) stream.close();
  }
  await vi.advanceTimersByTimeAsync(10_000);
  expect(written.length).toBeLessThan(12);
  expect(written.at(-1)).toEqual(report(100));
});

test('a report that is still waiting when its stream ends is dropped', async () => {
  const { written, ports } = start();
  const stream = ports.of(POD);
  stream.report(report(1));
  await vi.advanceTimersByTimeAsync(1);
  stream.report(report(2));
  stream.close();
  await vi.advanceTimersByTimeAsync(20_000);
  expect(written).toEqual([report(1)]);
});
