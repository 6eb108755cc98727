// The entry point of a proxy thread.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { createLogger } from '../../telemetry/logger.ts';
import { AccessLog } from '../access-log.ts';
import { ProxyServer } from '../proxy.ts';
import type { Ask, Command, Report, ThreadData } from './messages.ts';
import type { Answerers } from './questions.ts';

function serve(main: MessagePort, { bind, role, limits, logLevel, accessLog: logging }: ThreadData): void {
  const report = (message: Report): void => main.postMessage(message);
  const accessLog = logging ? new AccessLog((lines) => report({ type: 'access', lines })) : undefined;
  const proxy = new ProxyServer({
    bind,
    role,
    limits,
    log: createLogger(logLevel),
    observers: accessLog ? [accessLog] : [],
    onSocket: (key, socket) => report({ type: 'socket', key, socket }),
  });

  const answerers: Answerers = {
    ejections: () => proxy.ejections(),
  };

  async function obey(command: Command): Promise<void> {
    switch (command.type) {
      case 'apply':
        return proxy.apply(command.changes);
      case 'share':
        return proxy.share(command.held);
      case 'drain':
        return proxy.drain();
      case 'close':
        await proxy.close(command.graceMs);
        return accessLog?.flush();
    }
  }

  // A command that fails ends the thread, which is then replaced.
  let queue = Promise.resolve();
  main.on('message', (message: Command | Ask) => {
    if (message.type === 'ask') report({ type: 'answer', id: message.id, answer: answerers[message.question]() });
    else queue = queue.then(() => obey(message)).then(() => report({ type: 'done' }));
  });
}

if (parentPort) serve(parentPort, workerData);
