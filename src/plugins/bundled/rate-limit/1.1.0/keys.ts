import type { Fault, Request } from 'headgate/plugin';
import { claimAt } from '../../../auth/claims.ts';
import { faultIf } from '../../config.ts';
import { memoize } from '../../memoize.ts';
import { addressKeys, checkKeyHeader, type Limit } from '../limit.ts';

export interface KeyConfig extends Limit {
  keyBy?: string[];
}

/** Returns nothing if the request lacks this part. */
type KeyPart = (request: Request) => unknown;

const PLAIN_PARTS: ReadonlyMap<string, KeyPart> = new Map<string, KeyPart>([
  ['address', () => undefined],
  ['global', () => 'all'],
  // Requests that match no route count as one more route.
  ['route', ({ route }) => (route ? [route.kind, route.namespace, route.name] : 'none')],
  ['rule', ({ route }) => (route ? [route.kind, route.namespace, route.name, route.ruleName ?? route.rule] : 'none')],
]);
const NAMED_PART = /^(header|claim):(\S.*)$/;
const NOT_A_PART = 'must be address, route, rule, global, header:NAME or claim:NAME';

export function checkKeyBy({ keyBy, header }: KeyConfig): Fault[] {
  if (!keyBy) return [];
  return [
    ...faultIf(header, 'header', `cannot be combined with keyBy; add header:${header} to that`),
    ...keyBy.flatMap((part, index) => {
      const [, type, name] = NAMED_PART.exec(part) ?? [];
      if (type === 'header') return checkKeyHeader(`keyBy[${index}]`, name);
      return faultIf(!type && !PLAIN_PARTS.has(part), `keyBy[${index}]`, NOT_A_PART);
    }),
  ];
}

/** Maps a request to its bucket's key, or to nothing if its client is exempt. */
export function requestKeys(config: KeyConfig): (request: Request) => string | undefined {
  const { header, keyBy = [header ? `header:${header}` : 'address'] } = config;
  const parts = keyBy.map(compilePart);
  const keyOfAddress = addressKeys(config);

  function keyOf(clientAddress: string, values: readonly unknown[]): string | undefined {
    const address = keyOfAddress(clientAddress);
    // The address stands in for a part that is missing. A value is wrapped, so that it cannot pass for an address.
    return address && JSON.stringify(values.map((value) => (isMissing(value) ? address : [value])));
  }

  if (keyBy.length === 1 && keyBy[0] === 'address') {
    const keyOfClient = memoize((clientAddress) => keyOf(clientAddress, [undefined]));
    return ({ clientAddress }) => keyOfClient(clientAddress);
  }
  return (request) =>
    keyOf(
      request.clientAddress,
      parts.map((part) => part(request)),
    );
}

function compilePart(part: string): KeyPart {
  const [, type, name = ''] = NAMED_PART.exec(part) ?? [];
  if (type === 'header') return ({ headers }) => headers.get(name);
  return PLAIN_PARTS.get(part) ?? (({ claims }) => claimAt(claims, name));
}

function isMissing(value: unknown): boolean {
  return value === undefined || value === null || value === '';
}
