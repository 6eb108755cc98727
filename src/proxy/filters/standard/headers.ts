import type { Headers } from '../../../base/http/headers.ts';
import type { HeaderEdits } from '../../../table/filter.ts';
import type { LiveFilter } from '../filter.ts';

export function requestHeadersFilter(edits: HeaderEdits): LiveFilter {
  const host = edits.set.find(([name]) => name === 'host')?.[1];
  const others = { ...edits, set: edits.set.filter(([name]) => name !== 'host') };
  return {
    onRequest({ request }) {
      if (host !== undefined) request.authority = host;
      edit(request.headers, others);
      return undefined;
    },
  };
}

export function responseHeadersFilter(edits: HeaderEdits): LiveFilter {
  return { onResponse: (_exchange, response) => edit(response.headers, edits) };
}

function edit(headers: Headers, { set, add, remove }: HeaderEdits): void {
  for (const name of remove) headers.remove(name);
  for (const [name, value] of set) headers.set(name, value);
  for (const [name, value] of add) {
    headers.append(name, value);
    // RFC 6265, 5.4: a request has one Cookie header.
    if (name === 'cookie') headers.set(name, headers.get(name) ?? value);
  }
}
