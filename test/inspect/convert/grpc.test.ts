import { once } from 'node:events';
import { expect, test } from 'vitest';
import { convert } from '../../support/convert.ts';
import { connectHttp2, http2Backend } from '../../support/http2.ts';
import { ingress, ingressGateway, path, secret, startIngress } from '../../support/ingress.ts';
import { service } from '../../support/manifests.ts';

const GRPC = { 'backend-protocol': 'GRPC' };
const BASIC = { 'auth-type': 'basic', 'auth-secret': 'users' };

async function grpcService(name: string) {
  const backend = await http2Backend((_, response) =>
    response.writeHead(200, { 'content-type': 'application/grpc', 'x-backend': name }).end(),
  );
  return service(name, [backend]);
}

test('gRPC backends get GRPCRoutes, and each call keeps its backend, its guard and its redirect', async () => {
  const ingresses = [
    ingress('all', GRPC, { paths: [path('/'), path('/shop.Cart/Add', 'other', 'Exact')] }),
    ingress('admin', { ...GRPC, ...BASIC }, { paths: [path('/shop.Admin/', 'other')] }),
    ingress('secure', { ...GRPC, 'force-ssl-redirect': true }, { host: 'secure.test' }),
  ];
  const around = [await grpcService('app'), await grpcService('other'), secret('users', { auth: 'ada:{PLAIN}a' })];
  const proxy = await startIngress([around, ingresses]);
  const session = connectHttp2(proxy.port(80));
  const call = async (host, target, more = {}) => {
    const headers = { ':authority': host, ':method': 'POST', ':path': target, 'content-type': 'application/grpc' };
    const stream = session.request({ ...headers, ...more });
    const [answer] = await once(stream.end().resume(), 'response');
    return answer['x-backend'] ?? answer['grpc-status'] ?? answer[':status'];
  };
  const answers = () =>
    Promise.all([
      ...['/shop.Cart/List', '/shop.Cart/Add', '/shop.Admin/Drop'].map((it) => call('app.test', it)),
      call('app.test', '/shop.Admin/Drop', { authorization: `Basic ${btoa('ada:a')}` }),
      call('secure.test', '/shop.Cart/List'),
    ]);
  const before = await answers();
  expect(before).toEqual(['app', 'other', '16', 'other', 308]);

  const output = await convert([ingressGateway(), around, ingresses]);
  expect(output.stderr).toBe('');
  expect(output.comments('app.test')).toContain('takes only gRPC calls');
  for (const object of output.objects) {
    await proxy.apply([object]);
    expect(await answers(), `${object.kind} ${object.metadata.name}`).toEqual(before);
  }
  await proxy.remove(ingresses);
  expect(await answers()).toEqual(before);
});

test('a host stays if a request that is no gRPC call would get around the guard of a GRPCRoute', async () => {
  const admin = ingress('admin', { ...GRPC, ...BASIC }, { paths: [path('/shop.Admin')] });
  const { unconverted } = await convert([service('app'), ingress('web'), admin]);
  expect(unconverted['app.test']).toMatch(/without its guard.*appProtocol/);
});
