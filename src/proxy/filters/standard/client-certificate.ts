import { Headers } from '../../../base/http/headers.ts';
import type { ClientCertificate } from '../../../table/filter.ts';
import { compileSearch } from '../../../table/pattern.ts';
import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import type { PresentedCertificate } from '../../network/presented-certificate.ts';
import type { FilterScope, LiveFilter } from '../filter.ts';

const MISDIRECTED = "the connection's handshake did not ask for this host's client certificate";

export function clientCertificateFilter(spec: ClientCertificate, { patternGuard }: FilterScope): LiveFilter {
  const findSubject = spec.subject === undefined ? undefined : compileSearch(spec.subject, patternGuard);
  return {
    onRequest({ client: { serverName, certificate }, request }) {
      // A browser may have reused another host's connection. After a 421, it opens one for this host.
      if (
        serverName !== undefined &&
        (serverName !== request.hostname || certificate?.authorities !== spec.authorities)
      ) {
        return errorReply(421, 'http_request_error', MISDIRECTED);
      }
      const fault = faultOf(certificate, spec);
      if (fault) return refusal(fault, spec);
      if (!findSubject || findSubject(certificate?.variable('ssl_client_s_dn') ?? '', request)) return undefined;
      return errorReply(403, 'http_request_denied', "the client certificate's subject is not allowed");
    },
  };
}

function faultOf(
  certificate: PresentedCertificate | undefined,
  { mode, depth }: ClientCertificate,
): string | undefined {
  if (!certificate || certificate.state === 'none') {
    return mode === 'required' ? 'a client certificate is required' : undefined;
  }
  const { state, intermediates, failure } = certificate;
  if (state === 'verified') return intermediates > depth ? "the client certificate's chain is too long" : undefined;
  if (state === 'unknown issuer' && mode === 'unverified') return undefined;
  return `the client certificate is not valid: ${failure}`;
}

function refusal(fault: string, { errorPage }: ClientCertificate): LocalReply {
  if (errorPage === undefined) return errorReply(400, 'http_request_denied', fault, fault);
  return { status: 302, headers: Headers.of({ location: errorPage }), detail: fault };
}
