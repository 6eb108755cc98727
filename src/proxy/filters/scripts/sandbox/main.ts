// The entry point of a sandbox thread.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { ownThreadId } from '../../../../base/lua/thread-clock.ts';
import { type Batch, type BatchResult, PHASE, PROGRESS } from '../protocol.ts';
import { Interpreter } from './interpreter.ts';

/** After this many milliseconds, the rest of a batch is requeued so that another script can run. */
const TIME_SLICE = 5;

function serve(proxy: MessagePort, progress: Int32Array): void {
  const interpreter = new Interpreter();
  Atomics.store(progress, PROGRESS.threadId, ownThreadId());

  function begin(index: number): void {
    Atomics.add(progress, PROGRESS.step, 1);
    Atomics.store(progress, PROGRESS.call, index);
  }

  function run({ key, version, program, requests }: Batch): BatchResult {
    if (program) {
      interpreter.warmUpFor(program);
      begin(PHASE.loading);
      interpreter.load(program);
    }
    const loaded = interpreter.find(key, version);
    if (!loaded) return [];
    const results: BatchResult = [];
    const end = performance.now() + TIME_SLICE;
    for (const request of requests) {
      begin(results.length);
      const result = interpreter.run(loaded, request);
      results.push(result);
      // The rest would most likely lack the same part.
      if (result.incomplete || performance.now() > end) break;
    }
    return results;
  }

  proxy.on('message', (batch: Batch) => {
    const result = run(batch);
    begin(PHASE.waiting);
    proxy.postMessage(result);
  });
}

if (parentPort) serve(parentPort, workerData);
