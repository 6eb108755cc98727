// A hostname here is exact, `*.suffix`, or empty for any.

/** Whether some host matches both. */
export function hostnamesIntersect(a: string, b: string): boolean {
  return covers(a, b) || covers(b, a);
}

/** The hostnames that intersect another. It takes linear time, as ListenerSets can add thousands to one port. */
export function overlappingHostnames(hostnames: ReadonlySet<string>): Set<string> {
  const overlapping = new Set<string>();
  for (const hostname of hostnames) {
    const labels = hostname.split('.');
    const wider = labels.map((_, index) => (index === 0 ? '' : `*.${labels.slice(index).join('.')}`));
    for (const other of wider) {
      if (other !== hostname && hostnames.has(other)) overlapping.add(hostname).add(other);
    }
  }
  return overlapping;
}

function covers(wide: string, narrow: string): boolean {
  return wide === '' || wide === narrow || (wide.startsWith('*.') && narrow.endsWith(wide.slice(1)));
}
