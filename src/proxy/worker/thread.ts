import type { MessagePort } from 'node:worker_threads';
import { Backlog } from '../../base/telemetry/backlog.ts';
import { createLogger, type Logger } from '../../base/telemetry/logger.ts';
import { Instances, type PluginAccess } from '../filters/plugins/instances.ts';
import type { Answerers } from '../main/questions.ts';
import { AccessLog } from '../observation/access-log.ts';
import { Tracing } from '../observation/tracing.ts';
import type { Ask, Command, Report, ThreadData } from './messages.ts';
import { ProxyServer } from './proxy-server.ts';

/** Runs a proxy on the calling thread, under the orders of `main`. */
export function serveThread(
  main: MessagePort,
  data: ThreadData,
  plugins: (log: Logger) => PluginAccess | undefined,
): void {
  const { bind, role, reserved, limits, trust, logLevel, backlogs, traceRatio } = data;
  const log = createLogger(logLevel);
  const report = (message: Report): void => main.postMessage(message);
  const observers = [
    backlogs.lines && new AccessLog(new Backlog(backlogs.lines), (lines) => report({ type: 'access', lines })),
    backlogs.spans && new Tracing(traceRatio, new Backlog(backlogs.spans), (spans) => report({ type: 'spans', spans })),
  ].filter((observer) => observer !== undefined);
  const proxy = new ProxyServer({
    bind,
    role,
    reserved,
    allowLocal: data.allowLocal,
    limits,
    trust,
    log,
    plugins: new Instances(log, plugins(log), data.marks),
    observers,
    onCell: (cell) => report({ type: 'cell', cell }),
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
        for (const observer of observers) observer.flush();
    }
  }

  // A command that fails ends the thread, which is then replaced.
  let queue = Promise.resolve();
  main.on('message', (message: Command | Ask) => {
    if (message.type === 'ask') report({ type: 'answer', id: message.id, answer: answerers[message.question]() });
    else queue = queue.then(() => obey(message)).then(() => report({ type: 'done' }));
  });
}
