// The URL of an auth service or a mirror. A client must never choose where the call goes.
import { isLocalAddress } from '../../../../base/addresses/local-addresses.ts';
import { isAuthority } from '../../../../base/http/syntax.ts';
import type { OutboundUrl } from '../../../../table/filter.ts';
import type { Template } from '../../../../table/template.ts';
import { withConstants } from '../syntax/variables.ts';
import type { PathScope } from './scope.ts';

/** Over the text of a template in which each variable is `\0name\0`. */
const ORIGIN =
  /^(?:(https?)|\0(?:scheme|pass_access_scheme)\0):\/\/(?:\0(?:host|server_name|http_host|best_http_host)\0|(\[[^\]\0]+\]|[^:/?#\0]+))(?::(\d{1,5})|:\0(?:server_port|pass_port)\0)?(?=$|[/?]|\0(?:request_uri|uri|document_uri)\0)/;
const CLUSTER_NAME = /^([a-z\d-]+)(?:\.([a-z\d-]+)(\.svc(?:\.cluster\.local\.?)?)?)?$/;

/** The URL, or why it cannot be used. `trusted` is for one that the operator wrote. */
export function outboundUrl(scope: PathScope, url: Template, trusted: boolean): OutboundUrl | string {
  const text = withConstants(url, scope.constants)
    .map((part) => (typeof part === 'string' ? part : `\0${part.variable}\0`))
    .join('');
  const [origin, scheme, written, port] = ORIGIN.exec(text) ?? [];
  if (origin === undefined || (written !== undefined && !isAuthority(written)) || Number(port) > 65_535) {
    return 'its host must be a name, an address or $host, with no user, and be followed by a path';
  }
  const hostname = written?.toLowerCase();
  if (hostname === undefined && !scope.hostname)
    return '$host must be a host that the Ingress names; give the rule a host';
  if (hostname !== undefined && !trusted && !scope.inputs.allowExternalName && !isNearby(scope, hostname)) {
    return `${hostname} is outside the cluster, and could be any host; name a Service as NAME.NAMESPACE.svc, or have Headgate run with --allow-external-name`;
  }
  const rest = text.slice(origin.length).replace(/^\?/, '/?').replace(/#.*/s, '');
  const target = rest
    .split('\0')
    .flatMap((part, i): Template => (i % 2 === 1 ? [{ variable: part }] : part ? [part] : []));
  return { scheme: scheme as OutboundUrl['scheme'], hostname, port: port ? Number(port) : undefined, target };
}

/** A Service, or one of the Ingress's own hosts. The proxy's own guard decides on a local address. */
function isNearby({ inputs, fetch, ingress, options }: PathScope, hostname: string): boolean {
  if (hostname === 'localhost' || isLocalAddress(hostname.replace(/^\[|\]$/g, ''))) return true;
  if (ingress.names.some(({ name }) => name === hostname)) return true;
  const [, name, namespace = options.ingress.gateway.split('/')[0], suffix] = CLUSTER_NAME.exec(hostname) ?? [];
  const service = name === undefined ? undefined : fetch.get(inputs.store.Service, `${namespace}/${name}`);
  return service ? service.spec.type !== 'ExternalName' : suffix !== undefined;
}
