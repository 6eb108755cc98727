// Images that would otherwise be pulled, assembled from this machine's programs. Each is `{ name, archive }`.
import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import { fileURLToPath } from 'node:url';
import { go, installTools } from '../tools.mjs';
import { run } from './command.mjs';
import { cachedArchive, digest } from './image-cache.mjs';

const CONFORMANCE = fileURLToPath(new URL('../../conformance', import.meta.url));
const ECHO = 'registry.k8s.io/gateway-api/conformance/echo-basic';

/** Holds a Pod's namespaces open. */
export function pauseImage() {
  return assemble(['localhost/pause:1'], '', { Entrypoint: ['/bin/sleep', 'infinity'] }, (root) =>
    copyProgram('/bin/sleep', root),
  );
}

/** The conformance suite's backend, built from its source, under the names that the suite's manifests use. */
export function echoImage() {
  const inputs = readFileSync(join(CONFORMANCE, 'go.sum'));
  return assemble([`${ECHO}:v0.2.0`, `${ECHO}:v0.1.0`], inputs, { Entrypoint: ['/echo-basic'] }, (root) =>
    go(['build', '-o', root, 'sigs.k8s.io/gateway-api-conformance-images/echo-basic'], {
      cwd: CONFORMANCE,
      env: { CGO_ENABLED: '0' },
    }),
  );
}

/** Stands in for the Dockerfile's base image: Node 24, npm, a shell and, since it has no apt, jemalloc. */
export function nodeImage() {
  const node = installTools('node24', 'jemalloc').path('node');
  const prefix = dirname(dirname(node));
  const relocate = (file) => file.replace(prefix, '/usr/local');
  return assemble(['localhost/node:24'], prefix, { Env: ['PATH=/usr/local/bin:/usr/bin:/bin'] }, async (root) => {
    const [jemalloc] = (await run(['dpkg-query', '--listfiles', 'libjemalloc2'])).match(/\S+libjemalloc\.so\.2$/m);
    for (const program of [node, '/bin/sh', '/usr/bin/env', jemalloc]) await copyProgram(program, root, relocate);
    cpSync(join(prefix, 'lib/node_modules/npm'), join(root, 'usr/local/lib/node_modules/npm'), { recursive: true });
    symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(root, 'usr/local/bin/npm'));
    for (const folder of ['etc', 'root', 'tmp']) mkdirSync(join(root, folder));
    writeFileSync(join(root, 'etc/passwd'), 'root:x:0:0::/root:/bin/sh\n');
  });
}

/** Holds `files` under /plugins, and the `cp` that the chart copies them out with. */
export function pluginImage(files) {
  return assemble(['localhost/plugins:1'], JSON.stringify(files), { Env: ['PATH=/bin'] }, async (root) => {
    await copyProgram('/bin/cp', root);
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, 'plugins', name)), { recursive: true });
      writeFileSync(join(root, 'plugins', name), text);
    }
  });
}

async function copyProgram(program, root, relocate = (file) => file) {
  const libraries = (await run(['ldd', program])).match(/\/\S+/g).map(normalize);
  // With `dereference`, Node 24 takes a link to a file for a directory.
  for (const file of [program, ...libraries]) cpSync(realpathSync(file), join(root, relocate(file)));
}

/** Makes an image of one layer, from the files that `fill` puts in a folder. */
async function assemble(names, inputs, config, fill) {
  const key = digest(names[0], inputs, readFileSync(fileURLToPath(import.meta.url)));
  const archive = await cachedArchive(key, async (output, scratch) => {
    const root = join(scratch, 'root');
    mkdirSync(root);
    await fill(root);
    await run(['tar', '--create', '--file=layer.tar', `--directory=${root}`, '.'], { cwd: scratch });
    const layer = createHash('sha256').update(readFileSync(join(scratch, 'layer.tar')));
    const documents = {
      'config.json': {
        os: 'linux',
        architecture: process.arch === 'x64' ? 'amd64' : process.arch,
        config,
        rootfs: { type: 'layers', diff_ids: [`sha256:${layer.digest('hex')}`] },
        history: [{ created: new Date().toISOString() }],
      },
      'manifest.json': [{ RepoTags: names, Config: 'config.json', Layers: ['layer.tar'] }],
    };
    for (const [name, content] of Object.entries(documents))
      writeFileSync(join(scratch, name), JSON.stringify(content));
    await run(['tar', '--create', `--file=${output}`, 'layer.tar', ...Object.keys(documents)], { cwd: scratch });
  });
  return { name: names[0], archive };
}
