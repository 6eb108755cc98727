import { DEFAULT_GATEWAY_CLASS } from '../controller/resources/names.ts';
import { FileSource } from '../controller/sources/files/file-source.ts';
import { formatProblem } from '../controller/sources/files/problem.ts';
import { scan } from '../controller/sources/files/scan.ts';
import { StateEditor, stateFolders } from '../controller/sources/files/state-editor.ts';
import { hostAddresses } from '../runtime/addresses.ts';
import { addAdminApi } from '../runtime/admin-api.ts';
import { Runtime } from '../runtime/runtime.ts';
import type { RuntimeOptions } from './options.ts';
import { ServeOutput } from './serve-output.ts';

export interface ServeOptions extends RuntimeOptions {
  state: string;
  allowExternalName?: boolean;
}

export async function serve(paths: string[], options: ServeOptions): Promise<void> {
  if (paths.includes('-')) throw new Error('serve follows files, so it cannot read standard input; save it to a file');
  const { missing, blocked } = scan(paths);
  const unusable = [...missing, ...blocked].find(({ file }) => paths.includes(file));
  if (unusable) throw new Error(formatProblem(unusable));

  const runtime = await Runtime.start(options, {
    exposure: { mode: 'host', addresses: hostAddresses(options.bind) },
    allowExternalName: options.allowExternalName ?? false,
    allowLocalUpstreams: true,
    metricsOptional: true,
  });
  const source = new FileSource(paths, runtime.store, { state: stateFolders(options.state) });
  const editor = new StateEditor(options.state, source);
  addAdminApi(runtime, { confHash: options.confHash, editorFor: () => editor, scriptNamespaces: undefined });
  const output = new ServeOutput(source, process.stdout, runtime.log);
  const statusChanges = runtime.reconciler.statuses.feed();
  runtime.onLive(() => output.statuses(statusChanges()));

  source.load();
  source.follow(() => output.problems());
  runtime.graph.start();
  if (![...runtime.reconciler.statuses.entries()].some(([, { kind }]) => kind === 'Gateway')) {
    output.note(`no Gateway with gatewayClassName: ${DEFAULT_GATEWAY_CLASS} in ${paths.join(', ')}; waiting for one`);
  }
}
