import type { Filter } from '../../../../table/filter.ts';
import type { Step } from '../../../../table/steps.ts';
import type { Condition, Template } from '../../../../table/template.ts';
import { quote } from '../../../resources/problem.ts';
import type { Report } from '../syntax/findings.ts';
import { parseTemplate } from '../syntax/variables.ts';

/** As `allow` and `deny` have it: the first that has the client's address decides. `all` is every address. */
export interface AddressRule {
  allow: boolean;
  network: string;
}

export interface SnippetLocation {
  modifier: '' | '=' | '^~' | '~' | '~*';
  path: string;
  body: Snippet;
}

/** What a snippet's directives come to. It is data, and nothing in it is ever run as nginx's configuration. */
export interface Snippet {
  steps: Step[];
  addresses: AddressRule[];
  /** These edit the request before it is authenticated, and `toBackend` after. */
  input: Filter[];
  toBackend: Extract<Filter, { type: 'requestTemplates' }>[];
  response: Filter[];
  locations: SnippetLocation[];
  authVariables: [variable: string, header: string][];
  unlogged?: true;
}

/** Where a directive stands, and what it adds to. */
export interface Scope {
  context: 'server' | 'location' | 'auth';
  snippet: Snippet;
  /** Those of the snippet, or of the `if` that holds the directive. */
  steps: Step[];
  /** Within an `if`, whether that held. */
  condition?: Condition;
  defined: readonly string[];
  report: Report;
}

export function emptySnippet(): Snippet {
  return { steps: [], addresses: [], input: [], toBackend: [], response: [], locations: [], authVariables: [] };
}

/** As if the second's text followed the first's. */
export function joinSnippets(first: Snippet | undefined, second: Snippet | undefined): Snippet | undefined {
  if (!first || !second) return first ?? second;
  return {
    steps: [...first.steps, ...second.steps],
    addresses: [...first.addresses, ...second.addresses],
    input: [...first.input, ...second.input],
    toBackend: [...first.toBackend, ...second.toBackend],
    response: [...first.response, ...second.response],
    locations: [...first.locations, ...second.locations],
    authVariables: [...first.authVariables, ...second.authVariables],
    unlogged: first.unlogged ?? second.unlogged,
  };
}

/** An unknown variable refuses the Ingress. */
export function templateIn({ defined, report }: Scope, text: string): Template | undefined {
  const parsed = parseTemplate(text, defined);
  return 'unknown' in parsed ? report.refuse(`Headgate has no variable ${quote(parsed.unknown)}; remove it`) : parsed;
}
