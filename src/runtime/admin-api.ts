import manifest from '../../package.json' with { type: 'json' };
import { LiveEdits } from '../admin/live-edits.ts';
import type { SlardarContext } from '../admin/slardar/context.ts';
import { addLuaRoutes } from '../admin/slardar/lua.ts';
import { addStatusRoute } from '../admin/slardar/status.ts';
import { addUpstreamRoutes } from '../admin/slardar/upstreams.ts';
import { createLuaCheck } from '../base/lua/check.ts';
import { addPage } from './admin-page.ts';
import type { Runtime } from './runtime.ts';

/** Puts Slardar's routes and the page on the admin port. The command says where writes are kept. */
export function addAdminApi(
  runtime: Runtime,
  settings: Pick<SlardarContext, 'confHash' | 'editorFor' | 'scriptNamespaces'>,
) {
  const edits = new LiveEdits((namespace) => runtime.caughtUp(namespace));
  const backing: SlardarContext = {
    ...settings,
    store: runtime.store,
    health: runtime.health,
    version: manifest.version,
    checkLua: createLuaCheck(),
    editorFor: (authorization) => edits.through(settings.editorFor(authorization)),
  };
  for (const add of [addStatusRoute, addUpstreamRoutes, addLuaRoutes]) add(runtime.admin.router, backing);
  addPage(runtime);
}
