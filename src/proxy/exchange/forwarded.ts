import type { Connection } from '../listeners/connection.ts';
import type { Request } from '../message/request.ts';

/** Tells the backend who asked, and how. What the client itself claimed about that is dropped. */
export function setForwarded(request: Request, connection: Connection, scheme: string): void {
  const { headers } = request;
  headers.removeWhere(isForwarded);
  headers.append('x-forwarded-for', connection.clientAddress, 'X-Forwarded-For');
  headers.append('x-forwarded-proto', scheme, 'X-Forwarded-Proto');
  headers.append('x-forwarded-host', request.authority, 'X-Forwarded-Host');
  headers.append('x-forwarded-port', connection.site.portText, 'X-Forwarded-Port');
}

function isForwarded(name: string): boolean {
  switch (name) {
    case 'forwarded':
    case 'x-forwarded-for':
    case 'x-forwarded-proto':
    case 'x-forwarded-host':
    case 'x-forwarded-port':
      return true;
    default:
      return false;
  }
}
