// Sessions in the cookie of ingress-nginx, so that those which it began carry over.
import { hash, randomUUID } from 'node:crypto';
import type { Response } from '../../base/http/message.ts';
import type { Request } from '../../base/http/request.ts';
import type { KeyedCookie } from '../../table/route.ts';
import { type Addressed, Rendezvous } from './balancing/rendezvous.ts';
import type { LiveEndpoint } from './endpoint.ts';

/** See https://www.chromium.org/updates/same-site/incompatible-clients. */
const MISHANDLES_SAME_SITE = /Chrome\/[4-6]\d\.|CPU (?:iPhone )?OS 12_/;
/** For each endpoint, how many keys are tried in search of one that leads to a given endpoint. */
const TRIES_PER_ENDPOINT = 16;

/** One request's session. */
export interface KeyedSession {
  /** Where the request should go, if that is decided. */
  endpoint: LiveEndpoint | undefined;
  /** Whether it goes there even if that fails. */
  pinned: boolean;
  /** Sets the cookie, unless the client's leads to the endpoint that answered. */
  setCookie(response: Response, answered: LiveEndpoint, secure: boolean): void;
}

/** Relates keys to the endpoints that one backend has at one time. */
interface KeyMap {
  endpointOf(key: string): LiveEndpoint | undefined;
  /** `suggested` is kept if it leads there. */
  keyOf(endpoint: LiveEndpoint, suggested: string): string | undefined;
}

const md5 = (text: string): string => hash('md5', text);

export class KeyedSessions {
  /** By the backend's index. */
  readonly #backends: readonly ({ name: string; id: string; maps: WeakMap<object, KeyMap> } | undefined)[];

  constructor(
    private readonly cookie: { name: string; path: string },
    private readonly spec: KeyedCookie,
  ) {
    this.#backends = spec.names.map((name) =>
      name ? { name, id: md5(md5(name) + name), maps: new WeakMap() } : undefined,
    );
  }

  /** The index of the backend that the request's cookie names, or -1. */
  backendOf(request: Request): number {
    const [, id] = this.#read(request);
    return id ? this.#backends.findIndex((backend) => backend?.id === id) : -1;
  }

  /** Nothing if that backend has no sessions. */
  open(request: Request, index: number, endpoints: readonly LiveEndpoint[]): KeyedSession | undefined {
    const backend = this.#backends[index];
    if (!backend) return undefined;
    const { mode, changeOnFailure } = this.spec;
    const { name, id, maps } = backend;
    const keys = maps.get(endpoints) ?? (mode === 'persistent' ? namingKeys(endpoints, name) : hashedKeys(endpoints));
    maps.set(endpoints, keys);
    const [sentKey, sentId] = this.#read(request);
    // Other rules' backends may share the cookie. Its key serves them all, or each would keep replacing it.
    const moved = sentId !== id && this.backendOf(request) >= 0;
    const kept = sentKey && !moved ? keys.endpointOf(sentKey) : undefined;
    const newKey = kept ? '' : randomUUID();
    return {
      endpoint: kept ?? keys.endpointOf(newKey),
      // An endpoint without weight is terminating, and may be gone already.
      pinned: kept !== undefined && kept.fullWeight > 0 && !changeOnFailure,
      setCookie: (response, answered, secure) => {
        const key = answered === kept ? undefined : keys.keyOf(answered, newKey || randomUUID());
        if (key) response.headers.append('set-cookie', this.#format(`${key}|${id}`, request, secure), 'Set-Cookie');
      },
    };
  }

  #read(request: Request): (string | undefined)[] {
    return request.cookie(this.cookie.name)?.split('|', 2) ?? [];
  }

  #format(value: string, request: Request, overTls: boolean): string {
    const { expires, maxAge, domain, secure, sameSite, conditionalSameSite } = this.spec;
    const omitsSameSite =
      sameSite === 'None' && conditionalSameSite && mishandlesSameSite(request.header('user-agent'));
    const parts = [
      `${this.cookie.name}=${value}`,
      expires !== undefined && `Expires=${new Date(Date.now() + expires * 1000).toUTCString()}`,
      maxAge !== undefined && `Max-Age=${maxAge}`,
      domain && `Domain=${domain}`,
      `Path=${this.cookie.path}`,
      (secure || overTls) && 'Secure',
      'HttpOnly',
      sameSite && !omitsSameSite && `SameSite=${sameSite}`,
    ];
    return parts.filter(Boolean).join('; ');
  }
}

function namingKeys(endpoints: readonly LiveEndpoint[], backend: string): KeyMap {
  const keyOf = ({ address }: LiveEndpoint): string => md5(backend + address);
  const byKey = new Map(endpoints.map((endpoint) => [keyOf(endpoint), endpoint]));
  return { endpointOf: (key) => byKey.get(key), keyOf };
}

/** Health does not count, so that every thread and replica agrees on a key's endpoint. */
function hashedKeys(endpoints: readonly LiveEndpoint[]): KeyMap {
  const members = endpoints.flatMap((endpoint): (Addressed & { endpoint: LiveEndpoint })[] => {
    const { address, fullWeight: weight, backup } = endpoint;
    return weight > 0 && !backup ? [{ address, weight, endpoint }] : [];
  });
  const rendezvous = new Rendezvous(members);
  const endpointOf = (key: string): LiveEndpoint | undefined => rendezvous.findOnce(key)?.endpoint;
  return {
    endpointOf,
    keyOf(endpoint, suggested) {
      for (let i = 0; i < TRIES_PER_ENDPOINT * members.length; i++) {
        const key = i === 0 ? suggested : `${suggested}.${i}`;
        if (endpointOf(key) === endpoint) return key;
      }
      return undefined;
    },
  };
}

function mishandlesSameSite(agent = ''): boolean {
  const safariOnMojave = agent.includes('Mac OS X 10_14') && agent.includes('Safari') && !agent.includes('Chrome');
  return safariOnMojave || MISHANDLES_SAME_SITE.test(agent);
}
