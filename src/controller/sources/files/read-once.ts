import type { Manifest } from './manifest.ts';
import { ManifestReader } from './manifest-reader.ts';
import { type ManifestProblem, UnreadableError } from './problem.ts';
import { decodeText, MAX_FILE_BYTES, readText, scan } from './scan.ts';

const STANDARD_INPUT = '<stdin>';

export interface ReadOnceResult {
  files: Map<string, Manifest[]>;
  problems: ManifestProblem[];
}

/** Reads files, folders and, for the path `-`, `input`. An error drops only the object that it is in. */
export async function readOnce(paths: readonly string[], input: AsyncIterable<Buffer>): Promise<ReadOnceResult> {
  const onDisk = paths.filter((path) => path !== '-');
  const { files, missing, blocked } = scan(onDisk);
  const reading: ReadOnceResult = { files: new Map(), problems: [...missing, ...blocked] };
  if (onDisk.length === paths.length && files.size === 0 && reading.problems.length === 0) {
    reading.problems.push({
      type: 'unreadable',
      file: paths.join(', '),
      message: 'holds no .yaml, .yml or .json file',
    });
  }
  const texts = new Map<string, () => string | Promise<string>>();
  for (const [file, state] of files) texts.set(file, () => readText(file, state));
  if (onDisk.length < paths.length) texts.set(STANDARD_INPUT, () => readInput(input));

  const reader = new ManifestReader();
  for (const [file, text] of texts) {
    try {
      const { manifests, problems } = reader.read(file, await text());
      reading.files.set(file, manifests);
      reading.problems = reading.problems.concat(problems);
    } catch (error) {
      if (!(error instanceof UnreadableError)) throw error;
      reading.problems.push({ type: 'unreadable', file, line: error.line, message: error.message });
    }
  }
  return reading;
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
