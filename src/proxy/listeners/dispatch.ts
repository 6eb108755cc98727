import { declinesPassthrough } from '../../table/passthrough.ts';
import { Exchange, type ExchangeContext } from '../exchange/exchange.ts';
import { Http1Downstream } from '../http/http1/downstream.ts';
import { DownstreamSession } from '../http/http2/downstream-session.ts';
import type { RequestHandler } from '../http/message/peers.ts';
import type { Channel, ChannelListener } from '../network/channel.ts';
import type { ClientConnection } from '../network/client-connection.ts';
import { readClientHello } from '../network/client-hello.ts';
import type { PresentedCertificate } from '../network/presented-certificate.ts';
import { readProxyHeader } from '../network/proxy-protocol.ts';
import type { HandshakeResult } from '../network/tls-terminator.ts';
import type { Meters } from '../observation/meters.ts';
import type { ListenerGroup } from '../routing/listener-group.ts';
import type { Router } from '../routing/router.ts';
import type { TlsHosts } from '../routing/tls-hosts.ts';
import { passThrough, relay } from '../tcp-udp/relay.ts';
import { SignIns } from '../upstreams/sign-ins.ts';
import { closeOnError, peek } from './peek.ts';

/** Enough of HTTP/2's preface to tell it from every HTTP/1.1 method. */
const HTTP2_PREFIX = 'PRI ';
/** A fatal `unrecognized_name` alert (RFC 6066, 3). */
const UNRECOGNIZED_NAME = Buffer.from([21, 3, 3, 0, 2, 2, 112]);

/** Identifies a new connection's client and protocol, and hands the connection to that protocol's handler. */
export class Dispatcher {
  constructor(
    private readonly meters: Meters,
    private readonly context: ExchangeContext,
    private readonly router: Router,
    private readonly tlsHosts: TlsHosts,
  ) {}

  dispatch(connection: ClientConnection, group: ListenerGroup): void {
    if (!group.settings.proxyProtocol.has(connection.clientAddress)) this.#open(connection, group);
    else peek(connection, (bytes) => this.#openProxied(bytes, connection, group));
  }

  /** Ends a connection whose host now asks with other authorities. Its next request would only get 421. */
  reviewAuthorities(connection: ClientConnection, group: ListenerGroup): void {
    const { serverName, certificate } = connection;
    if (serverName === undefined) return;
    const listener = group.listeners.forServerName(serverName);
    if (listener && this.tlsHosts.authorities(listener, serverName) !== certificate?.authorities) connection.shutdown();
  }

  /** The header is required, because guessing would let a client behind the load balancer forge one. */
  #openProxied(bytes: Buffer, connection: ClientConnection, group: ListenerGroup): boolean {
    const { channel, network } = connection;
    const header = readProxyHeader(bytes);
    if (header.state === 'incomplete') return false;
    if (header.state === 'invalid') {
      network.log.debug({ client: connection.clientAddress }, 'refused a connection: no valid PROXY protocol header');
      channel.destroy();
      return true;
    }
    if (header.address !== undefined) connection.setProxiedAddress(header.address, header.destinationPort);
    channel.putBack(bytes.subarray(header.length));
    this.#open(connection, group);
    return true;
  }

  #open(connection: ClientConnection, group: ListenerGroup): void {
    connection.useTrust(group.settings);
    switch (group.opening) {
      case 'http':
        peek(connection, (bytes) => this.#openHttp(bytes, connection, group));
        break;
      case 'tls':
        peek(connection, (bytes) => this.#openTls(bytes, connection, group));
        break;
      case 'raw':
        closeOnError(connection, () => relay(connection, group, group.listeners.forServerName(''), '', this.meters));
    }
  }

  #openHttp(bytes: Buffer, connection: ClientConnection, group: ListenerGroup): boolean {
    const start = bytes.toString('latin1', 0, HTTP2_PREFIX.length);
    if (start !== HTTP2_PREFIX && HTTP2_PREFIX.startsWith(start)) return false;
    this.#serveHttp(connection, group, start === HTTP2_PREFIX).onBytes(bytes);
    return true;
  }

  #openTls(bytes: Buffer, connection: ClientConnection, group: ListenerGroup): boolean {
    const { channel } = connection;
    const hello = readClientHello(bytes);
    if (hello.state === 'incomplete') return false;
    if (hello.state === 'invalid') {
      channel.destroy();
      return true;
    }
    const { serverName } = hello;
    const listener = group.listeners.forHandshake(serverName);
    if (!listener) {
      this.#refuseHandshake(channel, group);
      return true;
    }
    channel.putBack(bytes);
    const passthrough = this.tlsHosts.passthrough(listener, serverName);
    const rule = passthrough && this.router.rule(passthrough.route, passthrough.rule);
    if (
      passthrough &&
      !declinesPassthrough(listener.spec, serverName, rule?.route.namespace, listener.routes, this.router)
    ) {
      passThrough(connection, group, listener, rule, serverName, this.meters);
      return true;
    }
    const terminator = this.tlsHosts.terminator(listener, serverName);
    if (!terminator) {
      relay(connection, group, listener, serverName, this.meters);
      return true;
    }
    const onSecure = ({ alpnProtocol }: HandshakeResult, certificate?: PresentedCertificate): void => {
      // The CAs may have changed during the handshake.
      if (!group.listeners.forServerName(serverName)?.validatesClientsLike(listener)) connection.shutdown();
      connection.serverName = serverName;
      connection.certificate = certificate;
      this.reviewAuthorities(connection, group);
      if (listener.spec.protocol !== 'TLS') this.#serveHttp(connection, group, alpnProtocol === 'h2');
      else closeOnError(connection, () => relay(connection, group, listener, serverName, this.meters));
    };
    terminator.handshake(channel, serverName, onSecure, bytes);
    return true;
  }

  /** An alert tells an HTTPS client more, but the conformance suite wants a TLS listener to reject by closing. */
  #refuseHandshake(channel: Channel, group: ListenerGroup): void {
    this.meters.connection(group, undefined, undefined);
    if (group.hasTlsListener) {
      channel.destroy();
    } else {
      channel.write(UNRECOGNIZED_NAME);
      channel.end();
    }
  }

  #serveHttp(connection: ClientConnection, group: ListenerGroup, http2: boolean): ChannelListener {
    const { context } = this;
    const signIns = new SignIns(connection);
    const handler: RequestHandler = {
      createExchange: (request, downstream, headBytes) =>
        new Exchange(request, downstream, connection, group, context, signIns, headBytes),
      onInvalidRequest(error) {
        for (const observer of group.settings.observers) observer.refused?.(group, connection.clientAddress, error);
      },
    };
    const protocol = http2 ? new DownstreamSession(connection, handler) : new Http1Downstream(connection, handler);
    connection.channel.listener = protocol;
    connection.handOver(protocol);
    return protocol;
  }
}
