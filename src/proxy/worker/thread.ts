import { Backlog } from '../../base/telemetry/backlog.ts';
import { createLogger, type Logger, MAX_LOG_BACKLOG } from '../../base/telemetry/logger.ts';
import { compactThread } from '../memory/collector.ts';
import { AccessLog } from '../observation/access-log.ts';
import type { ExchangeObserver } from '../observation/observer.ts';
import { Tracing } from '../observation/tracing.ts';
import type { Command, Query, QueryName, QueryResults, ThreadData, ThreadReport } from './messages.ts';
import { ProxyServer, type ProxyServerOptions } from './proxy-server.ts';

/** A proxy thread's end of its message port. */
interface MainThreadPort {
  postMessage(report: ThreadReport): void;
  on(event: 'message', listener: (message: Command | Query) => void): unknown;
}

/** What cannot be sent to a thread, and so comes from its entry point. */
type ThreadResources = Pick<ProxyServerOptions, 'log' | 'plugins' | 'lookup' | 'sandboxEntry'> & {
  observers?: readonly ExchangeObserver[];
};

/** A proxy thread hands its lines to the main thread, so that no reader or disk can make it wait. */
export function createThreadLogger(main: MainThreadPort, { settings, backlogs }: ThreadData): Logger {
  const backlog = new Backlog(backlogs.log);
  return createLogger(settings.logLevel, {
    write(line) {
      if (backlog.admit(line.length, MAX_LOG_BACKLOG)) main.postMessage({ type: 'log', line });
      else backlog.drop(1);
    },
  });
}

/** Runs a proxy on the calling thread, under the commands of the main thread. */
export function serveThread(main: MainThreadPort, data: ThreadData, resources: ThreadResources): void {
  const { settings, index, role, memory, backlogs, runningFilter } = data;
  const report = (message: ThreadReport): void => main.postMessage(message);
  const accessLog = new AccessLog(new Backlog(backlogs.lines), (lines) => report({ type: 'access', lines }));
  const tracing =
    backlogs.spans &&
    new Tracing(settings.traceRatio, new Backlog(backlogs.spans), (spans) => report({ type: 'spans', spans }));
  const proxy = new ProxyServer({
    ...resources,
    settings,
    index,
    role,
    memory,
    runningFilter,
    accessLog,
    observers: [...(tracing ? [tracing] : []), ...(resources.observers ?? [])],
    onCounters: (counters) => report({ type: 'counters', counters }),
    onSocket: (key, socket) => report({ type: 'socket', key, socket }),
  });

  const queries: { [Name in QueryName]: () => QueryResults[Name] } = {
    ping: () => true,
    ejections: () => proxy.ejections(),
    errors: () => proxy.recentErrors(),
  };

  async function run(command: Command): Promise<void> {
    switch (command.type) {
      case 'apply':
        return proxy.apply(command.changes);
      case 'share':
        return proxy.share(command.ownedPorts);
      case 'tickets':
        return proxy.useTicketSecrets(command.secrets);
      case 'compact':
        return compactThread();
      case 'drain':
        return proxy.drain();
      case 'close':
        await proxy.close(command.graceMs);
        accessLog.flush();
        tracing?.flush();
    }
  }

  // A command that fails ends the thread, which is then replaced.
  let queue = Promise.resolve();
  main.on('message', (message) => {
    if (message.type === 'query') report({ type: 'result', id: message.id, result: queries[message.name]() });
    else queue = queue.then(() => run(message)).then(() => report({ type: 'done' }));
  });
}
