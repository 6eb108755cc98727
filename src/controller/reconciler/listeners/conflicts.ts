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
   * The listeners that go on a socket. If several listeners of one object have the same hostname, none is served,
   * but the first still holds the hostname, so that their clients never reach a wider listener.
   */
  needsSocket: Set<string>;
}

type SupportedListener = DraftListener & { protocol: Protocol };

interface Port {
  /** With more than one, no listener can use the port. */
  firstBytes: Set<Protocol['firstBytes']>;
  hostnames: Set<string>;
}

/**
 * `groups` holds each object's listeners, in order of precedence. Between objects the earlier wins. Within one there
 * is no winner: the Gateway API rejects all that are not distinct.
 */
export function findConflicts(groups: readonly (readonly DraftListener[])[]): Conflicts {
  const conflicts: Conflicts = { problems: new Map(), needsSocket: new Set() };
  const ports = new Map<string, Port>();
  for (const group of groups) {
    const candidates: SupportedListener[] = [];
    for (const listener of group.filter(hasProtocol)) {
      const problem = conflictWithEarlier(listener, ports.get(portOf(listener)));
      if (problem) conflicts.problems.set(listener.key, problem);
      else candidates.push(listener);
    }
    for (const listener of candidates) {
      const siblings = candidates.filter((other) => other !== listener && portOf(other) === portOf(listener));
      const problem = conflictWithSiblings(listener, siblings);
      if (problem) conflicts.problems.set(listener.key, problem);

      const port = ports.get(portOf(listener)) ?? { firstBytes: new Set(), hostnames: new Set() };
      if (problem?.reason !== 'ProtocolConflict' && !port.hostnames.has(listener.hostname)) {
        conflicts.needsSocket.add(listener.key);
      }
      port.firstBytes.add(listener.protocol.firstBytes);
      port.hostnames.add(listener.hostname);
      ports.set(portOf(listener), port);
    }
  }
  return conflicts;
}

function hasProtocol(listener: DraftListener): listener is SupportedListener {
  return listener.protocol !== undefined;
}

function portOf({ protocol, port }: SupportedListener): string {
  return portKey(protocol.transport, port);
}

/** The winner is not named: it may belong to another team. */
function conflictWithEarlier(listener: SupportedListener, port: Port | undefined): Problem | undefined {
  if (!port) return undefined;
  const winner = 'the Gateway or an older ListenerSet';
  if (port.firstBytes.size > 1 || !port.firstBytes.has(listener.protocol.firstBytes)) {
    return protocolConflict(listener, winner);
  }
  return port.hostnames.has(listener.hostname) ? hostnameConflict(listener, winner) : undefined;
}

function conflictWithSiblings(
  listener: SupportedListener,
  siblings: readonly SupportedListener[],
): Problem | undefined {
  const incompatible = siblings.find(({ protocol }) => protocol.firstBytes !== listener.protocol.firstBytes);
  if (incompatible) return protocolConflict(listener, `listener "${incompatible.name}"`);
  const duplicate = siblings.find(({ hostname }) => hostname === listener.hostname);
  return duplicate && hostnameConflict(listener, `listener "${duplicate.name}"`);
}

function protocolConflict({ port, protocol }: SupportedListener, other: string): Problem {
  const cause = `${other} uses ${port} for a protocol that cannot share it with ${protocol.name}; choose another port`;
  return { reason: 'ProtocolConflict', field: ['port'], cause };
}

function hostnameConflict({ port, protocol }: SupportedListener, other: string): Problem {
  const reason = 'HostnameConflict';
  if (protocol.firstBytes === 'opaque') {
    return {
      reason,
      field: ['port'],
      cause: `${other} also listens for ${protocol.name} on ${port}; choose another port`,
    };
  }
  const cause = `${other} has the same hostname on port ${port}; choose another hostname or port`;
  return { reason, field: ['hostname'], cause };
}
