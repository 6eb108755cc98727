// The forms of the values of annotations, and of the ConfigMap's keys.
import { createSecureContext } from 'node:tls';
import { parseSubnet } from '../../../../base/addresses/cidr-set.ts';
import { MAX_TIMER_MS } from '../../../../base/duration.ts';
import { isFramingHeader, isToken } from '../../../../base/http/syntax.ts';
import type { Template } from '../../../../table/template.ts';
import { searchPattern } from './patterns.ts';
import { parseTemplate } from './variables.ts';

export interface ValueType<T> {
  /** Completes "it must be". */
  expects: string;
  /** Undefined for text that is not valid. `defined` are the variables that snippets set. */
  parse(text: string, defined: readonly string[]): T | undefined;
}

const TRUE = /^(?:1|t|T|true|True|TRUE)$/;
const FALSE = /^(?:0|f|F|false|False|FALSE)$/;
const SECONDS_IN = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800, M: 2_592_000, y: 31_536_000 };
const DNS_NAME = /^(?:\*\.)?[a-z\d_-]+(?:\.[a-z\d_-]+)*$/;

export function valueType<T>(expects: string, parse: ValueType<T>['parse']): ValueType<T> {
  return { expects, parse };
}

export function matching(form: RegExp, expects: string): ValueType<string> {
  return valueType(expects, (text) => (form.test(text) ? text : undefined));
}

/** In any case. */
export function oneOf<const T extends string>(...words: T[]): ValueType<T> {
  return valueType(`one of ${words.join(', ')}`, (text) => words.find((it) => it.toLowerCase() === text.toLowerCase()));
}

export function integer(least: number, most: number): ValueType<number> {
  return valueType(`a whole number from ${least} to ${most}`, (text) =>
    /^\+?\d+$/.test(text) && Number(text) >= least && Number(text) <= most ? Number(text) : undefined,
  );
}

/** Valid only if every item is. */
export function listOf<T>(item: ValueType<T>, separator: string | RegExp = ','): ValueType<T[]> {
  return valueType(`a list, each item ${item.expects}`, (text, defined) => {
    const texts = text.split(separator).flatMap((it) => it.trim() || []);
    const items = texts.flatMap((it) => item.parse(it, defined) ?? []);
    return items.length > 0 && items.length === texts.length ? items : undefined;
  });
}

/** Text that `form` admits, and whose variables are known. */
export function templateOf(form: RegExp, expects: string): ValueType<Template> {
  return valueType(`${expects}, with only variables that Headgate knows`, (text, defined) => {
    const parsed = form.test(text) ? parseTemplate(text, defined) : undefined;
    return Array.isArray(parsed) ? parsed : undefined;
  });
}

/** In seconds, from nginx's form, such as `90` or `1h30m`. */
export function parseTime(text: string): number | undefined {
  if (!/^(?=.)(?:\d{1,9}(?:ms|[smhdwMy]))*\d{0,9}$/.test(text)) return undefined;
  const parts = [...text.matchAll(/(\d+)(ms|\D)?/g)];
  return parts.reduce((sum, [, count, unit = 's']) => sum + Number(count) * SECONDS_IN[unit as 's'], 0);
}

export const BOOLEAN = valueType('true or false', (text) =>
  TRUE.test(text) ? true : FALSE.test(text) ? false : undefined,
);
export const ON_OFF = valueType('on or off', (text) => (/^(?:on|off)$/.test(text) ? text === 'on' : undefined));
export const COUNT = integer(0, 1_000_000);
export const SECONDS = integer(0, 2 ** 31 - 1);
export const STATUS = integer(400, 599);
export const ANY_TEXT = valueType('text', (text) => text);
export const LINE = matching(/^\P{Cc}*$/u, 'one line');
export const TEMPLATE = templateOf(/^\P{Cc}*$/u, 'one line');
export const URL_TEMPLATE = templateOf(
  /^(?:https?|\$\w+|\$\{\w+\}):\/\/[^\s\p{Cc}/?#][^\s\p{Cc}]*$/u,
  'an http or https URL',
);
export const URL_OR_PATH = templateOf(/^(?:(?:https?|\$\w+|\$\{\w+\}):\/)?\/[^\s\p{Cc}]*$/u, 'a URL or a path');
export const TOKEN = valueType('a name with no space or separator', (text) => (isToken(text) ? text : undefined));
export const OBJECT = matching(/^(?:[a-z\d-]+\/)?[a-z\d.-]+$/, 'a name, or namespace/name');
export const HOST_HEADER = templateOf(/^[\w.:${}[\]-]+$/, 'a host');

export const HEADER_NAME = valueType('the name of a header, other than Host and those of the connection', (text) =>
  isToken(text) && !isFramingHeader(text.toLowerCase()) && text.toLowerCase() !== 'host' ? text : undefined,
);

export const HOSTNAME = valueType('a hostname', (text) =>
  DNS_NAME.test(text.toLowerCase()) ? text.toLowerCase() : undefined,
);

/** In milliseconds. */
export const TIMEOUT = valueType('a whole number of seconds, with no unit', (text) =>
  /^\d+$/.test(text) && Number(text) > 0 ? Math.min(Number(text) * 1000, MAX_TIMER_MS) : undefined,
);

/** In bytes. */
export const SIZE = valueType('a number of bytes, which may end in k, m or g', (text) => {
  const [, digits, unit = ''] = /^(\d{1,15})([bkmg])?$/i.exec(text) ?? [];
  return digits
    ? Math.min(Number(digits) * 1024 ** 'bkmg'.indexOf(unit.toLowerCase()), Number.MAX_SAFE_INTEGER)
    : undefined;
});

export const NETWORK = valueType('an address or a network such as 192.0.2.0/24', (text) =>
  parseSubnet(text) && !text.includes('%') ? text : undefined,
);
export const NETWORKS = listOf(NETWORK);
export const EVERYWHERE = ['0.0.0.0/0', '::/0'];

/** One that may match anywhere. */
export const PATTERN = valueType('a regular expression that RE2 accepts', (text) => {
  const { pattern, problem } = searchPattern(text, false);
  return problem ? undefined : pattern;
});

export const CIPHER_LIST = valueType("a list in OpenSSL's syntax that selects a cipher", (text) => {
  if (!/^[\w!+:@-]+$/.test(text)) return undefined;
  try {
    createSecureContext({ ciphers: text });
    return text;
  } catch {
    return undefined;
  }
});

export const TLS_PROTOCOLS = listOf(oneOf('SSLv2', 'SSLv3', 'TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'), /\s+/);

/** Such as `200 202 10m, 401 5m`. Gives milliseconds by status. */
export const CACHE_LIFETIMES = valueType('a list of statuses, each group followed by a time', (text) => {
  const lifetimes: [status: number, lifetime: number][] = [];
  for (const group of text.split(',')) {
    const statuses = group.trim().split(/\s+/);
    const seconds = parseTime(statuses.pop() ?? '');
    if (seconds === undefined || statuses.some((it) => !/^[1-5]\d\d$/.test(it))) return undefined;
    for (const status of statuses.length > 0 ? statuses : [200]) lifetimes.push([Number(status), seconds * 1000]);
  }
  return lifetimes;
});
