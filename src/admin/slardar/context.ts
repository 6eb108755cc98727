import type { Sources } from '../../controller/engine/collection.ts';
import type { Editor } from '../../controller/resources/editor.ts';
import type { Resources } from '../../controller/resources/kinds.ts';
import type { HealthView } from '../../table/data-plane.ts';

/** What the Slardar-compatible routes depend on. */
export interface SlardarContext {
  store: Sources<Resources>;
  health: HealthView;
  version: string;
  confHash: string | undefined;
  /** An editor that acts as the caller with this Authorization header. Each edit resolves once it is live. */
  editorFor(authorization: string | undefined): Editor;
  checkLua(source: string): { message: string } | undefined;
  /** The only namespaces whose scripts run, if the operator has to name them. */
  scriptNamespaces: readonly string[] | undefined;
}
