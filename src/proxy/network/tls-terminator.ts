import { constants, randomBytes, X509Certificate } from 'node:crypto';
import { createServer, type Server, type TLSSocket } from 'node:tls';
import type { ClientValidation, KeyPair } from '../../table/listener.ts';
import { type TlsSettings, withTlsDefaults } from '../../table/listener-tls-settings.ts';
import type { TlsHost } from '../../table/tls-host.ts';
import type { Channel } from './channel.ts';
import { PendingHandshakes } from './pending-handshakes.ts';
import { PresentedCertificate } from './presented-certificate.ts';
import { deriveTicketKeys, KEY_NAME_BYTES, TICKET_LIFETIME, type TicketSecrets } from './ticket-keys.ts';
import { TrustAnchors } from './trust-anchors.ts';
import { dropReferences, NO_HANDSHAKE_TIMER } from './undocumented.ts';

export type HandshakeResult = Pick<TLSSocket, 'alpnProtocol'>;

/** `certificate` is set if a host's `clientAuthorities` asked for one. */
type OnSecure<Result> = (result: Result, certificate?: PresentedCertificate) => void;

type HostSettings = Pick<TlsHost, 'clientAuthorities' | 'ciphers' | 'clientCipherOrder'>;

interface KeyedServer {
  server: Server;
  /** The ticket keys from before and after the last rotation. The server has the current ones. */
  ticketKeys?: { previous: Buffer; current: Buffer };
}

/**
 * Terminates TLS for one listener, or for some of its hosts. It has its own `tls.Server`, because only a server verifies
 * client certificates, and because its ticket keys must change with its CAs and ciphers: a session from another listener,
 * or from before such a change, cannot resume.
 */
export class TlsTerminator {
  /** By the key pairs that they offer. Made on first use, as there may be thousands of listeners. */
  readonly #servers = new Map<string, KeyedServer>();
  readonly #waiting = new PendingHandshakes<OnSecure<TLSSocket>>();
  #leaves: X509Certificate[] | undefined;
  #tickets: { secrets: TicketSecrets; listener: string } | undefined;

  constructor(
    readonly tls: { keyPairs: readonly KeyPair[]; clientValidation?: ClientValidation },
    private readonly offersHttp: boolean,
    private readonly settings: Required<TlsSettings> = withTlsDefaults(),
    private readonly host: HostSettings = {},
  ) {}

  /** One like this, apart from what a host changes. */
  forHost(keyPair: KeyPair | undefined, host: HostSettings): TlsTerminator {
    const tls = keyPair ? { ...this.tls, keyPairs: [keyPair] } : this.tls;
    return new TlsTerminator(tls, this.offersHttp, this.settings, host);
  }

  /** Lets the sessions of `listener` resume on every thread that has the same secrets. Older keys are overwritten. */
  useTicketSecrets(secrets: TicketSecrets, listener: string): void {
    if (secrets === this.#tickets?.secrets) return;
    this.#tickets = { secrets, listener };
    for (const [key, keyed] of this.#servers) this.#setTicketKeys(key, keyed);
  }

  /** Overwrites the ticket keys, which open connections would otherwise keep in memory through every later rotation. */
  retire(): void {
    this.useTicketSecrets({ current: randomBytes(32), previous: undefined }, '');
  }

  /** `channel` has had its ClientHello, `hello`, put back. If the handshake fails, it is closed. */
  handshake(channel: Channel, serverName: string, onSecure: OnSecure<HandshakeResult>, hello?: Buffer): void {
    const { server, ticketKeys } = this.#serverFor(serverName);
    const socket = channel.startHandshake();
    this.#waiting.add(socket, (secure, certificate) => {
      secure.allowHalfOpen = true;
      secure.on('close', dropReferences);
      channel.finishHandshake(secure);
      onSecure(secure, certificate);
    });
    // A client that ends its side cannot finish the handshake. The TLS socket inherits this, and then closes.
    socket.allowHalfOpen = false;
    server.emit('connection', socket);
    // A server has one set of keys. It reads the hello in the tick that it has just queued, and issues new tickets
    // later. So it gets the previous keys for that tick alone, and never encrypts with them.
    if (ticketKeys && hello?.includes(ticketKeys.previous.subarray(0, KEY_NAME_BYTES))) {
      server.setTicketKeys(ticketKeys.previous);
      process.nextTick(() => server.setTicketKeys(ticketKeys.current));
    }
  }

