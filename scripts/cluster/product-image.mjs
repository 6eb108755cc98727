// Builds the repository's Dockerfile: with Docker where there is one, and otherwise with Buildah.
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CACHE, installTools } from '../tools.mjs';
import { run } from './command.mjs';
import { hasDocker } from './engine.mjs';
import { nodeImage } from './fixture-images.mjs';
import { cachedArchive, digest } from './image-cache.mjs';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const REPOSITORY = 'localhost/headgate';

/** The tag is a digest of the build's inputs, so an unchanged checkout builds once. */
export async function productImage(checkout = ROOT) {
  const base = (await hasDocker()) ? undefined : await nodeImage();
  const inputs = buildContext(checkout).flatMap((file) => [file, readFileSync(join(checkout, file))]);
  const tag = digest(base?.archive ?? '', ...inputs).slice(0, 16);
  const name = `${REPOSITORY}:${tag}`;
  const archive = await cachedArchive(tag, (output, scratch) =>
    base ? buildWithBuildah({ checkout, name, base, output, scratch }) : buildWithDocker(checkout, name, output),
  );
  return { name, repository: REPOSITORY, tag, archive };
}

function buildContext(checkout) {
  const included = readFileSync(join(checkout, '.dockerignore'), 'utf8').match(/(?<=^!).+/gm);
  return ['Dockerfile', ...included].flatMap((path) => filesUnder(checkout, path)).sort();
}

function filesUnder(checkout, path) {
  if (!statSync(join(checkout, path)).isDirectory()) return [path];
  return readdirSync(join(checkout, path)).flatMap((name) => filesUnder(checkout, join(path, name)));
}

async function buildWithDocker(checkout, name, output) {
  await run(['docker', 'build', '--tag', name, checkout]);
  await run(['docker', 'save', '--output', output, name]);
}

async function buildWithBuildah({ checkout, name, base, output, scratch }) {
  const { env } = installTools('podman');
  const store = join(CACHE, 'buildah');
  const buildah = (...args) => run(['buildah', `--root=${store}`, `--runroot=${store}-run`, ...args], { env });
  await buildah('pull', `docker-archive:${base.archive}`);
  const volumes = (await npmSettings(scratch)).map((volume) => `--volume=${volume}`);
  const options = ['--layers', '--pull-never', '--isolation=chroot', `--build-arg=BASE=${base.name}`];
  await buildah('build', ...options, ...volumes, `--tag=${name}`, checkout);
  await buildah('push', name, `docker-archive:${output}:${name}`);
}

/** Volumes that let `npm ci` in the build reach packages as it does outside: same registry, CAs and cache. */
async function npmSettings(scratch) {
  const setting = async (name) => (await run(['npm', 'config', 'get', name])).trim();
  const [registry, cache, cafile] = await Promise.all(['registry', 'cache', 'cafile'].map(setting));
  const authorities = [cafile, process.env.NODE_EXTRA_CA_CERTS].find((file) => file && existsSync(file));
  const lines = [`registry=${registry}`, 'cache=/npm-cache', 'prefer-offline=true', 'update-notifier=false'];
  const volumes = [`${join(scratch, 'npmrc')}:/root/.npmrc:ro`, `${cache}:/npm-cache`];
  if (authorities) {
    lines.push('cafile=/npm-ca.crt');
    volumes.push(`${authorities}:/npm-ca.crt:ro`);
  }
  writeFileSync(join(scratch, 'npmrc'), lines.join('\n'));
  return volumes;
}
