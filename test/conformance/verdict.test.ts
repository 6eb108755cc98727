import { describe, expect, test } from 'vitest';
import { PROFILES, reportFaults, testFaults, UNLISTED } from '../../conformance/verdict.mjs';

const passed = { name: 'HTTPRouteWeight', outcome: 'PASS', output: [] };
const skipped = (name, feature) => ({
  name,
  outcome: 'SKIP',
  output: [`Skipping ${name}: suite does not support ${feature}`],
});

describe("a conformance run's tests", () => {
  test('may skip only the mesh and the stated features', () => {
    const tests = [passed, skipped('MeshBasic', 'Mesh'), skipped('GatewayInfrastructure', 'GatewayInfrastructure')];
    expect(testFaults(tests, 'shared')).toEqual([]);
    expect(testFaults([...tests, skipped('HTTPRouteCORS', 'HTTPRouteCORS')], 'shared')).toEqual([
      'HTTPRouteCORS was skipped, because HTTPRouteCORS is not claimed.',
    ]);
  });

  test('may skip only the mesh with dedicated proxies', () => {
    expect(testFaults([passed, skipped('GatewayInfrastructure', 'GatewayInfrastructure')], 'dedicated')).toHaveLength(
      1,
    );
  });

  test.each(['FAIL', 'unfinished'])('fail with an outcome of %s', (outcome) => {
    expect(testFaults([{ ...passed, outcome }], 'shared')).toEqual(['HTTPRouteWeight failed.']);
  });

  test('fail if none ran', () => {
    expect(testFaults([], 'shared')).toEqual(['No test ran.']);
  });
});

describe("a conformance run's report", () => {
  const report = (extended, names = PROFILES) => ({
    profiles: names.map((name) => ({
      name,
      core: { result: 'success' },
      extended: { result: 'success', ...extended },
    })),
  });

  test('passes when it agrees with the GatewayClass', () => {
    const extended = { supportedFeatures: ['HTTPRouteCORS'], unsupportedFeatures: ['GatewayInfrastructure'] };
    expect(reportFaults(report(extended), [...UNLISTED, 'HTTPRouteCORS'], 'shared')).toEqual([]);
  });

  test.each([
    [
      'an unclaimed feature',
      report({ unsupportedFeatures: ['HTTPRouteCORS'] }),
      UNLISTED,
      /HTTPRouteCORS is not claimed/,
    ],
    ['a claim that the suite does not know', report({}), [...UNLISTED, 'Teleport'], /Teleport is claimed/],
    ['a core feature that the GatewayClass omits', report({}), UNLISTED.slice(1), /Gateway is missing/],
    ['a missing profile', report({}, PROFILES.slice(1)), UNLISTED, /lacks GATEWAY-HTTP/],
    ['a partial result', report({ result: 'partial' }), UNLISTED, /extended: partial/],
  ])('fails for %s', (_, given, claimed, fault) => {
    expect(reportFaults(given, claimed, 'shared')).toContainEqual(expect.stringMatching(fault));
  });
});
