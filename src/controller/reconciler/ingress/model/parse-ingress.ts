// One Ingress by itself. What it means beside the others of its hosts is decided later.
import type { Fetch } from '../../../engine/derived.ts';
import type { FieldPath } from '../../../resources/field-path.ts';
import type { Ingress, IngressBackend } from '../../../resources/ingress.ts';
import { type NamespacedObject, objectKey } from '../../../resources/object.ts';
import type { Annotations } from '../settings/annotations.ts';
import type { IngressConfig, Snippets } from '../settings/config.ts';
import { nginxAnnotations, readAnnotations } from '../settings/read-annotations.ts';
import { compileSnippet } from '../snippets/compile.ts';
import type { Scope } from '../snippets/snippet.ts';
import { type Findings, noFindings, Report } from '../syntax/findings.ts';
import { definedIn, usesConstants } from '../syntax/variables.ts';
import type { HostListener, IngressListeners } from './listeners.ts';

/** A Service of the Ingress's namespace. Without a `port`, its first is meant. */
export interface ServiceRef {
  name: string;
  port?: string | number;
}

export interface PathEntry {
  /** Counted through all of the Ingress's rules. */
  index: number;
  /** Empty for any. */
  host: string;
  path: string;
  exact: boolean;
  service: ServiceRef;
  field: FieldPath;
}

/** A name that the Ingress wants served: a rule's host, or an alias or the `www.` twin of `host`. */
export interface ServedName {
  name: string;
  role: 'host' | 'alias' | 'twin';
  host: string;
  listeners: HostListener[];
}

export interface ParsedIngress extends NamespacedObject {
  key: string;
  annotations: Annotations;
  /** The annotations whose values refuse it. */
  invalid: string[];
  snippets: Snippets;
  /** The variables that its snippets and the ConfigMap's set. */
  defined: string[];
  /** The length of its annotations' text. Each of its rules may repeat that. */
  annotationBytes: number;
  usesConstants: boolean;
  /** Whether anything but `rewrite-target` has `$1` to `$9`. */
  usesGroups: boolean;
  /** Only those that some listener takes, and only their paths. */
  names: ServedName[];
  paths: PathEntry[];
  /** Of all paths, served or not. */
  pathCount: number;
  defaultBackend: ServiceRef | undefined;
  /** It has a default backend and no rules. */
  isCatchAll: boolean;
  tls: NonNullable<Ingress['spec']['tls']>;
  findings: Findings;
}

/** For hosts, and for aliases. Deciding for each name looks through all of them. */
const MAX_NAMES = 1000;
const SNIPPETS = ['server-snippet', 'configuration-snippet', 'auth-snippet', 'stream-snippet'];

/** ingress-nginx's order: the oldest first, and within one second the greater `namespace/name`. */
export function compareIngresses(a: NamespacedObject, b: NamespacedObject): number {
  const [left = '', right = ''] = [a.metadata.creationTimestamp, b.metadata.creationTimestamp];
  if (left !== right) return left < right ? -1 : 1;
  const [first, second] = [objectKey(a.metadata), objectKey(b.metadata)];
  return first > second ? -1 : Number(first < second);
}

