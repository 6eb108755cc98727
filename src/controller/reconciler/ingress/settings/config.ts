// What the operator has set for all Ingresses.
import { isFramingHeader, isToken } from '../../../../base/http/syntax.ts';
import type { HeaderTemplates } from '../../../../table/filter.ts';
import type { Fetch } from '../../../engine/derived.ts';
import type { IngressOptions } from '../../../resources/ingress.ts';
import { objectKey, splitKey } from '../../../resources/object.ts';
import { failure, quote, type Result } from '../../../resources/problem.ts';
import type { Inputs } from '../../inputs/inputs.ts';
import { compileSnippet } from '../snippets/compile.ts';
import type { Scope, Snippet } from '../snippets/snippet.ts';
import { type Findings, noFindings, Report } from '../syntax/findings.ts';
import { TEMPLATE } from '../syntax/values.ts';
import { definedIn, usesConstants } from '../syntax/variables.ts';
import type { Annotations } from './annotations.ts';
import { CONFIG_KEYS, type ConfigValues, DEFAULT_KEYS, GLOBAL_AUTH_KEYS } from './config-map.ts';
import { readAnnotations, readValue } from './read-annotations.ts';
import { reportSkippedKey } from './skipped-keys.ts';

export interface Snippets {
  server?: Snippet;
  location?: Snippet;
  auth?: Snippet;
}

export interface IngressConfig {
  values: ConfigValues;
  /** Under each Ingress's annotations. */
  defaults: Annotations;
  /** For paths without an `auth-url`. */
  globalAuth: Annotations;
  allowsSnippets: boolean;
  snippets: Snippets;
  /** The variables that those set. */
  defined: string[];
  usesConstants: boolean;
  requestHeaders: HeaderTemplates['set'];
  responseHeaders: HeaderTemplates['set'];
  /** Why every Ingress is refused: the ConfigMap may hold a guard that cannot be applied. */
  refusal?: string;
}

const MAX_HEADERS = 500;
const ALL_FAIL = 'every Ingress answers 503';

export function readConfig(
  options: IngressOptions,
  inputs: Inputs,
  fetch: Fetch,
): { config: IngressConfig; findings: Findings } {
  const findings = noFindings();
  const key = options.configMap;
  const found = key === undefined ? { value: {} } : readConfigMap(inputs, fetch, key);
  if (found.problem) new Report(findings).refuse(found.problem.cause, ALL_FAIL);
  const data = new Map(
    Object.entries<string>(found.value ?? {}).flatMap(([name, text]) => (text.trim() ? [[name, text.trim()]] : [])),
  );
  const reportOf = (name: string): Report => new Report(findings, ['data', name]);
  const defined = definedIn([data.get('server-snippet'), data.get('location-snippet')]);

  const values = readOwnKeys(data, defined, reportOf);
  const annotationsAt = (names: readonly string[], prefix: string): Annotations => {
    const present = names.flatMap((name) =>
      data.has(prefix + name) ? [[name, data.get(prefix + name) ?? ''] as const] : [],
    );
    return readAnnotations(new Map(present), defined, (name) => reportOf(prefix + name)).values;
  };
  const snippetAt = (name: string, context: Scope['context']): Snippet | undefined => {
    const text = data.get(name);
    return text === undefined ? undefined : compileSnippet(text, context, defined, reportOf(name));
  };
  const headersAt = (name: 'add-headers' | 'proxy-set-headers'): HeaderTemplates['set'] => {
    const ref = values[name];
    const { value = [], problem } = ref
      ? readHeaders(inputs, fetch, qualify(ref, splitKey(key ?? '').namespace), defined)
      : {};
    // A request header may replace one that a client could forge.
    if (problem && name === 'proxy-set-headers') reportOf(name).refuse(problem.cause);
    else if (problem) reportOf(name).missing(problem.reason, problem.cause, 'no header is added');
    return value;
  };

  const config: IngressConfig = {
    values,
    defaults: annotationsAt(DEFAULT_KEYS, ''),
    globalAuth: annotationsAt(GLOBAL_AUTH_KEYS, 'global-'),
    allowsSnippets:
      options.snippets === true ||
      (values['allow-snippet-annotations'] === true && values['annotations-risk-level'] === 'Critical'),
    snippets: {
      server: snippetAt('server-snippet', 'server'),
      location: snippetAt('location-snippet', 'location'),
      auth: snippetAt('global-auth-snippet', 'auth'),
    },
    defined,
    usesConstants: false,
    requestHeaders: headersAt('proxy-set-headers'),
    responseHeaders: headersAt('add-headers'),
  };
  config.usesConstants = usesConstants(`$${JSON.stringify(config)}`);
  findings.refusals = findings.refusals.map((problem) => ({ ...problem, consequence: ALL_FAIL }));
  const [first] = findings.refusals;
  if (first) config.refusal = first.field ? `key ${first.field[1]} of ConfigMap ${key}: ${first.cause}` : first.cause;
  return { config, findings };
}

function readOwnKeys(
  data: ReadonlyMap<string, string>,
  defined: readonly string[],
  reportOf: (name: string) => Report,
): ConfigValues {
  const values: Record<string, unknown> = {};
  for (const [name, text] of data) {
    const report = reportOf(name);
    if (Object.hasOwn(CONFIG_KEYS, name)) {
      values[name] = readValue<unknown>(CONFIG_KEYS[name as keyof ConfigValues], text, defined, report);
    } else if (!DEFAULT_KEYS.includes(name) && !GLOBAL_AUTH_KEYS.some((it) => name === `global-${it}`)) {
      reportSkippedKey(name, text, report);
    }
  }
  return values;
}

/** `namespace/name`, from a reference that may lack the namespace. */
export function qualify(ref: string, namespace: string | undefined): string {
  return ref.includes('/') ? ref : objectKey({ namespace, name: ref });
}

function readConfigMap({ store, trustUnseen }: Inputs, fetch: Fetch, key: string): Result<Record<string, string>> {
  const found = fetch.get(store.ConfigMap, key);
  if (found || trustUnseen?.('ConfigMap', key)) return { value: found?.data ?? {} };
  return failure('ConfigMapNotFound', `ConfigMap ${key} does not exist; create it or correct the name`);
}

/** A ConfigMap whose keys are header names. */
export function readHeaders(
  inputs: Inputs,
  fetch: Fetch,
  key: string,
  defined: readonly string[],
): Result<HeaderTemplates['set']> {
  const { value: data, problem } = readConfigMap(inputs, fetch, key);
  if (problem) return { problem };
  if (Object.keys(data).length > MAX_HEADERS)
    return failure('InvalidHeader', `ConfigMap ${key} has more than ${MAX_HEADERS} headers; remove some`);
  const value: HeaderTemplates['set'] = [];
  for (const [name, text] of Object.entries(data)) {
    if (isFramingHeader(name.toLowerCase())) continue;
    const parsed = TEMPLATE.parse(text.trim(), defined);
    if (!parsed || !isToken(name)) {
      return failure(
        'InvalidHeader',
        `${quote(name)} of ConfigMap ${key} must name a header, and be ${TEMPLATE.expects}`,
      );
    }
    value.push([name, parsed]);
  }
  return { value };
}
