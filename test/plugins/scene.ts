// `headgate serve` with plugins that a test writes itself.
import { request as httpRequest } from 'node:http';
import { request } from '../support/clients.ts';
import { connectHttp2, fetchHttp2 } from '../support/http2.ts';
import { gateway, httpRoute, manifest, ref, service } from '../support/manifests.ts';
import { startServe, tempFolder, unusedPort } from '../support/serve.ts';

export const PROTOCOLS = ['HTTP/1.1', 'HTTP/2'];

/** The files of an ES module package. */
export function plugin(name: string, source: string, version = '1.0.0', fields = {}) {
  return {
    [`${name}/${version}/package.json`]: JSON.stringify({ name, version, type: 'module', ...fields }),
    [`${name}/${version}/index.js`]: source,
  };
}

/** A plugin that is only a filter. `hooks` is the body of the object that `create(config, context)` returns. */
export function filterPlugin(name: string, hooks: string, definition = '') {
  return plugin(
    name,
    `export default () => ({ filter: { create: (config, context) => ({ ${hooks} }), ${definition} } });`,
  );
}

export function filter(id: string, plugin = id, config = undefined, version = '1.0.0') {
  return manifest('headgate.dev/v1alpha1', 'Filter', id, { spec: { plugin, version, config } });
}

export function uses(name: string) {
  return { type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Filter', name } };
}

/** The route `name`, from `/name` through the filters to the Service `app`. A string names a Filter. */
export function through(name: string, ...filters) {
  const matches = [{ path: { value: `/${name}` } }];
  const listed = filters.map((it) => (typeof it === 'string' ? uses(it) : it));
  return httpRoute(name, [{ matches, filters: listed, backendRefs: [ref('app')] }]);
}

/** A Filter and a route, each named for the plugin. */
export function routed(...names: string[]) {
  return names.flatMap((name) => [filter(name), through(name, name)]);
}

export function asFile(...objects) {
  return JSON.stringify(objects.flat(Number.POSITIVE_INFINITY));
}

/** `objects` go into `objects.json`, which `apply` replaces. `plugins` is a folder, or the files for one. */
export async function startScene({ plugins, objects, backend, listeners = [{}], flags = [] }) {
  const port = await unusedPort();
  const folder = typeof plugins === 'string' ? { path: plugins } : tempFolder(Object.assign({}, ...plugins));
  const files = {
    'base.json': asFile(gateway(listeners.map((listener) => ({ port, ...listener }))), service('app', [backend])),
    'objects.json': asFile(objects),
  };
  const serve = await startServe(files, ['--plugins', folder.path, ...flags]);

  /** On a connection of its own. */
  async function send(path: string, { protocol = 'HTTP/1.1', host = 'app.test', headers = {}, body = undefined } = {}) {
    const method = body === undefined ? 'GET' : 'POST';
    if (protocol === 'HTTP/1.1') return request(port, path, { method, headers: { host, ...headers }, body });
    return fetchHttp2(connectHttp2(port), { ':method': method, ':path': path, ':authority': host, ...headers }, body);
  }

  /** A POST whose body the test writes to `upload`. */
  function stream(protocol: string, path: string, headers = {}) {
    const upload =
      protocol === 'HTTP/2'
        ? connectHttp2(port).request({ ':method': 'POST', ':path': path, ...headers })
        : httpRequest({ host: '127.0.0.1', port, path, method: 'POST', agent: false, headers });
    const response = new Promise((resolve) => {
      upload.on('response', (it) =>
        resolve(protocol === 'HTTP/2' ? { status: it[':status'], body: upload } : { status: it.statusCode, body: it }),
      );
    });
    return { upload: upload.on('error', () => {}), response };
  }

  return {
    ...serve,
    port,
    send,
    stream,
    plugins: folder,
    apply: (...next) => serve.write('objects.json', asFile(next)),
    /** The log lines with this message. */
    logged: (message: string) =>
      serve.printed.stderr
        .split('\n')
        .slice(0, -1)
        .filter((line) => line.startsWith('{'))
        .map((line) => JSON.parse(line))
        .filter(({ msg }) => msg === message),
  };
}
