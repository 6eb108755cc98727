// The entry point of a proxy thread.
import { parentPort, workerData } from 'node:worker_threads';
import type { ThreadCatalogue } from '../plugins/catalogue.ts';
import type { Loader } from '../plugins/loader.ts';
import type { PluginAccess } from '../proxy/plugins/instances.ts';
import type { ThreadData } from '../proxy/threads/messages.ts';
import { serveThread } from '../proxy/threads/thread.ts';
import type { Logger } from '../telemetry/logger.ts';

function accessTo(catalogue: ThreadCatalogue, log: Logger): PluginAccess {
  let loader: Promise<Loader> | undefined;
  return {
    async load(name, version) {
      loader ??= import('../plugins/loader.ts').then(
        ({ Loader }) => new Loader({ ...catalogue, thread: 'proxy', log }),
      );
      return (await loader).load(name, version);
    },
    isBundled: (name, version) =>
      catalogue.packages.some((it) => it.bundled && it.name === name && it.version === version),
  };
}

const data: ThreadData & { catalogue?: ThreadCatalogue } = workerData;
if (parentPort) serveThread(parentPort, data, (log) => data.catalogue && accessTo(data.catalogue, log));
