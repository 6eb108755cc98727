import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../base/backoff.ts';
import type { Logger } from '../../base/telemetry/logger.ts';
import { unpackPlugins } from '../format/plugin-archive.ts';
import { type ControllerAccess, dial, MAX_BACKOFF_MS, readCredentials } from './dial.ts';

/**
 * Resolves to a folder in `scratch` that holds the operator's plugins. It tries until it reaches a replica that has this
 * set. A container that restarts finds the folder again, even if no replica has the set any more.
 */
export async function downloadPlugins(
  controller: ControllerAccess,
  { digest, scratch }: { digest: string; scratch: string },
  log: Logger,
): Promise<string> {
  const folder = join(scratch, `headgate-plugins-${digest}`);
  const partial = `${folder}.partial`;
  let reported: string | undefined;
  for (let failures = 1; !existsSync(folder); failures++) {
    try {
      const parts = await download(controller, digest);
      await rm(partial, { recursive: true, force: true });
      await unpackPlugins({ digest, parts }, partial);
      await rename(partial, folder);
    } catch (error) {
      const { message: cause } = error as Error;
      if (cause !== reported) log.warn({ cause }, 'cannot download the plugins; retrying');
      reported = cause;
      await sleep(backoffMs(failures, MAX_BACKOFF_MS));
    }
  }
  return folder;
}

async function download(controller: ControllerAccess, plugins: string): Promise<Buffer[]> {
  const parts: Buffer[] = [];
  let complete = false;
  const link = dial(controller, { ...(await readCredentials(controller)), plugins }, (message) => {
    if (message.type !== 'plugins') return;
    complete = message.data === undefined;
    if (complete) link.close('done');
    else parts.push(Buffer.from(message.data ?? '', 'base64'));
  });
  const cause = await link.closed;
  if (!complete) throw new Error(cause);
  return parts;
}
