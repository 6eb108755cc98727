import { shortHash } from '../../base/short-hash.ts';
import { CONTROLLER_NAME } from '../resources/names.ts';
import type { ApiObject, ApiResource } from './api.ts';

export const LEASES: ApiResource = { group: 'coordination.k8s.io', version: 'v1', plural: 'leases' };

export interface Lease extends ApiObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

/** The chart's Role repeats this rule. */
export function leaseName(controllerName: string): string {
  return controllerName === CONTROLLER_NAME ? 'headgate' : `headgate-${shortHash(controllerName)}`;
}
