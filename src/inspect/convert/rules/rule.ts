// One compiled rule, for one scheme. A filter that is not known here leaves the host unconverted, so none is dropped.

import { compileCors } from '../../../controller/reconciler/ingress/rules/cors.ts';
import { noFindings, Report } from '../../../controller/reconciler/ingress/syntax/findings.ts';
import { type Filter, withNested } from '../../../table/filter.ts';
import type { ReturnStep, RewriteStep } from '../../../table/steps.ts';
import { convertAnswer, redirectsToHttps } from './answers.ts';
import { convertMirror, grpcOnlyPort } from './backends.ts';
import { convertDestinations, type Destination, formatSeconds } from './destinations.ts';
import { convertAuthRequest } from './forward-auth.ts';
import { corsFilter, HeaderEdits, NO_LONGER_WRITTEN } from './headers.ts';
import { convertErrorPages, convertPlugin, sizeFilter } from './plugins.ts';
import { flatten, type RouteFilter, type RuleScope, unconvertible } from './scope.ts';
import { convertRewrite, finalStep } from './steps.ts';

/** What all forwarding rules of an Ingress have, mostly without its asking. It goes into one policy. */
export interface Defaults {
  /** By their names in the policy. */
  filters: Record<string, RouteFilter | undefined>;
  hiddenHeaders: string[];
  idleTimeout: string | undefined;
}

export interface ConvertedRule {
  outcome: 'forwards' | 'redirectsToHttps' | 'redirects' | 'answers';
  /** Whether it keeps some requests from a backend that another rule may lead to. */
  guards: boolean;
  isPlain404?: boolean;
  filters: RouteFilter[];
  /** Empty unless it forwards. */
  destinations: Destination[];
  /** Set if only a GRPCRoute can reach this port of its backend. */
  grpcPort?: string;
  defaults?: Defaults;
  hsts: string | undefined;
}

const MAX_BUFFER = 256 * 1024 ** 2;
const DNS_NAME = /^[a-z\d.-]+$/;

export function convertRule(scope: RuleScope): ConvertedRule {
  if (scope.rule.unlogged) scope.output.notes.add('Requests that were kept out of the access log are now in it.');
  const conversion = new RuleConversion(scope);
  for (const filter of scope.rule.filters) conversion.add(filter);
  return conversion.finish();
}

class RuleConversion {
  readonly #cors: ReturnType<typeof compileCors>;
  #filters: RouteFilter[] = [];
  /** Request headers are edited before the logins, and again after them. */
  readonly #input = new HeaderEdits('request');
  readonly #toBackend = new HeaderEdits('request');
  readonly #response = new HeaderEdits('response');
  #editsForBackend = false;
  #guards = false;
  #answer: ReturnStep | undefined;
  #rewrite: RewriteStep | undefined;
  #maxBytes: number | undefined;
  #hsts: string | undefined;
  #hiddenHeaders: string[] = [];

  constructor(private readonly scope: RuleScope) {
    this.#cors = compileCors({ settings: scope.settings, report: new Report(noFindings()) });
  }

