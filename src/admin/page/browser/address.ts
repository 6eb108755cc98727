// The view lives in the address's fragment, which no server or referrer gets, so that it can be shared and reloaded.

export interface Question {
  method: string;
  url: string;
  /** One on each line. */
  headers: string;
  /** Empty for any. */
  gateway: string;
}

export interface View {
  text: string;
  troubledOnly: boolean;
  page: number;
  question: Question | undefined;
}

const SECRET_NAME = /auth|code|credential|jwt|key|pass|pwd|secret|sess|sig|ticket|token/i;
/** The second form is a password with a `/`, `?` or `#` that should have been escaped. */
const USER_INFO = /^([a-z][a-z0-9+.-]*:\/+)?(?:[^/?#]*@|[^/?#:[]*:(?!\d*[/?#])[^@]*@)/i;
/** A value of this length is taken for a token, whatever its name. */
const TOKEN_LENGTH = 20;

export function readAddress(hash: string): View {
  const saved = new URLSearchParams(hash.slice(1));
  const [url = '', method = '', gateway = ''] = ['url', 'method', 'gateway'].map((name) => saved.get(name) ?? '');
  const headers = saved.getAll('header').map((name) => `${name}:`);
  return {
    text: saved.get('q') ?? '',
    troubledOnly: saved.has('problems'),
    page: Number(saved.get('page')) || 0,
    question: url ? { url, method, gateway, headers: headers.join('\n') } : undefined,
  };
}

/** The fragment with its `#`, or nothing. It holds no header's value, and no credentials from a URL. */
export function addressOf({ text, troubledOnly, page, question }: View): string {
  const saved = new URLSearchParams();
  if (text) saved.set('q', text.replace(/\S+/g, withoutCredentials));
  if (troubledOnly) saved.set('problems', '');
  if (page > 0) saved.set('page', String(page));
  if (question?.method) saved.set('method', question.method);
  if (question?.gateway) saved.set('gateway', question.gateway);
  if (question) saved.set('url', withoutCredentials(question.url));
  for (const [name] of question?.headers.matchAll(/^[\w-]+(?=[:;])/gm) ?? []) saved.append('header', name);
  return saved.size > 0 ? `#${saved}` : '';
}

/** Not by `new URL`, which would tidy the very bytes that are to be explained. */
function withoutCredentials(url: string): string {
  return url
    .replace(USER_INFO, '$1')
    .replace(/(?<=.)#.*/s, '')
    .replace(/([?&;][^=&;]*=)([^&;]*)/g, (whole, name: string, value: string) =>
      SECRET_NAME.test(name) || value.length >= TOKEN_LENGTH ? name : whole,
    );
}
