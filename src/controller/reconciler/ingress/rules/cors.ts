// ingress-nginx's CORS, which differs from the Gateway API's: it answers every OPTIONS, and sends all headers each time.
import type { Filter, HeaderTemplates } from '../../../../table/filter.ts';
import type { Step } from '../../../../table/steps.ts';
import type { Template } from '../../../../table/template.ts';
import { quote } from '../../../resources/problem.ts';
import { escapePattern } from '../syntax/patterns.ts';
import { whenEquals } from './redirects.ts';
import type { IngressScope } from './scope.ts';

type CorsScope = Pick<IngressScope, 'settings' | 'report'>;

export const CORS_DEFAULTS = {
  methods: 'GET, PUT, POST, DELETE, PATCH, OPTIONS',
  headers:
    'DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization',
  maxAge: 1_728_000,
};

export const ORIGIN = /^(?:null|[a-z][a-z\d+.-]{0,30}:\/\/(?:\*\.)?[a-z\d.-]{1,253}(?::\d{1,5})?)$/i;
const MAX_ORIGINS = 500;
/** So many of the longest fit in one pattern. */
const ORIGINS_IN_PATTERN = 8;
/** No snippet can write this name. */
const ALLOWED = 'cors:allowed';
const ANSWER_PREFLIGHT = whenEquals('request_method', 'OPTIONS', [{ do: 'return', status: 204 }]);

/** `origin` tests the client's origin. It goes before any refusal, since that gets the headers too. */
export function compileCors(scope: CorsScope): { origin: Step[]; preflight: Step; response: Filter } | undefined {
  const { settings, report } = scope;
  if (!settings['enable-cors']) return undefined;
  const written = (settings['cors-allow-origin'] ?? '*').split(',').flatMap((it) => it.trim() || []);
  if (written.includes('*')) {
    return {
      origin: [],
      preflight: ANSWER_PREFLIGHT,
      response: { type: 'responseTemplates', set: corsHeaders(scope, ['*']) },
    };
  }
  if (written.length > MAX_ORIGINS)
    report.on('cors-allow-origin').differs(`only the first ${MAX_ORIGINS} origins are allowed; use a wildcard`);
  const patterns = written.slice(0, MAX_ORIGINS).flatMap((origin) => {
    if (ORIGIN.test(origin)) return origin.split('*').map(escapePattern).join('[a-z\\d-]+');
    return (
      report.on('cors-allow-origin').ignore(`${quote(origin)} is skipped; write it as https://app.example.com`) ?? []
    );
  });
  const steps: Step[] = [];
  for (let i = 0; i < patterns.length; i += ORIGINS_IN_PATTERN) {
    const pattern = `(?i)^(?:${patterns.slice(i, i + ORIGINS_IN_PATTERN).join('|')})$`;
    const allow: Step = { do: 'set', variable: ALLOWED, value: ['1'] };
    steps.push({
      do: 'if',
      condition: { variable: 'http_origin', test: 'pattern', pattern },
      steps: [allow],
    });
  }
  const set = corsHeaders(scope, [{ variable: 'http_origin' }]);
  const condition = { variable: ALLOWED, test: 'set' } as const;
  const preflight: Step = { do: 'if', condition, steps: [ANSWER_PREFLIGHT] };
  return { origin: steps, preflight, response: { type: 'responseTemplates', condition, set } };
}

function corsHeaders({ settings }: CorsScope, origin: Template): HeaderTemplates['set'] {
  const values = {
    'Allow-Credentials': settings['cors-allow-credentials'] === false ? undefined : 'true',
    'Allow-Methods': settings['cors-allow-methods'] ?? CORS_DEFAULTS.methods,
    'Allow-Headers': settings['cors-allow-headers'] ?? CORS_DEFAULTS.headers,
    'Expose-Headers': settings['cors-expose-headers'],
    'Max-Age': String(settings['cors-max-age'] ?? CORS_DEFAULTS.maxAge),
  };
  const others = Object.entries(values).flatMap(([name, value]): HeaderTemplates['set'] =>
    value === undefined ? [] : [[`Access-Control-${name}`, [value]]],
  );
  return [['Access-Control-Allow-Origin', origin], ...others];
}
