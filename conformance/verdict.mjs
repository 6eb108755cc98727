// The suite succeeds even when it skips tests, so a run is held to more than its exit code.

export const PROFILES = ['GATEWAY-HTTP', 'GATEWAY-GRPC', 'GATEWAY-TLS', 'GATEWAY-TCP', 'GATEWAY-UDP'];

/** By mode, the only features that Headgate may leave unclaimed. */
const UNCLAIMED = {
  // Its test needs proxies in the Gateway's own namespace.
  shared: ['GatewayInfrastructure'],
  dedicated: [],
};

/** Features that must be claimed, though no report lists them: the profiles' core, and two that are in no profile. */
export const UNLISTED = [
  'Gateway',
  'ReferenceGrant',
  'HTTPRoute',
  'GRPCRoute',
  'TLSRoute',
  'TCPRoute',
  'UDPRoute',
  'GRPCRouteNamedRouteRule',
  'GRPCRouteRequestHeaderModifier',
];

export function isMeshTest({ name }) {
  return name.startsWith('Mesh');
}

/** What is wrong with the tests' outcomes, one sentence for each fault. */
export function testFaults(tests, mode) {
  if (!tests.some(({ outcome }) => outcome !== 'SKIP')) return ['No test ran.'];
  return tests.flatMap((test) => {
    if (test.outcome === 'PASS') return [];
    if (test.outcome !== 'SKIP') return [`${test.name} failed.`];
    const feature = /suite does not support (\w+)/.exec(test.output.join('\n'))?.[1];
    if (isMeshTest(test) || UNCLAIMED[mode].includes(feature)) return [];
    return [`${test.name} was skipped${feature ? `, because ${feature} is not claimed` : ''}.`];
  });
}

/** What is wrong with the report of a whole run, given the GatewayClass's `supportedFeatures`. */
export function reportFaults(report, claimed, mode) {
  const faults = [];
  for (const name of PROFILES) {
    const profile = report.profiles?.find((candidate) => candidate.name === name);
    if (!profile) faults.push(`The report lacks ${name}.`);
    for (const level of ['core', 'extended']) {
      const result = profile?.[level]?.result ?? 'success';
      if (result !== 'success') faults.push(`${name} ${level}: ${result}.`);
    }
  }
  const listed = (field) => new Set(report.profiles?.flatMap(({ extended }) => extended?.[field] ?? []));
  const supported = new Set([...UNLISTED, ...listed('supportedFeatures')]);
  const compare = (features, others, fault) =>
    faults.push(...[...features].filter((name) => ![...others].includes(name)).map((name) => `${name} ${fault}.`));
  compare(listed('unsupportedFeatures'), UNCLAIMED[mode], 'is not claimed');
  compare(supported, claimed, "is missing from the GatewayClass's supportedFeatures");
  compare(claimed, supported, 'is claimed, but the report does not list it');
  return faults;
}
