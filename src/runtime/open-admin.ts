import { AdminServer } from '../admin/server.ts';
import type { Logger } from '../base/telemetry/logger.ts';
import { DEFAULT_ADMIN_PORT, type RuntimeOptions } from '../cli/options.ts';
import { formatAddress, listenCause } from './addresses.ts';

/**
 * The default port may be taken, by another Headgate for one. A port that the user chose is required.
 * The outcome is logged by `announce`, so that a start that goes on to fail prints its error alone.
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
