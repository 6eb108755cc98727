// Bundles the product into dist/. A bundle starts faster and takes less memory than its packages do,
// and the image needs no node_modules.
import { copyFile, rm } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));

// KubeConfig takes two names from this index, which would bring in 700 model classes and 5 MiB of memory.
const withoutKubernetesModels = {
  name: 'without-kubernetes-models',
  setup(bundler) {
    bundler.onLoad({ filter: /client-node.dist.gen.index\.js$/ }, () => ({
      contents: "export * from './configuration.js'; export * from './servers.js';",
    }));
  },
};

await rm(`${root}dist`, { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: { cli: 'src/cli/main.ts', 'proxy-thread': 'src/proxy/threads/thread.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  plugins: [withoutKubernetesModels],
  // node-fetch's fallback for Nodes that have no URL. It loads punycode, which prints a warning among our JSON logs.
  alias: { 'whatwg-url': 'node:url' },
  legalComments: 'linked',
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  logLevel: 'warning',
});
await copyFile(`${root}node_modules/wasmoon/dist/glue.wasm`, `${root}dist/lua.wasm`);
await copyFile(`${root}node_modules/wasmoon/LICENSE`, `${root}dist/lua.wasm.LEGAL.txt`);
