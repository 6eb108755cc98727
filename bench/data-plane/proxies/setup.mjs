// What the proxies have in common.
//
// Equal: one core, the certificate, pooled backend connections, X-Forwarded-For, -Proto, -Host and -Port, and a line in
// a file for each request. All but Traefik, which has no setting for it, also make a request ID, send it and log it.
//
// Not equal: Headgate has 1,000 routes and keeps metrics, and a peer has one route and keeps none. Headgate logs JSON,
// and a peer its usual text. nginx and Headgate batch their log lines, which HAProxy and Traefik cannot. Each brings its
// own TLS library. With `bare`, no proxy logs, and a peer adds only X-Forwarded-For.
import { closeSync, openSync } from 'node:fs';
import { LAYOUTS } from '../../manifests.mjs';
import { freePorts } from '../../processes.mjs';

/** The small request goes to this many routes in turn, spread evenly through the table. */
export const ROUTES_IN_USE = 10;
export const PEER_TARGETS = Array.from({ length: ROUTES_IN_USE }, (_, i) => LAYOUTS.hosts(i));

export const listenerPorts = () => freePorts('http', 'https', 'grpc', 'tcp');

/** Gives `start` the `stdio` that sends a program's standard output to a file. */
export async function printingTo(file, start) {
  const output = openSync(file, 'w');
  try {
    return await start(['ignore', output, 'pipe']);
  } finally {
    closeSync(output);
  }
}
