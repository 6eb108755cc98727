import type { ParsedIngress } from '../../../controller/reconciler/ingress/model/parse-ingress.ts';
import type { Annotations } from '../../../controller/reconciler/ingress/settings/annotations.ts';
import type { Match, Rule } from '../../../table/route.ts';
import type { Template } from '../../../table/template.ts';
import type { Input } from '../model/input.ts';
import { type HostOutput, nameOfHost, Unconvertible } from '../model/output.ts';
import type { Noted } from '../model/yaml.ts';

export type Scheme = 'http' | 'https';

/** One match of one compiled rule. */
export interface Candidate {
  ingress: ParsedIngress;
  rule: Rule;
  match: Match;
}

export interface HostScope {
  input: Input;
  output: HostOutput;
  hostname: string;
}

export interface RuleScope extends HostScope, Candidate {
  /** The host, an alias or the `www.` twin. */
  name: string;
  scheme: Scheme;
  /** The Ingress's annotations, over the ConfigMap's defaults. */
  settings: Annotations;
  /** The one that takes a path of the same host. */
  lookup(path: string): Candidate | undefined;
}

/** An HTTPRoute's filter. */
export interface RouteFilter extends Noted {
  type: string;
  [settings: string]: unknown;
}

export function unconvertible({ ingress }: Pick<RuleScope, 'ingress'>, cause: string): never {
  throw new Unconvertible(`Ingress ${ingress.key}: ${cause}`);
}

export function fromWireBytes(text: string): string {
  return Buffer.from(text, 'latin1').toString();
}

/** Each variable is `\0name\0`, which no literal part can hold. */
export function flatten(template: Template): string {
  return template.map((part) => (typeof part === 'string' ? fromWireBytes(part) : `\0${part.variable}\0`)).join('');
}

/** For messages. */
export function spell(template: Template): string {
  return flatten(template).replace(/\0([^\0]*)\0/g, '$$$1');
}

/** Adds a Filter, and gives the reference to it. Without a `name`, it is named after the host and the plugin. */
export function bundledFilter(
  { output, ingress, hostname }: RuleScope,
  spec: { plugin: string; version: string; config: object },
  { name = `${nameOfHost(hostname)}-${spec.plugin}`, notes = [] }: { name?: string; notes?: string[] } = {},
): RouteFilter {
  const added = output.add('Filter', ingress.metadata.namespace, name, spec, notes);
  return { type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Filter', name: added } };
}
