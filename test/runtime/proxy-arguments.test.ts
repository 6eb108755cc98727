import { Command } from 'commander';
import { expect, test } from 'vitest';
import { createLogger } from '../../src/base/telemetry/logger.ts';
import { addProxyOptions } from '../../src/cli/proxy-options.ts';
import { addRunOptions } from '../../src/cli/run-options.ts';
import { proxyArguments } from '../../src/runtime/proxy-arguments.ts';
import { resolveTracing } from '../../src/runtime/tracing-settings.ts';

const parse = (add, args) => add(new Command()).exitOverride().parse(args, { from: 'user' }).opts();

function launch(flags, env = {}) {
  const logged = [];
  const log = createLogger('warn', { write: (line) => logged.push(line) });
  const options = parse(addRunOptions, flags);
  const install = { hostname: 'a.b.svc', pluginsDigest: undefined, tracing: resolveTracing(options, env, log) };
  const args = proxyArguments(options, install, log);
  return { args, logged, options, proxy: parse(addProxyOptions, ['--controller=[fd00::1]:9444', ...args]) };
}

test("a proxy gets the controller's settings for traffic, but not those that are sized for its Pod", () => {
  const { options, proxy } = launch([
    ...['--access-log', '--otlp-endpoint=http://collector:4318', '--trace-ratio=0', '--log-level=warn'],
    ...['--trusted-proxies=10.0.0.0/8,fd00::/8', '--trust-forwarded-host', '--proxy-protocol=10.1.0.0/16'],
    ...['--drain-delay=0', '--drain-timeout=1m30s', '--allow-local-upstreams', '--threads=8', '--bind=10.0.0.1'],
    ...['--limit=idleTimeout=1.5s', '--limit=headBytes=256Ki', '--limit=memoryBytes=4Gi'],
  ]);
  const same = 'accessLog otlpEndpoint traceRatio logLevel trustedProxies trustForwardedHost proxyProtocol drainDelay';
  for (const name of [...same.split(' '), 'drainTimeout', 'allowLocalUpstreams']) {
    expect(proxy[name], name).toEqual(options[name] ?? 'set');
  }
  expect([proxy.limit, proxy.threads, proxy.bind]).toEqual([{ idleTimeout: 1500, headBytes: 262_144 }, 1, undefined]);
});

test('an OTLP endpoint from the environment is passed on', () => {
  const { proxy } = launch([], { OTEL_EXPORTER_OTLP_ENDPOINT: 'https://collector', OTEL_TRACES_SAMPLER_ARG: '0.1' });
  expect(proxy).toMatchObject({ otlpEndpoint: 'https://collector', traceRatio: 0.1 });
});

test.each(['https://user:hunter2@collector/v1/traces', 'https://collector/v1/traces?key=hunter2', 'https://c/hunter2'])(
  'the OTLP endpoint %s reaches neither the arguments nor the log',
  (url) => {
    const { args, logged } = launch([], { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: url });
    expect([...args, ...logged].join()).not.toContain('hunter2');
    expect(logged).toEqual([expect.stringContaining('dedicated proxies do not get the OTLP endpoint')]);
  },
);
