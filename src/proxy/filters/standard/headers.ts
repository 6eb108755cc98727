import type { Headers } from '../../../base/http/headers.ts';
import type { HeaderEdits } from '../../../table/filter.ts';
import type { LiveFilter } from '../filter.ts';

export function requestHeadersFilter({ set, add, remove }: HeaderEdits): LiveFilter {
  const host = set.find(([name]) => name.toLowerCase() === 'host');
  const blocksUpgrades = remove.includes('upgrade');
  const edit = compileEdits({ set: set.filter((entry) => entry !== host), add, remove });
  return {
    onRequest({ request }) {
      if (host) request.authority = host[1];
      if (blocksUpgrades) request.upgrade = undefined;
      edit(request.headers);
      return undefined;
    },
  };
}

export function responseHeadersFilter(edits: HeaderEdits): LiveFilter {
  const edit = compileEdits(edits);
  return { onResponse: (_exchange, response) => edit(response.headers) };
}

function compileEdits({ set, add, remove }: HeaderEdits): (headers: Headers) => void {
  const removed = [...remove, ...set.map(([name]) => name.toLowerCase())];
  const appended = [...set, ...add].map(([written, value]) => ({ name: written.toLowerCase(), value, written }));
  return (headers) => {
    headers.removeAll(removed);
    for (const { name, value, written } of appended) {
      headers.append(name, value, written);
      // RFC 6265, 5.4: a request has one Cookie header.
      if (name === 'cookie') headers.set(name, headers.get(name) ?? value, written);
    }
  };
}
