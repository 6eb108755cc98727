import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import type { Logger } from '../../base/telemetry/logger.ts';
import type { KeyPair } from '../../table/listener.ts';

/** Where Debian and Alpine, Fedora, openSUSE, and macOS and the BSDs keep their CAs. */
const BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const DIRECTORY = '/etc/ssl/certs';
const CERTIFICATE = /-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END (?:TRUSTED )?CERTIFICATE-----/g;

/** The system's CAs, read on first use. Loading them into a context is slow, so a thread's upstreams share each one. */
export class SystemTrust {
  #authorities: string[] | undefined;
  /** By the certificate that we present. */
  readonly #contexts = new Map<string, SecureContext>();

  constructor(private readonly log: Logger) {}

  get authorities(): string[] {
    this.#authorities ??= readSystemAuthorities(process.env, this.log);
    return this.#authorities;
  }

  context(identity?: KeyPair): SecureContext {
    const certificate = identity?.certificate ?? '';
    const context = this.#contexts.get(certificate) ?? this.unsharedContext(identity);
    this.#contexts.set(certificate, context);
    return context;
  }

  /** For a certificate that no Gateway has, which `keepIdentities` would not be told of when it is replaced. */
  unsharedContext(identity: KeyPair | undefined): SecureContext {
    return createSecureContext({ ca: this.authorities, cert: identity?.certificate, key: identity?.key });
  }

  /** Drops the contexts that present any other certificate. */
  keepIdentities(certificates: ReadonlySet<string>): void {
    for (const certificate of this.#contexts.keys()) {
      if (certificate !== '' && !certificates.has(certificate)) this.#contexts.delete(certificate);
    }
  }
}

/**
 * As in OpenSSL, `SSL_CERT_FILE` replaces the system's bundle, and `SSL_CERT_DIR` its directory. Node's own list stands
 * in for the bundle on a system that has none, but never for a file that was named and cannot be read.
 */
export function readSystemAuthorities(env: NodeJS.ProcessEnv, log: Logger, bundles = BUNDLES): string[] {
  const readable = (path: string, read: (path: string) => string[]): string[] => {
    try {
      return read(path);
    } catch (error) {
      log.warn({ path, detail: String(error) }, 'CA certificates could not be read, so they are not trusted');
      return [];
    }
  };
  const bundle = env.SSL_CERT_FILE || bundles.find((path) => existsSync(path));
  const directories = env.SSL_CERT_DIR ? env.SSL_CERT_DIR.split(delimiter) : [DIRECTORY].filter(existsSync);
  const files = [bundle, env.NODE_EXTRA_CA_CERTS, ...directories.flatMap((path) => readable(path, filesIn))];
  const found = files.flatMap((path) => (path ? readable(path, certificatesIn) : []));
  return [...new Set(bundle ? found : [...rootCertificates, ...found])];
}

function filesIn(directory: string): string[] {
  const paths = readdirSync(directory).map((name) => join(directory, name));
  return paths.filter((path) => existsSync(path) && statSync(path).isFile());
}

function certificatesIn(file: string): string[] {
  return readFileSync(file, 'latin1').match(CERTIFICATE) ?? [];
}
