import { fitsInField, toFieldValue } from '../../../auth/identity.ts';

/** A name is tried whole, as many are URLs, and then as a path such as `realm_access.roles`. */
export function claimAt(claims: unknown, name: string): unknown {
  return member(claims, name) ?? name.split('.').reduce(member, claims);
}

function member(value: unknown, name: string): unknown {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, name)
    ? Reflect.get(value, name)
    : undefined;
}

/** Whatever a backend could misread is left out: users often choose their own names and groups. */
export function asFieldValue(claim: unknown): string | undefined {
  if (claim === undefined || claim === null) return undefined;
  if (Array.isArray(claim)) {
    const items = claim.map(asFieldValue);
    return items.filter((item) => item !== undefined && !item.includes(',')).join(',');
  }
  const text = typeof claim === 'string' ? claim : JSON.stringify(claim);
  return fitsInField(text) ? toFieldValue(text) : undefined;
}
