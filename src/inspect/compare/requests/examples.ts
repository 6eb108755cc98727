// A witness as a request that `curl` or `explain` takes.
import type { Question } from '../../explain/question.ts';
import type { Example } from '../changes/change.ts';
import type { Extras } from './witnesses.ts';

export interface Origin {
  /** A key of each side's ports. */
  portKey: string;
  scheme: 'http' | 'https' | 'tls' | 'tcp' | 'udp';
  /** Absent if it is only assumed. */
  port: number | undefined;
  host: string;
}

const DEFAULT_PORTS: Readonly<Record<Origin['scheme'], number>> = { http: 80, https: 443, tls: 443, tcp: 0, udp: 0 };

export function exampleOf(
  { scheme, host, port }: Origin,
  path: string,
  { method, grpc, headers, query }: Extras,
): Example {
  const authority = port === undefined || port === DEFAULT_PORTS[scheme] ? host : `${host}:${port}`;
  const target = query.length > 0 ? `${path}?${query.join('&')}` : path;
  const url = `${grpc ? scheme.replace('http', 'grpc') : scheme}://${authority}${target}`;
  return { url, ...(method && { method }), ...(headers.length > 0 && { headers }) };
}

/** A URL of `tcp` or `udp` needs a port, even a made-up one. */
export function questionOf({ port, scheme }: Origin, example: Example): Question {
  return port === undefined && DEFAULT_PORTS[scheme] === 0 ? { url: `${example.url}:1` } : example;
}
