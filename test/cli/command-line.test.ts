import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CLI, startProcess, tempFolder } from '../support/serve.ts';

async function headgate(...args) {
  const { exited, printed } = startProcess(process.execPath, [CLI, ...args], { cwd: tempFolder().path });
  return { code: await exited, ...printed };
}

test("--version prints the package's version", async () => {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  expect(await headgate('--version')).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

test.each([[[]], [['serve']], [['run']], [['check']], [['explain']], [['plugins']]])(
  'the help for %j has examples',
  async (command) => {
    expect(await headgate(...command, '--help')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(new RegExp(`^Usage: headgate ${command}.*Examples:\n  headgate ${command}`, 's')),
    });
  },
);

test.each(['serve', 'run', 'proxy', 'check', 'explain', 'status'])(
  'the manual names every flag of %s',
  async (command) => {
    const pages = ['cli', 'check', 'explain'].map((name) => new URL(`../../docs/${name}.md`, import.meta.url));
    const manual = pages.map((page) => readFileSync(page, 'utf8')).join('');
    const flags = (await headgate(command, '--help')).stdout.match(/(?<=^ {2}(?:-[^h], )?)--[\w-]+/gm);
    expect(flags.filter((flag) => !manual.includes(`\`${flag}`))).toEqual([]);
  },
);

test.each([
  [['serv'], 'serve'],
  [['serve', '.', '--thread', '2'], '--threads'],
])('%j gets a suggestion', async (args, meant) => {
  expect(await headgate(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(`Did you mean ${meant}?`) });
});

test.each([
  [['--controller-name', 'internal'], 'a lower-case domain and a path'],
  [['--controller-name', `example.com/${'a'.repeat(242)}`], 'up to 253 characters'],
  [['--ingress-status'], '--ingress-status has no effect alone'],
  [['--watch-namespaces', ''], 'at least one namespace'],
  [['--watch-namespaces', 'shop,*'], 'leave the flag out'],
])('run with a bad %j is refused', async (args, cause) => {
  const refusal = { code: 1, stderr: expect.stringContaining(cause) };
  expect(await headgate('run', '--kubeconfig', 'missing', ...args)).toMatchObject(refusal);
});

test.each([
  [[], "missing required argument 'path'"],
  [['nowhere'], 'nowhere: no such file or folder'],
  [['-'], 'cannot read standard input'],
  [['.', '--threads', '0'], 'a whole number from 1'],
  [['.', '--drain-delay', '5'], 'a duration with its unit'],
  [['.', '--bind', '127.0.0.1:80'], 'an IP address with no port'],
  [['.', '--bind', '192.0.2.1'], 'this machine has no such address'],
  [['.', '--metrics', '127.0.0.1:99999'], 'an address and a port'],
  [['.', '--trust-forwarded-host'], 'list the proxies in --trusted-proxies'],
  [['.', '--ingress-class', 'nginx'], 'needs --ingress-gateway'],
  [['.', '--ingress-snippets'], '--ingress-snippets has no effect alone'],
  [['.', '--ingress-gateway', 'web'], 'a namespace and a name'],
  [['.', '--log-level', 'loud'], 'debug, info, warn'],
])('serve %j is refused in one line', async (args, cause) => {
  const { code, stdout, stderr } = await headgate('serve', ...args);
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toMatch(/^error: .*\n$/);
  expect(stderr).toContain(cause);
});
