// Describes steps, templates and conditions, without the texts that may be credentials.
import type { OutboundUrl } from '../../table/filter.ts';
import { allSteps, type Step } from '../../table/steps.ts';
import type { Condition, Template } from '../../table/template.ts';

/** What these are compared with is no secret. Any other variable may hold a header, a cookie or a parameter. */
const PUBLIC_VARIABLES: ReadonlySet<string> = new Set(['host', 'server_name', 'uri', 'scheme', 'request_method']);

export function describeSteps(steps: readonly Step[]): string {
  return [...new Set(steps.map(describeStep))].join('; ');
}

function describeStep(step: Step): string {
  switch (step.do) {
    case 'if': {
      const { variable } = step.condition;
      const last = allSteps(step.steps).at(-1);
      const answer = last?.do === 'return' ? last : undefined;
      const toHttps = answer?.location?.[0] === 'https://';
      if (variable === 'pass_access_scheme' && toHttps) return `ssl-redirect: plain HTTP gets ${answer.status}`;
      if (answer?.status === 204 && (variable === 'request_method' || variable === 'http_origin')) {
        return 'CORS: answer preflights with 204';
      }
      const { subject, test } = describeCondition(step.condition);
      return `if ${subject} ${test}: ${step.steps.map(describeStep).join(', ') || 'nothing'}`;
    }
    case 'set':
      return `set $${step.variable}`;
    case 'return':
      return step.location ? `redirect with ${step.status} to ${describeUrl(step.location)}` : `return ${step.status}`;
    case 'rewrite': {
      const to = describeUrl(step.path);
      if (typeof step.next === 'number') return `redirect ${step.pattern} with ${step.next} to ${to}`;
      return `rewrite ${step.pattern} to ${to}${step.next === 'break' ? '' : ', and choose the path again'}`;
    }
  }
}

export function describeCondition(condition: Condition): { subject: string; test: string } {
  const { variable, negated } = condition;
  const [, source, name = ''] = /^(http|cookie|arg)_(.+)$/.exec(variable) ?? [];
  const named =
    source === 'http' ? `header ${name.replaceAll('_', '-')}` : `${source === 'arg' ? 'query' : source} ${name}`;
  const subject = source ? named : `$${variable}`;
  const shown = PUBLIC_VARIABLES.has(variable);
  const is = negated ? 'is not' : 'is';
  if (condition.test === 'set') return { subject, test: `${is} set` };
  if (condition.test === 'equals')
    return { subject, test: `${is} ${shown ? textOf(condition.text) : 'a given value'}` };
  return {
    subject,
    test: `${negated ? 'does not match' : 'matches'} ${shown ? condition.pattern : 'a given pattern'}`,
  };
}

export function describeOutboundUrl({ scheme, hostname, port, target }: OutboundUrl): string {
  return describeUrl([`${scheme ?? '$scheme'}://${hostname ?? '$host'}${port ? `:${port}` : ''}`, ...target]);
}

/** Without its user, its password and its query. */
export function describeUrl(url: Template): string {
  return withoutUser(textOf(url)).replace(/\?.*/s, '?...');
}

export function withoutUser(url: string): string {
  return url.replace(/^([^/?#]*\/\/)[^/?#]*@/, '$1...@');
}

function textOf(template: Template): string {
  const text = template.map((part) => (typeof part === 'string' ? part : `$${part.variable}`)).join('');
  return Buffer.from(text, 'latin1').toString();
}