  add(filter: Filter): void {
    if (filter.type === 'responseHeaders' && filter.set.length + filter.add.length === 0) {
      this.#hiddenHeaders.push(...filter.remove.filter((name) => !name.startsWith('x-accel-')));
    } else if (filter.type === 'responseTemplates') this.#addResponseEdit(filter);
    else if (!this.#answer || filter.type === 'invalid') this.#addRequestFilter(filter);
  }

  #addResponseEdit(filter: Extract<Filter, { type: 'responseTemplates' }>): void {
    const [[name, value = []] = []] = filter.set;
    if (isSame(filter, this.#cors?.response)) return;
    if (filter.condition?.variable === 'https' && name === 'Strict-Transport-Security') this.#hsts = flatten(value);
    else this.#response.include(this.scope, filter);
    if (filter.onlySuccess) this.#response.notes.push('Error responses now get these headers too.');
  }

  #addRequestFilter(filter: Filter): void {
    const { scope } = this;
    switch (filter.type) {
      case 'steps': {
        const steps = filter.steps.filter((step) => !isSame(step, this.#cors?.preflight));
        if (steps.length < filter.steps.length) this.#filters.push(...corsFilter(scope));
        const last = finalStep(scope, steps);
        if (last?.do === 'return') this.#answer = last;
        else if (last && this.#rewrite) unconvertible(scope, 'a route cannot rewrite a path twice');
        else this.#rewrite ??= last;
        return;
      }
      case 'requireEndpoints':
        this.#editsForBackend = true;
        return;
      case 'requestTemplates':
        (this.#editsForBackend ? this.#toBackend : this.#input).include(scope, this.#withoutCredentials(filter));
        return;
      case 'bodyLimit':
        this.#maxBytes = filter.maxBytes;
        return;
      case 'declareLength':
        if (!scope.settings['proxy-request-buffering'] || scope.settings['backend-protocol']?.startsWith('GRPC'))
          return;
        if (this.#maxBytes && this.#maxBytes <= MAX_BUFFER)
          this.#filters.push(sizeFilter(scope, 'buffer', this.#maxBytes));
        else
          scope.output.notes.add('proxy-request-buffering is not converted, as buffer needs a limit of at most 256Mi.');
        return;
      case 'plugin':
        this.#guards = true;
        this.#filters.push(convertPlugin(scope, filter.key));
        return;
      case 'authRequest':
        this.#guards = true;
        this.#filters.push(convertAuthRequest(scope, filter));
        return;
      case 'anyOf':
        if (filter.groups.length !== 1) {
          unconvertible(
            scope,
            'every filter of a route must pass, so satisfy: any, and an allow before a deny, have no equivalent',
          );
        }
        for (const only of filter.groups.flat()) this.#addRequestFilter(only);
        return;
      case 'errorPages':
        this.#filters.push(convertErrorPages(scope, filter));
        return;
      case 'mirrorUrl':
        this.#filters.push(...convertMirror(scope, filter));
        return;
      default:
        unconvertible(scope, whyNot(filter));
    }
  }

  /** `basic-auth` removes the credentials itself, unless an auth service needs them too. */
  #withoutCredentials(filter: Extract<Filter, { type: 'requestTemplates' }>): typeof filter {
    const { rule, input } = this.scope;
    const isRemoved =
      rule.filters.every(({ type }) => type !== 'authRequest') &&
      withNested(rule.filters).some(
        (it) => it.type === 'plugin' && input.model.table.filters.peek(it.key)?.plugin === 'basic-auth',
      );
    const set = filter.set.filter(([name, value]) => !(isRemoved && name === 'Authorization' && value.length === 0));
    return { ...filter, set };
  }

  finish(): ConvertedRule {
    return this.#answer ? this.#answering(this.#answer) : this.#forwarding();
  }

  #answering(answer: ReturnStep): ConvertedRule {
    const { scope } = this;
    const toHttps = scope.scheme === 'http' && redirectsToHttps(answer);
    const before = [
      ...this.#response.toFilters({ withRemovals: false }),
      ...this.#filters.filter(({ type }) => !(toHttps && type === 'CORS')),
    ];
    return {
      outcome: toHttps ? 'redirectsToHttps' : answer.location ? 'redirects' : 'answers',
      guards: !answer.location,
      isPlain404: answer.status === 404 && !answer.body && !scope.settings['custom-http-errors'],
      filters: [...before, convertAnswer(scope, answer)],
      destinations: [],
      hsts: this.#hsts,
    };
  }

  #forwarding(): ConvertedRule {
    const { scope } = this;
    const { pauses, backends } = scope.rule;
    if (backends.length === 0) unconvertible(scope, 'a rule has neither a backend nor an answer');
    const rewritten = this.#rewrite && convertRewrite(scope, this.#rewrite);
    const host = this.#toBackend.take('host');
    const hostname = host && DNS_NAME.test(host) ? host : undefined;
    const path = typeof rewritten === 'string' ? { type: 'ReplaceFullPath', replaceFullPath: rewritten } : undefined;
    if (!scope.input.config.values['enable-underscores-in-headers']) {
      for (const edits of [this.#input, this.#toBackend]) edits.removeUnderscoreSpellings();
    }
    if (host && !hostname) this.#toBackend.set('Host', host);
    const editsRequest = [this.#input, this.#toBackend].some((it) => it.toFilters().length > 0);
    const [ownInput] = this.#input.toFilters();
    const usual = new HeaderEdits('request');
    for (const name of NO_LONGER_WRITTEN.keys()) usual.set(name, '');
    const filters = [
      ...this.#filters,
      ...(typeof rewritten === 'object' ? [rewritten] : []),
      ...(hostname || path ? [{ type: 'URLRewrite', urlRewrite: { hostname, path } }] : []),
      ...this.#toBackend.toFilters(),
      ...this.#response.toFilters(),
    ];
    const defaults: Defaults = {
      filters: {
        'ingress-body-limit': this.#maxBytes ? sizeFilter(scope, 'body-limit', this.#maxBytes) : undefined,
        'ingress-request-headers': usual.toFilters()[0],
        'ingress-snippet-headers': ownInput,
      },
      hiddenHeaders: this.#hiddenHeaders,
      idleTimeout:
        pauses && !pauses.byDefault ? formatSeconds(Math.ceil(Math.max(pauses.read, pauses.send) / 1000)) : undefined,
    };
    const destinations = convertDestinations(scope);
    return {
      outcome: 'forwards',
      guards: this.#guards || editsRequest,
      filters,
      destinations,
      grpcPort: grpcOnlyPort(scope),
      defaults,
      hsts: this.#hsts,
    };
  }
}

/** Compiled filters differ in whether a field is absent or undefined. */
function isSame(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

function whyNot(filter: Filter): string {
  switch (filter.type) {
    case 'clientCertificate':
      return "client certificates (auth-tls-secret) can be required only for a whole port, in a Gateway's tls.frontend";
    case 'backendUrls':
      return 'no filter does what proxy-redirect-from, proxy-cookie-domain and proxy-cookie-path do';
    case 'invalid':
      return `some of its requests are refused (${filter.reason}); fix what headgate check reports`;
    default:
      return `its filter ${filter.type} has no equivalent`;
  }
}
