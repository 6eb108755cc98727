// Routes and policies name the controller of each status entry. ListenerSets and our own kinds have no such field, so
// their conditions say which install wrote them.
import { leaseName } from '../../kube/lease.ts';
import { KINDS, type Kind } from '../../resources/kinds.ts';
import { CONTROLLER_NAME, HEADGATE_GROUP } from '../../resources/names.ts';
import type { Condition, OwnedStatus } from '../../resources/status.ts';
import type { StoredStatus } from './merge.ts';

/** What a release that did not sign its conditions said of a programmed ListenerSet. It had only the default name. */
const UNSIGNED_PROGRAMMED = 'Its listeners are served';

/**
 * Every install compiles each Filter, Script and Upstream that it sees, and their plugins and flags may differ. So only
 * the default controller name writes the plain condition types, and any other puts this before them.
 */
export function conditionPrefix(kind: Kind, controllerName: string): string {
  const shared = KINDS[kind].group === HEADGATE_GROUP && controllerName !== CONTROLLER_NAME;
  return shared ? `${leaseName(controllerName)}/` : '';
}

/** Our part of a status, as it is stored. */
export function attribute(kind: Kind, owned: OwnedStatus, controllerName: string): OwnedStatus {
  const prefix = conditionPrefix(kind, controllerName);
  if (!('conditions' in owned) || (!prefix && kind !== 'ListenerSet')) return owned;
  const sign = ({ type, message, ...rest }: Condition): Condition => ({
    ...rest,
    type: prefix + type,
    message: message + signature(controllerName),
  });
  return { ...owned, conditions: owned.conditions.map(sign) };
}

/** Whether this install was the last to write a ListenerSet's status. */
export function isSignedBy({ conditions = [] }: StoredStatus, controllerName: string): boolean {
  const message = conditions.find(({ type }) => type === 'Programmed')?.message ?? '';
  if (message === UNSIGNED_PROGRAMMED) return controllerName === CONTROLLER_NAME;
  return message.endsWith(signature(controllerName));
}

function signature(controllerName: string): string {
  return ` [${controllerName}]`;
}
