import type { Change } from '../controller/engine/collection.ts';
import { DEFAULT_GATEWAY_CLASS } from '../controller/resources/names.ts';
import type { DesiredStatus } from '../controller/resources/status.ts';
import { FileSource } from '../controller/sources/files/file-source.ts';
import { formatProblem } from '../controller/sources/files/problem.ts';
import { scan } from '../controller/sources/files/scan.ts';
import { StateEditor, stateFolders } from '../controller/sources/files/state-editor.ts';
import { hostAddresses } from './addresses.ts';
import { addAdminApi } from './admin.ts';
import type { ServeOptions } from './options.ts';
import { refusedFiles } from './refused-files.ts';
import { Runtime } from './runtime.ts';
import type { StandardStreams } from './standard-streams.ts';

/** Reports the status and problems of the user's files. */
export interface ServeReporter {
  statuses(changes: readonly Change<DesiredStatus>[]): void;
  problems(): void;
  note(text: string): void;
}

export async function serve(
  paths: string[],
  options: ServeOptions,
  createReporter: (source: FileSource, streams: StandardStreams) => ServeReporter,
): Promise<void> {
  if (paths.includes('-')) throw new Error('serve follows files, so it cannot read standard input; save it to a file');
  const { missing, blocked } = scan(paths);
  const unusable = [...missing, ...blocked].find(({ file }) => paths.includes(file));
  if (unusable) throw new Error(formatProblem(unusable));

  const runtime = await Runtime.start(options, {
    exposure: { mode: 'host', addresses: hostAddresses(options.bind) },
    allowExternalName: options.allowExternalName ?? false,
    allowLocalUpstreams: true,
    metricsOptional: true,
    ingress: options.ingress,
  });
  const { control } = runtime;
  const source = new FileSource(paths, control.store, {
    state: stateFolders(options.state),
    ingresses: options.ingress !== undefined,
  });
  const editor = new StateEditor(options.state, source);
  const settings = { confHash: options.confHash, editorFor: () => editor, scriptNamespaces: undefined };
  addAdminApi(runtime, settings, () => refusedFiles(source));
  const output = createReporter(source, runtime.streams);
  const statusChanges = control.reconciler.statuses.feed();
  control.onLive(() => output.statuses(statusChanges()));

  source.load();
  source.follow(() => output.problems());
  control.start();
  if (![...control.reconciler.statuses.entries()].some(([, { kind }]) => kind === 'Gateway')) {
    output.note(`no Gateway with gatewayClassName: ${DEFAULT_GATEWAY_CLASS} in ${paths.join(', ')}; waiting for one`);
  }
}
