import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { GenericContainer, getContainerRuntimeClient, Wait } from 'testcontainers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startEngine } from '../../scripts/cluster/engine.mjs';
import { echoImage } from '../../scripts/cluster/fixture-images.mjs';
import { productImage } from '../../scripts/cluster/product-image.mjs';

/** As the chart runs it. */
class RestrictedContainer extends GenericContainer {
  constructor(image) {
    super(image);
    Object.assign(this.hostConfig, { ReadonlyRootfs: true, CapDrop: ['ALL'], SecurityOpt: ['no-new-privileges'] });
  }
}

const manifests = (backendAddress) => `
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: web}
spec: {gatewayClassName: headgate, listeners: [{name: http, protocol: HTTP, port: 8080}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: echo}
spec: {parentRefs: [{name: web}], rules: [{backendRefs: [{name: echo, port: 3000}]}]}
---
apiVersion: v1
kind: Service
metadata: {name: echo}
spec: {ports: [{port: 3000}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: echo, labels: {kubernetes.io/service-name: echo}}
addressType: IPv4
ports: [{port: 3000}]
endpoints: [{addresses: [${backendAddress}]}]
`;

let engine;
let image;
let backend;
let folder;
let backendLog = '';

beforeAll(async () => {
  image = await productImage();
  const echo = await echoImage();
  engine = await startEngine();
  Object.assign(process.env, engine.env);
  for (const each of [image, echo]) await engine.load(each);

  backend = await new GenericContainer(echo.name)
    .withEnvironment({ POD_NAME: 'backend' })
    .withLogConsumer((stream) => stream.on('data', (text) => (backendLog += text)))
    .withWaitStrategy(Wait.forLogMessage(/listening on port 3000/))
    .start();
  folder = mkdtempSync(join(tmpdir(), 'headgate-image-'));
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, 'web.yaml'), manifests(backend.getIpAddress(backend.getNetworkNames()[0])));
});

afterAll(async () => {
  await backend?.stop();
  await engine?.stop();
  if (folder) rmSync(folder, { recursive: true });
});

const curl = (container, port, path) =>
  engine.run(['curl', '-fsS', `http://${container.getHost()}:${container.getMappedPort(port)}${path}`]);

async function startHeadgate() {
  const container = await new RestrictedContainer(image.name)
    .withCommand(['serve', '/manifests', '--bind=0.0.0.0', '--metrics=:9090'])
    .withBindMounts([{ source: folder, target: '/manifests', mode: 'ro' }])
    .withExposedPorts(8080, 9090)
    // The default strategy dials the mapped ports from this process, which may be outside the engine's network.
    .withWaitStrategy(Wait.forLogMessage(/./))
    .start();
  onTestFinished(() => container.stop());
  await expect.poll(() => curl(container, 9090, '/readyz')).toBeTypeOf('string');
  return container;
}

describe('the image', () => {
  test('runs Node 24 as a user other than root, on a read-only root', async () => {
    const container = await startHeadgate();
    const script = `
      const fs = require('fs');
      const [, user] = /^Uid:\\s+(\\d+)/m.exec(fs.readFileSync('/proc/1/status', 'utf8'));
      fs.writeFile('/app/probe', '', (error) => console.log(JSON.stringify([process.version, user, error?.code])));`;
    const { stdout } = await container.exec(['node', '--eval', script]);
    expect(JSON.parse(stdout)).toEqual([expect.stringMatching(/^v24\./), '65532', 'EROFS']);
  });

  test('proxies to a backend container', async () => {
    const container = await startHeadgate();
    expect(JSON.parse(await curl(container, 8080, '/hello'))).toMatchObject({ path: '/hello', pod: 'backend' });
  });

  test('on SIGTERM, finishes the request in flight and exits with 0', async () => {
    const container = await startHeadgate();
    const handle = (await getContainerRuntimeClient()).container.getById(container.getId());
    const response = curl(container, 8080, '/in-flight?delay=3s');
    await expect.poll(() => backendLog).toContain('/in-flight');

    await handle.kill({ signal: 'SIGTERM' });

    expect(JSON.parse(await response)).toMatchObject({ pod: 'backend' });
    expect(await handle.wait()).toMatchObject({ StatusCode: 0 });
  });
});
