import { encodeByte } from '../../../base/http/decoded-path.ts';
import type { Headers } from '../../../base/http/headers.ts';
import { absoluteLocation } from '../../../table/compile-steps.ts';
import { compileTemplate } from '../../../table/compile-template.ts';
import type { BackendUrls } from '../../../table/filter.ts';
import type { Template } from '../../../table/template.ts';
import type { VariableSource } from '../../../table/variables.ts';
import type { LiveFilter } from '../filter.ts';

const REFRESH_URL = /(url=)(.*)/i;
const COOKIE_DOMAIN = /(;\s*domain\s*=\s*\.?)([^;\s]*)/gi;
const COOKIE_PATH = /(;\s*path\s*=\s*)([^;]*)/gi;

/** Gives `undefined` for a text that it leaves alone. */
type Replace = (text: string, source: VariableSource) => string | undefined;

export function backendUrlsFilter({ location, cookieDomain, cookiePath }: BackendUrls): LiveFilter {
  const url = location && replaceStart(location);
  const domain = cookieDomain && replaceDomain(cookieDomain);
  const path = cookiePath && replaceStart(cookiePath);
  return {
    onResponse(exchange, { headers }) {
      if (exchange.repliedLocally) return;
      if (url) {
        edit(headers, 'location', (value) => {
          const replaced = url(value, exchange);
          return replaced === undefined ? value : absoluteLocation(replaced, exchange);
        });
        edit(headers, 'refresh', (value) =>
          value.replace(REFRESH_URL, (_, start: string, text: string) => start + (url(text, exchange) ?? text)),
        );
      }
      if (domain) editCookies(headers, COOKIE_DOMAIN, domain, exchange);
      if (path) editCookies(headers, COOKIE_PATH, path, exchange);
    },
  };
}

function replaceStart(spec: { from: Template; to: Template }): Replace {
  const [from, to] = [compileTemplate(spec.from), compileTemplate(spec.to, 'url')];
  return (text, source) => {
    const start = from(source);
    return text.startsWith(start) ? to(source) + text.slice(start.length) : undefined;
  };
}

function replaceDomain(spec: { from: Template; to: Template }): Replace {
  const [from, to] = [compileTemplate(spec.from), compileTemplate(spec.to, 'url')];
  return (text, source) =>
    text.toLowerCase() === withoutDot(from(source)).toLowerCase() ? withoutDot(to(source)) : undefined;
}

function withoutDot(domain: string): string {
  return domain.startsWith('.') ? domain.slice(1) : domain;
}

/** A semicolon from a variable would begin another attribute. */
function editCookies(headers: Headers, attribute: RegExp, replace: Replace, source: VariableSource): void {
  const change = (_: string, start: string, text: string): string =>
    start + (replace(text, source)?.replace(/;/g, encodeByte) ?? text);
  edit(headers, 'set-cookie', (cookie) => cookie.replace(attribute, change));
}

function edit(headers: Headers, wanted: string, change: (value: string) => string): void {
  headers
    .takeWhere((name) => name === wanted)
    ?.forEachWritten((name, value, written) => void headers.append(name, change(value), written));
}
