import { type Generator, Layout } from './layout.ts';
import type { Manifest } from './manifest.ts';
import { type ManifestProblem, UnreadableError } from './problem.ts';
import type { Remark } from './remarks.ts';
import { type OtherObject, type RepositoryOptions, RepositoryReader } from './repository-reader.ts';
import { decodeText, MAX_FILE_BYTES, readText, scan } from './scan.ts';
import { readWritten, type WrittenFile } from './written.ts';

const STANDARD_INPUT = '<stdin>';

export interface ReadOnceResult {
  files: Map<string, Manifest[]>;
  /** By file. */
  texts: ReadonlyMap<string, string>;
  problems: ManifestProblem[];
  remarks: Remark[];
  others: OtherObject[];
  layout: Layout;
  /** Those that the layout shows. Some of `others` are generators too. */
  generators: Generator[];
}

/** Reads files, folders and, for the path `-`, `input`. An error drops only the object that it is in. */
export async function readOnce(
  paths: readonly string[],
  input: AsyncIterable<Buffer>,
  options: RepositoryOptions = {},
): Promise<ReadOnceResult> {
  const onDisk = paths.filter((path) => path !== '-');
  const { files, missing, blocked } = scan(onDisk);
  const readers = new Map<string, () => string | Promise<string>>();
  for (const [file, state] of files) readers.set(file, () => readText(file, state));
  if (onDisk.length < paths.length) readers.set(STANDARD_INPUT, () => readInput(input));

  const unread = [...missing, ...blocked];
  const written = new Map<string, WrittenFile>();
  const texts = new Map<string, string>();
  for (const [file, reader] of readers) {
    try {
      const text = await reader();
      texts.set(file, text);
      written.set(file, readWritten(file, text));
    } catch (error) {
      if (!(error instanceof UnreadableError)) throw error;
      unread.push({ type: 'unreadable', file, line: error.line, message: error.message });
    }
  }
  const read = readRepository(written, options);
  const problems = [...unread, ...read.problems];
  const isEmpty = problems.length + read.others.length === 0 && [...read.files.values()].every((it) => it.length === 0);
  return { ...read, texts, problems: isEmpty ? whyEmpty(paths, [...written.values()], read.remarks) : problems };
}

function readRepository(
  written: ReadonlyMap<string, WrittenFile>,
  options: RepositoryOptions,
): Omit<ReadOnceResult, 'texts'> {
  const layout = new Layout(new Map([...written].map(([file, { objects }]) => [file, objects])));
  const { files, problems, remarks, others, charts } = new RepositoryReader(written, layout, options);
  return { files, problems, remarks, others, layout, generators: [...layout.generators, ...charts] };
}

/** With no object at all, whatever was skipped is what the user meant to have read. */
function whyEmpty(paths: readonly string[], written: WrittenFile[], remarks: readonly Remark[]): ManifestProblem[] {
  const skipped = [
    ...written.flatMap((it) => it.skipped),
    ...remarks.map(({ file, line, message }): ManifestProblem => ({ type: 'unreadable', file, line, message })),
  ];
  if (skipped.length > 0 || written.some(({ objects }) => objects.length > 0)) return skipped;
  const message = written.length > 0 ? 'holds no object' : 'holds no .yaml, .yml or .json file';
  return [
    { type: 'unreadable', file: paths.map((path) => (path === '-' ? STANDARD_INPUT : path)).join(', '), message },
  ];
}

async function readInput(input: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of input) {
    size += chunk.length;
    if (size > MAX_FILE_BYTES) throw new UnreadableError(`larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  const text = decodeText(Buffer.concat(chunks));
  // A shell reports only the last command of a pipe, so a failed `helm template` would otherwise pass.
  if (text.trim() === '') throw new UnreadableError('is empty; did the command before the pipe fail?');
  return text;
}
