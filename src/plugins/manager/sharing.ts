// Plugins always get the host's copy of these modules, and their own copy of every other.
import Module from 'node:module';
import { fileURLToPath } from 'node:url';

/** Each specifier's file in the built product. */
const SHARED: Readonly<Record<string, string>> = {
  'headgate/plugin': 'plugin.js',
  pino: 'shared-pino.js',
  '@kubernetes/client-node': 'shared-kubernetes.js',
};

/** Applies to the calling thread. The product is a bundle, so only plugins import these modules by name. */
export function shareHostModules(built: string): void {
  const urls = new Map(Object.entries(SHARED).map(([specifier, file]) => [specifier, new URL(file, built).href]));
  if (typeof Module.registerHooks !== 'function') {
    shareOnNode20(urls);
    return;
  }
  Module.registerHooks({
    resolve(specifier, context, next) {
      const url = urls.get(specifier);
      return url ? { url, shortCircuit: true } : next(specifier, context);
    },
  });
}

/** Before Node 22.15, `import` is hooked from a thread of its own, and `require` has no public hook at all. */
function shareOnNode20(urls: ReadonlyMap<string, string>): void {
  const hook = `const urls = new Map(${JSON.stringify([...urls])});
    export const resolve = (specifier, context, next) => next(urls.get(specifier) ?? specifier, context);`;
  Module.register(`data:text/javascript,${encodeURIComponent(hook)}`);

  const resolveFilename = Reflect.get(Module, '_resolveFilename');
  Reflect.set(Module, '_resolveFilename', (specifier: string, ...rest: unknown[]) => {
    const url = urls.get(specifier);
    return url ? fileURLToPath(url) : resolveFilename.call(Module, specifier, ...rest);
  });
}
