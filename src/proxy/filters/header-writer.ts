import { usualSpelling } from '../../base/http/header-names.ts';
import type { Headers } from '../../base/http/headers.ts';
import type { Request } from '../../base/http/request.ts';
import { isAuthority, isFramingHeader } from '../../base/http/syntax.ts';
import { compileTemplate, type Expand } from '../../table/compile-template.ts';
import type { HeaderTemplates } from '../../table/filter.ts';
import { isReservedHeader } from '../../table/forwarded.ts';
import type { VariableSource } from '../../table/variables.ts';
import { errorReply, type LocalReply } from '../http/message/local-reply.ts';

interface Entry {
  readonly name: string;
  readonly written: string;
  /** Whether it replaces a header that no client can have sent, under this name or an alias. */
  readonly replacesReserved: boolean;
  readonly expand: Expand;
  /** Holds a value only during a write, which then needs no array. */
  value: string;
}

/** Writes headers from templates. It leaves out framing headers, which only the proxy writes. */
export class HeaderWriter {
  readonly #entries: Entry[] = [];
  /** The other headers that are replaced. */
  readonly #replaced: string[] = [];
  #host: Expand | undefined = undefined;

  constructor({ set, add = [] }: Pick<HeaderTemplates, 'set' | 'add'>) {
    const lastSet = new Map(set.map(([written], i) => [written.toLowerCase(), i]));
    for (const [i, [written, template]] of [...set, ...add].entries()) {
      const name = written.toLowerCase();
      const expand = compileTemplate(template, 'header');
      if (name === 'host') this.#host = expand;
      if (name === 'host' || isFramingHeader(name)) continue;
      // Of two that set one header, the last wins.
      if (i < (lastSet.get(name) ?? 0)) continue;
      const replacesReserved = i < set.length && isReservedHeader(name);
      if (i < set.length && !replacesReserved) this.#replaced.push(name);
      this.#entries.push({ name, written: usualSpelling(written), replacesReserved, expand, value: '' });
    }
  }

  /** Also sets `Host`, unless that comes out empty. Returns the reply for one that is not valid. */
  writeRequest(request: Request, source: VariableSource): LocalReply | undefined {
    const host = this.#host?.(source);
    if (host && host !== source.request.sentAuthority && !isAuthority(host)) {
      return errorReply(400, 'http_request_error', 'the Host that a template gives is not valid');
    }
    if (host) request.authority = host;
    this.write(request.headers, source);
    return undefined;
  }

  write(headers: Headers, source: VariableSource): void {
    const entries = this.#entries;
    // All are expanded first, since one may read a header that another replaces.
    for (const entry of entries) entry.value = entry.expand(source);
    headers.removeAll(this.#replaced);
    for (const entry of entries) {
      const { name, written, value } = entry;
      entry.value = '';
      if (entry.replacesReserved) {
        if ((headers.get(name) ?? '') === value) continue;
        headers.remove(name);
      }
      if (value === '') continue;
      headers.append(name, value, written);
      // RFC 6265, 5.4: a request has one Cookie header.
      if (name === 'cookie') headers.set(name, headers.get(name) ?? value, written);
    }
  }
}
