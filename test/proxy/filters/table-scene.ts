// Routes written straight into the table, on the listeners of the Gateway `web`.
import { echoBackend } from '../../support/backends.ts';
import { gateway, httpRoute, ref, service, startProxy } from '../../support/proxy.ts';

/** A template, from text in which `$name` is a variable. */
export function text(source: string) {
  return source.split(/\$(\d|[a-z_]+)/).flatMap((part, i) => (i % 2 ? { variable: part } : part || []));
}

export const steps = (...list) => ({ type: 'steps', steps: list });
export const target = (name: string) => ({ upstream: `Service/default/${name}/80/TCP`, protocol: 'http1' });

/** A rule with one decoded match on `app.test`. */
export function at(value, filters = [], { type = 'prefix', to = 'app', hostnames = ['app.test'], ...decoded } = {}) {
  const matches = [{ path: { type, value }, hostnames, decoded: { written: value, tie: 0, ...decoded } }];
  const backends = to ? [{ state: 'resolved', name: to, weight: 1, target: target(to), filters: [] }] : [];
  return { matches, filters, backends };
}

/** The route `holder` keeps the backends' Services in the table. */
export async function startTable(rules, { backends = {}, manifests = [], listeners, ...settings } = {}) {
  const all = { app: await echoBackend(), other: await echoBackend('other'), ...backends };
  const backendRefs = Object.keys(all).map((name) => ref(name));
  const proxy = await startProxy(
    [
      [gateway(listeners), Object.entries(all).map(([name, backend]) => service(name, [backend]))],
      [httpRoute('holder', [{ backendRefs }], { hostnames: ['holder.test'] }), manifests],
    ],
    settings,
  );
  const attachments = [...proxy.model.table.listeners.entries()].map(([listener]) => ({ listener, hostnames: [] }));
  function setRules(list) {
    const route = { kind: 'Ingress', namespace: 'default', name: 'app', createdAt: '', attachments };
    const value = { ...route, rules: list.map((rule, index) => ({ index, ...rule })) };
    return proxy.applyTable({ routes: [['Ingress/default/app', value]] });
  }
  await setRules(rules);
  const get = (path, headers = {}, options = {}) =>
    proxy.request(path, { headers: { host: 'app.test', ...headers }, ...options });
  /** The backend and what it was asked for, or else the status and any location. */
  async function outcome(...args) {
    const response = await get(...args);
    if (response.headers['x-backend']) return `${response.echo.backend} ${response.echo.url}`;
    return [response.status, response.headers.location].join(' ').trim();
  }
  async function outcomes(expected) {
    const seen = {};
    for (const path of Object.keys(expected)) seen[path] = await outcome(path);
    return seen;
  }
  return { proxy, ...all, setRules, get, outcome, outcomes };
}
