import jsonPatch from 'fast-json-patch';
import { messageOf } from '../../plugins/manager/guard.ts';
import type { PluginManager } from '../../plugins/manager/manager.ts';
import { equal } from '../engine/equal.ts';
import { createObjectCheck, type ObjectCheck } from './object-check.ts';
import type { AdmissionResult, Write } from './review.ts';
import type { Install } from './route-claim.ts';

const MAX_FAULTS_SHOWN = 10;

/** The two steps of admission. The API server calls `mutate`, checks the schema, and then calls `validate`. */
export class AdmissionSteps {
  readonly #check: ObjectCheck;

  constructor(
    private readonly plugins: PluginManager,
    private readonly install: Install,
  ) {
    this.#check = createObjectCheck(plugins, install);
  }

  async mutate(write: Write): Promise<AdmissionResult> {
    if (!this.#watches(write) || isExempt(write)) return { allowed: true };
    try {
      const edited = await this.plugins.mutate(write.object, write.admission);
      // Through JSON, as a plugin may have left a Date or an `undefined` that a patch cannot hold.
      return { allowed: true, patch: jsonPatch.compare(write.object, JSON.parse(JSON.stringify(edited))) };
    } catch (error) {
      return { allowed: false, code: 500, message: messageOf(error) };
    }
  }

  async validate(write: Write): Promise<AdmissionResult> {
    if (!this.#watches(write) || isExempt(write)) return { allowed: true };
    const { faults = [], warnings } = this.#check(write);
    const all = [...faults, ...(await this.plugins.validate(write.object, write.admission))];
    if (all.length === 0) return { allowed: true, warnings };
    const more = all.length > MAX_FAULTS_SHOWN ? [`And ${all.length - MAX_FAULTS_SHOWN} more`] : [];
    return { allowed: false, code: 400, message: [...all.slice(0, MAX_FAULTS_SHOWN), ...more].join('. ') };
  }

  /** Objects in other namespaces may be another install's, whose plugins differ from ours. */
  #watches({ object }: Write): boolean {
    return this.install.watchNamespaces?.includes(object.metadata.namespace ?? '') ?? true;
  }
}

/**
 * Updates that leave the spec unchanged are exempt, so that an invalid stored object can still have its finalizers
 * removed. Mutators are skipped too, because their edits would make the validating step see a changed spec.
 */
function isExempt({ object, admission: { oldObject } }: Write): boolean {
  return oldObject !== undefined && equal(object.spec, oldObject.spec);
}
