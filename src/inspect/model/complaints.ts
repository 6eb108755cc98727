// What an object's conditions say is wrong, one cause at a time.
import { type Condition, type DesiredStatus, isHealthyCondition } from '../../controller/resources/status.ts';

export interface Complaint {
  /** The condition's type and reason. Of several causes in one condition, the first gave the reason. */
  type: string;
  reason: string;
  /** The listener that it is about. */
  listener?: string;
  /** The place of the parent that it is about, among those of the status. */
  parent?: number;
  /** From the spec or the listener, such as `rules[0].backendRefs[1]`. */
  field?: string;
  message: string;
  /** The message without what it says of traffic. */
  cause: string;
}

/** These only point to the conditions of listeners. */
const SUMMARY = /^These listeners /;
const FIELD = /^([a-z][\w.[\]]*): /;
const CONSEQUENCE = / \([^()]* (get \w+|are refused|are dropped|fails)\)$/;
const NEXT_CAUSE = /\. (?=[a-z][\w.[\]]*: )/;

/** Each cause once, though several conditions and parents may repeat it. */
export function complaintsOf(status: DesiredStatus | undefined): Complaint[] {
  const found = new Map<string, Complaint>();
  for (const { conditions, ...about } of status ? groupsOf(status) : []) {
    // The other conditions have the more exact reason for a cause that Programmed repeats.
    const ill = conditions.filter((condition) => !isHealthyCondition(condition) && !SUMMARY.test(condition.message));
    ill.sort((a, b) => Number(a.type === 'Programmed') - Number(b.type === 'Programmed'));
    for (const { type, reason, message } of ill) {
      for (const text of message.replace(/^Dropped Rule: /, '').split(NEXT_CAUSE)) {
        const id = `${about.listener} ${text}`;
        const rest = text.replace(FIELD, '');
        const parts = { field: FIELD.exec(text)?.[1], message: rest, cause: rest.replace(CONSEQUENCE, '') };
        if (!found.has(id)) found.set(id, { type, reason, ...about, ...parts });
      }
    }
  }
  return [...found.values()];
}

export function describeComplaint({ field, message }: Complaint): string {
  return field ? `${field}: ${message}` : message;
}

function groupsOf({ owned }: DesiredStatus): { conditions: Condition[]; listener?: string; parent?: number }[] {
  switch (owned.shape) {
    case 'conditions':
      return [{ conditions: owned.conditions }];
    case 'parents':
      return owned.parents.map(({ conditions }, parent) => ({ conditions, parent }));
    case 'ancestors':
      return owned.ancestors.map(({ conditions }) => ({ conditions }));
    case 'listeners':
      return [
        { conditions: owned.conditions },
        ...owned.listeners.map(({ name, conditions }) => ({ conditions, listener: name })),
      ];
  }
}
