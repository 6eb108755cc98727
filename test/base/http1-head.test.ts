import { expect, test } from 'vitest';
import { COMMON_NAMES, commonNameAt } from '../../src/base/http/common-names.ts';
import { HeadScanner, headOf } from '../../src/base/http/head-scanner.ts';
import { parseRequest } from '../../src/base/http/http1-messages.ts';

const lines = (...all) => all.map((line) => `${line}\r\n`).join('');
const headersOf = (...all) => parseRequest(headOf(lines('GET / HTTP/1.1', ...all, '')), 100).request.headers;

test('the scanner refuses exactly the control characters, wherever in a word they stand', () => {
  for (let before = 0; before < 9; before++) {
    const refused = [];
    for (let byte = 0; byte < 256; byte++) {
      const text = lines(`A:${'\xffaaaaaaa'.slice(0, before)}${String.fromCharCode(byte)}bbbbbbbb`, '');
      try {
        expect(new HeadScanner(100).scan(Buffer.from(text, 'latin1'), 0, text.length)).toBe(text.length);
      } catch {
        refused.push(byte);
      }
    }
    expect(refused).toEqual([...Array(32).keys(), 127].filter((byte) => byte !== 9));
  }
});

test('a common name is recognized in any case, and not with any other character changed', () => {
  const nameIn = (text) => commonNameAt(headOf(lines(text, '')).bytes, 0);
  const wrong = [];
  for (const name of COMMON_NAMES) {
    expect([nameIn(`${name}:`), nameIn(`${name.toUpperCase()}: a`), nameIn(name)]).toEqual([name, name, undefined]);
    for (let at = 0; at <= name.length; at++) {
      for (let byte = 32; byte < 256; byte++) {
        const line = `${name.slice(0, at)}${String.fromCharCode(byte)}${`${name}:`.slice(at + 1)}`;
        const found = nameIn(line);
        if (found !== undefined && !line.toLowerCase().startsWith(`${found}:`)) wrong.push(line);
      }
    }
  }
  expect(wrong).toEqual([]);
});

test('lines are passed on in their order and spelling, around those that are removed, added or tidied', () => {
  const headers = headersOf(
    ...['ACCEPT: a', 'X-Own: b', 'Host: a.test', 'Cookie: c', 'X-Gone: d', 'Via: e', 'Age:f', 'Vary:  g', 'Etag: h '],
    ...['Date:\ti', 'Empty:', 'Blank: ', 'Last: j'],
  );
  headers.remove('x-gone');
  headers.append('x-new', 'k', 'X-New');
  expect(headers.toLines()).toBe(
    lines('ACCEPT: a', 'X-Own: b', 'Cookie: c', 'Via: e', 'Age: f', 'Vary: g', 'Etag: h', 'Date: i') +
      lines('Empty: ', 'Blank: ', 'Last: j', 'X-New: k'),
  );
  const written = [];
  headers.takeWhere((name) => name.startsWith('a')).forEachWritten((...parts) => written.push(parts));
  expect(written).toEqual([
    ['accept', 'a', 'ACCEPT'],
    ['age', 'f', 'Age'],
  ]);
});