export function parseIngress(
  { metadata, spec }: Ingress,
  config: IngressConfig,
  listeners: IngressListeners,
  fetch: Fetch,
): ParsedIngress {
  const { name, namespace, uid, generation, creationTimestamp } = metadata;
  const findings = noFindings();
  const report = new Report(findings);
  const texts = nginxAnnotations(metadata.annotations);
  if (config.refusal) report.refuse(`the settings for all Ingresses cannot be used: ${config.refusal}`);
  for (const snippet of config.allowsSnippets ? [] : SNIPPETS) {
    if (texts.get(snippet))
      report
        .on(snippet)
        .refuse('snippets are off; replace it with annotations, or ask the operator for --ingress-snippets');
    texts.delete(snippet);
  }
  const defined = [...config.defined, ...definedIn(SNIPPETS.map((it) => texts.get(it)))];
  const { values: annotations, invalid } = readAnnotations(texts, defined, (it) => report.on(it));
  const snippetOf = (annotation: string, context: Scope['context']) => {
    const text = texts.get(annotation);
    return text ? compileSnippet(text, context, defined, report.on(annotation)) : undefined;
  };

  const rules = spec.rules ?? [];
  const defaultBackend = spec.defaultBackend && serviceOf(spec.defaultBackend, report.at(['spec', 'defaultBackend']));
  const isCatchAll = rules.length === 0 && defaultBackend !== undefined;
  const hosts = isCatchAll ? [''] : rules.map(({ host = '' }) => host);
  const names = wantedNames(hosts, annotations, report).flatMap((wanted) => {
    const selected = listeners.select(fetch, namespace, wanted.name);
    if (typeof selected !== 'string') return { ...wanted, listeners: selected };
    const field = isCatchAll ? ['spec'] : ['spec', 'rules', hosts.indexOf(wanted.host)];
    return (
      report.at(field).refuse(selected, `${wanted.name || 'the rule'} is not served`, 'NotAllowedByListeners') ?? []
    );
  });
  const served = new Set(names.flatMap(({ role, name }) => (role === 'host' ? name : [])));
  const paths = pathsOf(rules, report);
  return {
    key: objectKey(metadata),
    metadata: { name, namespace, uid, generation, creationTimestamp },
    annotations,
    invalid,
    snippets: {
      server: snippetOf('server-snippet', 'server'),
      location: snippetOf('configuration-snippet', 'location'),
      auth: snippetOf('auth-snippet', 'auth'),
    },
    defined,
    annotationBytes: [...texts.values()].reduce((sum, text) => sum + text.length, 0),
    usesConstants: [...texts.values()].some(usesConstants),
    usesGroups: [...texts].some(([annotation, text]) => annotation !== 'rewrite-target' && /\$\d/.test(text)),
    names: names.filter(({ host }) => served.has(host)),
    paths: paths.filter(({ host }) => served.has(host)),
    pathCount: rules.reduce((sum, { http }) => sum + (http?.paths.length ?? 0), 0),
    defaultBackend,
    isCatchAll,
    tls: spec.tls ?? [],
    findings,
  };
}

function wantedNames(
  hosts: readonly string[],
  annotations: Annotations,
  report: Report,
): Omit<ServedName, 'listeners'>[] {
  const distinct = [...new Set(hosts)];
  if (distinct.length > MAX_NAMES)
    report
      .at(['spec', 'rules'])
      .refuse(`it has more than ${MAX_NAMES} hosts; split it`, 'the later ones are not served');
  const served = distinct.slice(0, MAX_NAMES);
  const written = [...new Set(annotations['server-alias'])];
  const kept = written.slice(0, Math.floor(MAX_NAMES / served.length));
  if (kept.length < written.length)
    report.on('server-alias').differs(`only the first ${kept.length} aliases are served; split the Ingress`);
  return served.flatMap((host) => {
    const aliases = host ? kept : [];
    const hasTwin = annotations['from-to-www-redirect'] && /^[^*]/.test(host);
    const twins = hasTwin ? [host.startsWith('www.') ? host.slice(4) : `www.${host}`] : [];
    return [
      { name: host, role: 'host' as const, host },
      ...aliases.map((name) => ({ name, role: 'alias' as const, host })),
      ...twins.map((name) => ({ name, role: 'twin' as const, host })),
    ];
  });
}

function pathsOf(rules: NonNullable<Ingress['spec']['rules']>, report: Report): PathEntry[] {
  const all = rules.flatMap(({ host = '', http }, rule) =>
    (http?.paths ?? []).map((spec, place) => ({ host, spec, field: ['spec', 'rules', rule, 'http', 'paths', place] })),
  );
  return all.flatMap(({ host, spec, field }, index) => {
    const service = serviceOf(spec.backend, report.at([...field, 'backend']));
    return service ? { index, host, path: spec.path || '/', exact: spec.pathType === 'Exact', service, field } : [];
  });
}

function serviceOf({ service }: IngressBackend, report: Report): ServiceRef | undefined {
  if (!service) return report.ignore('only a Service can be a backend, so this is skipped');
  return { name: service.name, port: service.port?.name || service.port?.number };
}
