// Writes the third-party notices for the packages that the bundle holds.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
const LICENSE_FILE = /^(?:(?:un)?licen[cs]e|copying|copyright|notice)/i;
const RULE = '='.repeat(80);

/** Dependencies that a package's own build inlined, which esbuild therefore cannot see. */
const INLINED = { 'jsonpath-plus': ['jsep', '@jsep-plugin/assignment', '@jsep-plugin/regex'] };

const read = (...path) => readFileSync(join(...path), 'utf8').trim();

/** `files` are the bundled source files, relative to `root`. Throws if a package has no licence text. */
export function thirdPartyNotices(root, files) {
  const folders = new Set(files.flatMap((file) => PACKAGE_FOLDER.exec(file) ?? []));
  const sections = new Map();
  for (const folder of folders) {
    const { name, version, license } = JSON.parse(read(root, folder, 'package.json'));
    for (const inlined of INLINED[name] ?? []) folders.add(`node_modules/${inlined}`);
    const texts = licenseTexts(root, folder, name);
    if (texts.length === 0) throw new Error(`${name} has no licence file; add its text in scripts/notices/notices.mjs`);
    sections.set(`${name}@${version}`, [`License: ${license}`, ...texts].join('\n\n'));
  }
  return [
    'Headgate includes the third-party software listed below.',
    'It also includes schemas generated from the CRDs of the Kubernetes Gateway API,\n' +
      'Copyright The Kubernetes Authors, under the Apache License 2.0 (see LICENSE).',
    ...[...sections.keys()].sort().map((id) => `${RULE}\n${id}\n${sections.get(id)}`),
    '',
  ].join('\n\n');
}

function licenseTexts(root, folder, name) {
  const files = readdirSync(join(root, folder)).filter((file) => LICENSE_FILE.test(file));
  const texts = files.sort().map((file) => read(root, folder, file));
  if (name === 'wasmoon') texts.push(read(root, 'scripts/notices/lua.txt'));
  if (name === '@bufbuild/protobuf') {
    // This package states its two licences only in source headers, which refer to the Apache License by URL.
    const header = (file) => /^(?:\/\/.*\n)+/.exec(read(root, folder, 'dist/esm/wire', file))[0];
    const headers = ['binary-encoding.js', 'varint.js'].map((file) => header(file).replace(/^\/\/ ?/gm, ''));
    texts.push(...headers, read(root, 'LICENSE'));
  }
  return texts;
}