  #serverFor(serverName: string): KeyedServer {
    const chosen = this.#choose(serverName);
    const key = chosen.join();
    const known = this.#servers.get(key);
    if (known) return known;
    const keyed = { server: this.#createServer(this.tls.keyPairs.filter((_, i) => chosen.includes(i))) };
    this.#setTicketKeys(key, keyed);
    this.#servers.set(key, keyed);
    return keyed;
  }

  #setTicketKeys(key: string, keyed: KeyedServer): void {
    if (!this.#tickets) return;
    const { secrets, listener } = this.#tickets;
    const { keyPairs, clientValidation } = this.tls;
    const certificates = keyPairs.map(({ certificate }) => certificate);
    const scope = JSON.stringify([
      listener,
      this.offersHttp,
      key,
      certificates,
      clientValidation,
      this.settings,
      this.host,
    ]);
    const current = deriveTicketKeys(secrets.current, scope);
    keyed.server.setTicketKeys(current);
    keyed.ticketKeys = secrets.previous && { previous: deriveTicketKeys(secrets.previous, scope), current };
  }

  /**
   * Picks the first certificate of each key type among the longest matches of the SNI name: the exact ones, or else the
   * wildcards, or else all. A wildcard stands for one label, so those that match are equally long.
   */
  #choose(serverName: string): number[] {
    if (this.tls.keyPairs.length === 1) return [0];
    this.#leaves ??= this.tls.keyPairs.map(({ certificate }) => new X509Certificate(certificate));
    const all = [...this.#leaves.entries()];
    const matching = (wildcards: boolean) =>
      all.filter(([, leaf]) => serverName !== '' && leaf.checkHost(serverName, { wildcards }) !== undefined);
    const longest = [matching(false), matching(true)].find((matches) => matches.length > 0) ?? all;
    const byType = new Map<string | undefined, number>();
    for (const [i, { publicKey }] of longest) {
      if (!byType.has(publicKey.asymmetricKeyType)) byType.set(publicKey.asymmetricKeyType, i);
    }
    return [...byType.values()];
  }

  #createServer(keyPairs: KeyPair[]): Server {
    const validation = this.tls.clientValidation;
    const { minVersion, maxVersion, ciphers } = this.settings;
    const { clientAuthorities, ciphers: hostCiphers, clientCipherOrder } = this.host;
    const bundles = clientAuthorities === undefined ? validation?.authorities : [clientAuthorities];
    const anchors = bundles && new TrustAnchors(bundles);
    const server = createServer({
      minVersion: `TLSv${minVersion}`,
      maxVersion: `TLSv${maxVersion}`,
      ciphers: (hostCiphers ? [...ciphers.filter((name) => name.startsWith('TLS_')), hostCiphers] : ciphers).join(':'),
      honorCipherOrder: !clientCipherOrder,
      cert: keyPairs.map(({ certificate }) => certificate),
      key: keyPairs.map(({ key }) => key),
      ca: anchors?.forClients(),
      requestCert: anchors !== undefined,
      // A resumed session has no chain to check. Without tickets none resumes, since the server has no cache.
      secureOptions: clientAuthorities === undefined ? undefined : constants.SSL_OP_NO_TICKET,
      rejectUnauthorized: validation?.required ?? false,
      sessionTimeout: TICKET_LIFETIME / 1000,
      // The connection's own deadline limits the handshake.
      handshakeTimeout: NO_HANDSHAKE_TIMER,
      ALPNProtocols: this.offersHttp ? ['h2', 'http/1.1', 'http/1.0'] : undefined,
    });
    server.on('secureConnection', (secure: TLSSocket) => {
      const finish = this.#waiting.take(secure);
      secure.disableRenegotiation();
      // A bad signature leaves an error in OpenSSL's queue, which would fail the next read. This call empties it.
      if (anchors && !secure.authorized) secure.getPeerCertificate();
      if (!finish) secure.destroy();
      else if (!anchors || clientAuthorities === undefined) finish(secure);
      else {
        const certificate = PresentedCertificate.read(secure, clientAuthorities, anchors);
        if (certificate) finish(secure, certificate);
        else secure.destroy();
      }
    });
    server.on('tlsClientError', (_error, secure) => secure.destroy());
    return server;
  }
}
