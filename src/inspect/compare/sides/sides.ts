// What is there now and what would be there, compiled under the same assumptions.
import type { ManifestSet } from '../../../controller/sources/files/manifest-set.ts';
import type { Finding } from '../../check/finding.ts';
import type { Model } from '../../model/model.ts';
import type { Doubt } from '../differences/differences.ts';

export interface Sides {
  before: Model;
  after: Model;
  /** Where the new side's objects are written. */
  manifests: ManifestSet;
  /** Those that a side only assumes, and that are known not to exist there. */
  ignoredGateways: ReadonlySet<string>;
  doubt: Doubt;
  /** What is newly refused, and what could not be seen. */
  findings: Finding[];
}
