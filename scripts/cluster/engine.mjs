// The container engine that testcontainers talks to: the user's Docker, or else a private Podman service.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installTools } from '../tools.mjs';
import { eventually, run } from './command.mjs';
import { Sandbox } from './sandbox.mjs';

export async function hasDocker() {
  if (process.env.HEADGATE_DOCKER === 'off') return false;
  if (!process.env.DOCKER_HOST && !existsSync('/var/run/docker.sock')) return false;
  return run(['docker', 'info']).then(
    () => true,
    () => false,
  );
}

/** `env` points testcontainers at the engine, and `run` runs a command where it reaches the mapped ports. */
export async function startEngine() {
  if (await hasDocker()) {
    return { env: {}, run, load: (image) => run(['docker', 'load', '--input', image.archive]), stop: async () => {} };
  }
  const { env } = installTools('podman');
  const folder = mkdtempSync(join(tmpdir(), 'headgate-podman-'));
  const sandbox = await Sandbox.start({ folder, env });
  const socket = join(folder, 'podman.sock');
  const podman = [
    'podman',
    `--root=${join(folder, 'storage')}`,
    '--runroot=/run/podman-storage',
    '--storage-driver=vfs',
    '--runtime=runc',
    // There is no systemd in the sandbox.
    '--cgroup-manager=cgroupfs',
    '--events-backend=file',
  ];
  // Podman keeps its locks here, and would share them with the host's own.
  await sandbox.run(['mount', '-t', 'tmpfs', 'none', '/dev/shm']);
  sandbox.daemon([...podman, 'system', 'service', '--time=0', `unix://${socket}`]);
  await eventually('Podman', () => run(['curl', '--fail', '--unix-socket', socket, 'http://podman/_ping']));
  return {
    env: {
      DOCKER_HOST: `unix://${socket}`,
      TESTCONTAINERS_HOST_OVERRIDE: '127.0.0.1',
      // Ryuk's image cannot be pulled, and the end of the sandbox removes every container.
      TESTCONTAINERS_RYUK_DISABLED: 'true',
    },
    run: (command) => sandbox.run(command),
    load: (image) => sandbox.run([...podman, 'load', '--input', image.archive]),
    async stop() {
      await sandbox.stop();
      rmSync(folder, { recursive: true });
    },
  };
}
