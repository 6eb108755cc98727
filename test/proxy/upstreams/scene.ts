import { expect } from 'vitest';
import { gateway, httpRoute, startProxy, upstream, upstreamRef } from '../../support/proxy.ts';

/** A proxy whose one rule leads to the Upstream `app`. */
export function startUpstream(servers, spec = {}, { rule = {}, ...settings } = {}) {
  const route = httpRoute('app', [{ backendRefs: [upstreamRef('app')], ...rule }]);
  return startProxy([gateway(), upstream('app', servers, spec), route], settings);
}

/** For requests in a row, the backend that answered each, or else the status. */
export async function answers(proxy, count, options = {}, path = '/') {
  const seen = [];
  for (let i = 0; i < count; i++) {
    const { headers, status } = await proxy.request(path, options);
    seen.push(headers['x-backend'] ?? status);
  }
  return seen;
}

export async function endpoints(proxy, name = 'app') {
  return (await proxy.health.upstreams()).find((each) => each.name === name).endpoints;
}

export const states = async (proxy, name?) => (await endpoints(proxy, name)).map(({ state }) => state);

export const eventually = (read) => expect.poll(read, { timeout: 15_000 });
