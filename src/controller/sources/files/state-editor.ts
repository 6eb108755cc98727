import { createHash, randomBytes } from 'node:crypto';
import { mkdir, open, rename, rm, unlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import {
  describeId,
  EDITABLE_KINDS,
  type Edit,
  type EditableKind,
  type Editor,
  type ObjectId,
  Refusal,
} from '../../resources/editor.ts';
import { KINDS, type Resources } from '../../resources/kinds.ts';
import { objectKey } from '../../resources/object.ts';
import type { FileSource } from './file-source.ts';

/** An object's name can be longer than a file's. */
const MAX_STEM = 200;

function folderOf(state: string, kind: EditableKind): string {
  return join(state, `${KINDS[kind].plural}.${KINDS[kind].group}`);
}

/** The subfolders of a state folder that Headgate writes to. It ignores everything else in that folder. */
export function stateFolders(state: string): string[] {
  return EDITABLE_KINDS.map((kind) => folderOf(state, kind));
}

/**
 * Keeps each object as a plain manifest in a file of its own, which `source` reads like any other. They are JSON,
 * because YAML that was cut short can still be a valid, shorter script. Edits of one object must not overlap.
 */
export class StateEditor implements Editor {
  constructor(
    private readonly state: string,
    private readonly source: FileSource,
  ) {}

  async save<K extends EditableKind>(id: ObjectId<K>, edit: Edit<K>): Promise<void> {
    const { kind, namespace, name } = id;
    const file = this.#fileOf(id);
    const current = this.#current(id, file);
    const manifest = {
      apiVersion: `${KINDS[kind].group}/${KINDS[kind].versions[0]}`,
      kind,
      metadata: { ...current?.metadata, namespace, name, generation: undefined },
      spec: edit(current?.spec),
    };
    const text = `${JSON.stringify(manifest, null, 2)}\n`;
    const [problem] = this.source.reader.read(file, text).problems;
    if (problem) throw new Refusal(400, [problem.object, problem.field, problem.message].filter(Boolean).join(': '));
    await this.#change(file, replaceFile(file, text));
  }

  async remove<K extends EditableKind>(id: ObjectId<K>, check?: (spec: Resources[K]['spec']) => void): Promise<void> {
    const file = this.#fileOf(id);
    const current = this.#current(id, file);
    if (current) check?.(current.spec);
    else if (!this.source.problems.some((problem) => problem.file === file)) {
      throw new Refusal(404, `${describeId(id)} does not exist`);
    }
    await this.#change(file, removeFile(file));
  }

  #fileOf({ kind, namespace, name }: ObjectId): string {
    const hash = () => createHash('sha256').update(name).digest('hex').slice(0, 16);
    const stem = name.length > MAX_STEM ? `${name.slice(0, MAX_STEM)}_${hash()}` : name;
    return join(folderOf(this.state, kind), namespace, `${stem}.json`);
  }

  #current<K extends EditableKind>(id: ObjectId<K>, file: string): Resources[K] | undefined {
    // Somebody may have edited the file since it was last polled.
    this.source.refresh(file);
    const manifest = this.source.manifests.find(id.kind, objectKey(id));
    if (manifest && manifest.file !== file) {
      const place = `${manifest.file}:${manifest.line}`;
      throw new Refusal(409, `${describeId(id)} is defined at ${place}; change it there, or remove it from that file`);
    }
    if (this.source.manifests.inFile(file).some((other) => other !== manifest)) {
      throw new Refusal(409, `${file} holds another object than ${describeId(id)}; move that to a manifest file`);
    }
    // The object has passed its kind's schema.
    return manifest?.object as Resources[K] | undefined;
  }

  async #change(file: string, change: Promise<void>): Promise<void> {
    await change.catch((error: Error) => {
      throw new Refusal(500, `cannot save in --state ${this.state}: ${error.message}`);
    });
    this.source.refresh(file);
  }
}

/** Atomic and durable: after a crash or a power cut, the file has either its old content or its new content. */
async function replaceFile(file: string, text: string): Promise<void> {
  const folder = resolve(dirname(file));
  await makeFolder(folder);
  // A hidden name, so that a scan skips a temporary file left by a crash.
  const temporary = join(folder, `.${randomBytes(8).toString('hex')}.tmp`);
  const handle = await open(temporary, 'wx', 0o600);
  try {
    await handle.writeFile(text);
    await handle.sync();
    await handle.close();
    await rename(temporary, file);
  } catch (error) {
    await Promise.allSettled([handle.close(), rm(temporary, { force: true })]);
    throw error;
  }
  await syncFolder(folder);
}

async function removeFile(file: string): Promise<void> {
  await unlink(file);
  await syncFolder(dirname(file));
}

/** A new folder is an entry in its parent, which has to reach the disk too. */
async function makeFolder(folder: string): Promise<void> {
  const first = await mkdir(folder, { recursive: true });
  for (let made = folder; first !== undefined && made.startsWith(first); made = dirname(made)) {
    await syncFolder(dirname(made));
  }
}

async function syncFolder(folder: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}
