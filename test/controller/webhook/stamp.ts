import { createLogger } from '../../../src/base/telemetry/logger.ts';
import { openPlugins } from '../../../src/plugins/manager/open-plugins.ts';
import { plugin } from '../../plugins/scene.ts';
import { tempFolder } from '../../support/serve.ts';

const SCHEMA = { type: 'object', properties: { header: { type: 'string' } } };
const source = `export default () => ({ filter: { schema: ${JSON.stringify(SCHEMA)}, create: () => ({}) } });`;
const STAMP = { ...plugin('stamp', source, '1.0.0'), ...plugin('stamp', source, '2.0.0') };

/** A manager of these files. By default they are a plugin `stamp` at 1.0.0 and 2.0.0, whose `header` is a string. */
export function managerOf(files = STAMP) {
  const built = new URL('../../../dist/', import.meta.url);
  return openPlugins({ folder: tempFolder(files).path, log: createLogger('silent'), built });
}
