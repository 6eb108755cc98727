import type { Problem } from '../../resources/problem.ts';
import type { DraftListener } from './listener.ts';
import type { Protocol } from './protocols.ts';

/** A port as clients see it, such as `TCP/443`. */
export function portKey(transport: string, port: number): string {
  return `${transport}/${port}`;
}

export interface Conflicts {
  /** By listener key. */
  problems: Map<string, Problem>;
  /**
   * The listeners that get a place on a socket. Where one object's listeners clash over a hostname, none is served,
   * but the first keeps the place, so that their clients never reach a wider listener.
   */
  seated: Set<string>;
}

type Contender = DraftListener & { protocol: Protocol };

interface Port {
  /** With more than one, the port is of no use to anybody. */
  openings: Set<Protocol['opening']>;
  hostnames: Set<string>;
}

/**
 * `groups` holds each object's listeners, in order of precedence. Between objects the earlier wins. Within one there
 * is no winner: the Gateway API rejects all that are not distinct.
 */
export function findConflicts(groups: readonly (readonly DraftListener[])[]): Conflicts {
  const conflicts: Conflicts = { problems: new Map(), seated: new Set() };
  const ports = new Map<string, Port>();
  for (const group of groups) {
    const contenders: Contender[] = [];
    for (const listener of group.filter(hasProtocol)) {
      const problem = conflictWithEarlier(listener, ports.get(portOf(listener)));
      if (problem) conflicts.problems.set(listener.key, problem);
      else contenders.push(listener);
    }
    for (const listener of contenders) {
      const siblings = contenders.filter((other) => other !== listener && portOf(other) === portOf(listener));
      const problem = conflictWithSiblings(listener, siblings);
      if (problem) conflicts.problems.set(listener.key, problem);

      const port = ports.get(portOf(listener)) ?? { openings: new Set(), hostnames: new Set() };
      if (problem?.reason !== 'ProtocolConflict' && !port.hostnames.has(listener.hostname)) {
        conflicts.seated.add(listener.key);
      }
      port.openings.add(listener.protocol.opening);
      port.hostnames.add(listener.hostname);
      ports.set(portOf(listener), port);
    }
  }
  return conflicts;
}

function hasProtocol(listener: DraftListener): listener is Contender {
  return listener.protocol !== undefined;
}

function portOf({ protocol, port }: Contender): string {
  return portKey(protocol.transport, port);
}

/** The winner is not named: it may belong to another team. */
function conflictWithEarlier(listener: Contender, port: Port | undefined): Problem | undefined {
  if (!port) return undefined;
  const winner = 'the Gateway or an older ListenerSet';
  if (port.openings.size > 1 || !port.openings.has(listener.protocol.opening)) {
    return protocolConflict(listener, winner);
  }
  return port.hostnames.has(listener.hostname) ? hostnameConflict(listener, winner) : undefined;
}

function conflictWithSiblings(listener: Contender, siblings: readonly Contender[]): Problem | undefined {
  const alien = siblings.find(({ protocol }) => protocol.opening !== listener.protocol.opening);
  if (alien) return protocolConflict(listener, `listener "${alien.name}"`);
  const twin = siblings.find(({ hostname }) => hostname === listener.hostname);
  return twin && hostnameConflict(listener, `listener "${twin.name}"`);
}

function protocolConflict({ port, protocol }: Contender, other: string): Problem {
  const cause = `${other} uses ${port} for a protocol that cannot share it with ${protocol.name}; choose another port`;
  return { reason: 'ProtocolConflict', field: ['port'], cause };
}

function hostnameConflict({ port, protocol }: Contender, other: string): Problem {
  const reason = 'HostnameConflict';
  if (protocol.opening === 'opaque') {
    return {
      reason,
      field: ['port'],
      cause: `${other} also listens for ${protocol.name} on ${port}; choose another port`,
    };
  }
  const cause = `${other} has the same hostname on port ${port}; choose another hostname or port`;
  return { reason, field: ['hostname'], cause };
}
