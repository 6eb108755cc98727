import { isUtf8 } from 'node:buffer';
import { UnreadableError } from './problem.ts';

/** Decodes UTF-8 or UTF-16, told apart as in YAML 1.2 §5.2: by the byte order mark, or by where the zero bytes are. */
export function decodeText(bytes: Buffer): string {
  const [first, second] = bytes;
  const bigEndian = (first === 0xfe && second === 0xff) || first === 0;
  if (bigEndian || (first === 0xff && second === 0xfe) || second === 0) {
    const utf32 = bytes.length >= 4 && bytes.readUInt16LE(bigEndian ? 0 : 2) === 0;
    if (utf32 || bytes.length % 2 === 1) throw new UnreadableError('not UTF-8 or UTF-16 text; save it as UTF-8');
    return (bigEndian ? Buffer.from(bytes).swap16() : bytes).toString('utf16le');
  }
  if (isUtf8(bytes)) return bytes.toString();
  const lines = bytes.toString('latin1').split('\n');
  const line = lines.findIndex((text) => !isUtf8(Buffer.from(text, 'latin1'))) + 1;
  throw new UnreadableError('not UTF-8 or UTF-16 text; save it as UTF-8', line);
}
