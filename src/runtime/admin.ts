import manifest from '../../package.json' with { type: 'json' };
import { SharedLiveSource } from '../admin/live/source.ts';
import { LiveEdits } from '../admin/live-edits.ts';
import type { Page, PageSources } from '../admin/page/page.ts';
import type { Handler } from '../admin/router.ts';
import { AdminServer } from '../admin/server.ts';
import type { SlardarContext } from '../admin/slardar/context.ts';
import { addLuaRoutes } from '../admin/slardar/lua.ts';
import { addStatusRoute } from '../admin/slardar/status.ts';
import { addUpstreamRoutes } from '../admin/slardar/upstreams.ts';
import { createLuaCheck } from '../base/lua/check.ts';
import type { Logger } from '../base/telemetry/logger.ts';
import { formatAddress, listenCause } from './addresses.ts';
import { DEFAULT_ADMIN_PORT, type RuntimeOptions } from './options.ts';
import type { Runtime } from './runtime.ts';

/**
 * Failing to open the default port is only a warning, since another Headgate may have it. A port that the user chose is
 * required. `announce` logs the result later, so that a failed start-up prints only its error.
 */
export async function openAdmin(
  chosen: RuntimeOptions['admin'],
  log: Logger,
): Promise<{ admin: AdminServer; announce(): void }> {
  const admin = new AdminServer(log);
  if (chosen === 'off') return { admin, announce() {} };
  const { host = '127.0.0.1', port = DEFAULT_ADMIN_PORT } = chosen ?? {};
  try {
    const socket = await admin.listen(host, port);
    const address = formatAddress(host, socket.port);
    const announce = (): void => {
      log.info({ address }, 'serving the admin API');
      if (!/^(127\.|::1$)/.test(socket.address)) log.warn({ address }, 'other machines may reach the admin API');
    };
    return { admin, announce };
  } catch (error) {
    const problem = `cannot serve the admin API on ${formatAddress(host, port)}: ${listenCause(error)}`;
    if (chosen) throw new Error(`${problem}; choose another with --admin`);
    const announce = (): void => log.warn(`${problem}; going on without it, unless you choose another with --admin`);
    return { admin, announce };
  }
}

/** Puts Slardar's routes and the page on the admin port. The command says where writes are kept. */
export function addAdminApi(
  runtime: Runtime,
  settings: Pick<SlardarContext, 'confHash' | 'editorFor' | 'scriptNamespaces'>,
  refusedFiles?: PageSources['refusedFiles'],
) {
  const edits = new LiveEdits(async (namespace) => {
    await runtime.control.caughtUp(namespace);
    await runtime.proxies?.live();
  });
  const context: SlardarContext = {
    ...settings,
    store: runtime.control.store,
    health: runtime.dataPlane.health,
    version: manifest.version,
    checkLua: createLuaCheck(),
    editorFor: (authorization) => edits.through(settings.editorFor(authorization)),
  };
  for (const add of [addStatusRoute, addUpstreamRoutes, addLuaRoutes]) add(runtime.admin.router, context);
  addPage(runtime, refusedFiles);
}

/** Puts the read-only page on the admin port. Its code is loaded on the first request. */
function addPage(runtime: Runtime, refusedFiles: PageSources['refusedFiles']): void {
  const { control, admin } = runtime;
  const { store, reconciler, graph } = control;
  let version = 0;
  graph.onSettled(() => version++);
  let loading: Promise<Page> | undefined;
  const page = (): Promise<Page> => {
    loading ??= import('../admin/page/page.ts').then(({ Page }) => {
      const { table, statuses, ingresses } = reconciler;
      const model = { store, table, statuses, ingresses };
      const files = new URL('./page/', import.meta.url);
      return new Page({
        model,
        version: () => version,
        live: new SharedLiveSource((upstreams) => runtime.readings.all(upstreams)),
        refusedFiles,
        files,
      });
    });
    return loading;
  };
  const data: Handler = async (request) => (await page()).data(request);
  admin.router.add('/', { GET: async () => (await page()).file('index.html') });
  admin.router.add('/page/*', { GET: async ({ name }) => (await page()).file(name) });
  admin.router.add('/page/data', { GET: data, POST: data });
  admin.router.add('/page/explain', { POST: async (request) => (await page()).explain(request) });
}
