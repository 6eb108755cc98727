import { toBytes } from '../../../../base/lua/machine.ts';

/** A JSON value as a Lua expression. */
export function luaLiteral(value: unknown): string {
  if (value === null) return 'nil';
  if (typeof value === 'string') return `"${toBytes(value).replace(/["\\\r\n]/g, decimalEscape)}"`;
  // JSON may spell a number that is too large for a double.
  if (typeof value !== 'object') return String(value).replace('Infinity', '1e999');
  // Items without keys would each take up one of a function's 255 registers while the next is built.
  const fields = Array.isArray(value)
    ? value.map((item, index) => `[${index + 1}]=${luaLiteral(item)}`)
    : Object.entries(value).map(([key, member]) => `[${luaLiteral(key)}]=${luaLiteral(member)}`);
  return `{${fields.join(',')}}`;
}

function decimalEscape(character: string): string {
  return `\\${String(character.charCodeAt(0)).padStart(3, '0')}`;
}
