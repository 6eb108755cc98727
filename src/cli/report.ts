// Conditions and problems as text for people.

import { styleText } from 'node:util';
import { objectKey } from '../controller/resources/object.ts';
import type { ParentRef } from '../controller/resources/routes.ts';
import {
  type Condition,
  type DesiredStatus,
  isHealthyCondition,
  POLICY_AFFECTED,
} from '../controller/resources/status.ts';
import { formatProblem, type ManifestProblem } from '../controller/sources/files/problem.ts';
import type { Finding } from '../inspect/check/finding.ts';

export type Paint = (style: 'bold' | 'dim' | 'green' | 'red', text: string) => string;

export function painterFor(stream: NodeJS.WriteStream): Paint {
  return stream.isTTY && stream.hasColors() ? styleText : (_style, text) => text;
}

/** Manifests and file names must not be able to inject terminal escapes or line breaks. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** A route's parent, or a policy's ancestor, which may be a route or a backend. */
function describeRef({ kind, namespace, name, sectionName, port }: ParentRef, ownNamespace = ''): string {
  const target = `${kind} ${objectKey({ namespace: namespace || ownNamespace, name })}`;
  const section = kind === 'Gateway' || kind === 'ListenerSet' ? 'listener' : 'port';
  return [target, sectionName && `${section} ${sectionName}`, port && `port ${port}`].filter(Boolean).join(', ');
}

function groupsOf({ owned, namespace }: DesiredStatus): [title: string, conditions: Condition[]][] {
  switch (owned.shape) {
    case 'conditions':
    case 'ingress':
      return [['', owned.conditions]];
    case 'parents':
      return owned.parents.map(({ parentRef, conditions }) => [describeRef(parentRef, namespace), conditions]);
    case 'ancestors':
      return owned.ancestors.map(({ ancestorRef, conditions }) => [describeRef(ancestorRef, namespace), conditions]);
    case 'listeners':
      return [
        [owned.addresses?.length ? `at ${owned.addresses.map(({ value }) => value).join(', ')}` : '', owned.conditions],
        ...owned.listeners.map(({ name, attachedRoutes, conditions }): [string, Condition[]] => [
          `listener ${name}, ${attachedRoutes} ${attachedRoutes === 1 ? 'route' : 'routes'}`,
          conditions,
        ]),
      ];
  }
}

export function describeObject({ kind, namespace, name }: DesiredStatus): string {
  return `${kind} ${objectKey({ namespace, name })}`;
}

/** A line for the object, one for each parent or listener, and one for each condition that needs attention or names policies. */
export function formatStatus(status: DesiredStatus, place: string, paint: Paint): string[] {
  const heading = paint('bold', describeObject(status));
  const lines = [`${heading}  ${paint('dim', `${printable(place)}, generation ${status.generation}`)}`];
  for (const [title, conditions] of groupsOf(status)) {
    lines.push(formatGroup(title, conditions, paint));
    for (const { type, status, reason, message } of conditions) {
      const healthy = isHealthyCondition({ type, status });
      if (healthy && type !== POLICY_AFFECTED) continue;
      lines.push(`    ${paint(healthy && reason !== 'InvalidPolicy' ? 'dim' : 'red', reason)}: ${printable(message)}`);
    }
  }
  return lines;
}

export function formatError(problem: ManifestProblem, paint: Paint): string {
  return `${paint('red', 'error:')} ${printable(formatProblem(problem))}`;
}

export function formatFinding(finding: Finding, paint: Paint): string {
  return `${paint(finding.level === 'error' ? 'red' : 'bold', `${finding.level}:`)} ${describeFinding(finding)}`;
}

/** One printable line, without the level. */
export function describeFinding({ file, line, object, field, message }: Finding): string {
  const place = file && (line === undefined ? file : `${file}:${line}`);
  return printable([place, object, field, message].filter(Boolean).join(': '));
}

/** A line for the object's own conditions, and one for each parent or listener. */
export function formatConditions(status: DesiredStatus, paint: Paint): string[] {
  return groupsOf(status).map(([title, conditions]) => formatGroup(title, conditions, paint, true));
}

function formatGroup(title: string, conditions: readonly Condition[], paint: Paint, reasons = false): string {
  const summary = conditions.map((it) => {
    const text = `${it.type}=${it.status}`;
    return isHealthyCondition(it) ? paint('green', text) : paint('red', reasons ? `${text} (${it.reason})` : text);
  });
  return `  ${title && `${printable(title)}: `}${summary.join(' ')}`;
}
