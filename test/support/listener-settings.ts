import { expect } from 'vitest';
import { compileListenerSettings } from '../../src/controller/reconciler/parameters/listener-settings.ts';

/** Gives a running Gateway `clients`, `tls` and `accessLog` parameters, in place of any that it had. Returns its model. */
export async function configure(proxy, parameters, gateway = 'default/web') {
  const { settings, problems } = compileListenerSettings(parameters);
  expect(problems).toEqual([]);
  const own = [...proxy.model.table.listeners.entries()].filter(([, listener]) => listener.gateway === gateway);
  const listeners = own.map(([key, listener]) => [key, { ...listener, settings }]);
  await proxy.applyTable({ listeners });
  const all = new Map([...proxy.model.table.listeners.entries(), ...listeners]);
  return { ...proxy.model, table: { ...proxy.model.table, listeners: all } };
}
