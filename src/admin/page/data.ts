// What the page is sent. It is built field by field, so nothing else of the table can reach a browser.
import type { RuleChain, RuleView } from '../../inspect/model/views.ts';
import type { EndpointSummary } from '../../table/proxy-stats.ts';
import type { Route } from '../../table/route.ts';

export interface Issue {
  reason: string;
  message: string;
}

export interface GatewayCard {
  key: string;
  /** False for one that routes name and that does not exist. */
  exists: boolean;
  addresses: string[];
  listeners: { name: string; protocol: string; port: number; hostname?: string; well: boolean }[];
  issues: Issue[];
}

export interface RouteCard {
  key: string;
  kind: Route['kind'];
  /** `namespace/name`. */
  name: string;
  hostnames: string[];
  /** Those of this Gateway that took it. */
  listeners: string[];
  /** Set for a canary Ingress. Its backends are in the rules of the Ingresses that it joins. */
  canary?: true;
  /** What its rules do not show. */
  issues: Issue[];
  rules: RuleCard[];
}

export interface RuleCard extends RuleView {
  /** On this Gateway. */
  chains: RuleChain[];
}

export interface Topology {
  totals: { gateways: number; routes: number; troubled: number };
  /** Of the rows that the search found. A row is one route on one Gateway. `page` counts from 0. */
  paging: { page: number; pages: number; rows: number };
  gateways: (GatewayCard & { routes: RouteCard[] })[];
}

export type { EndpointSummary };

/** Requests since the start, and how many of them got a 5xx. */
export type Count = [total: number, failed: number];

export interface PageData {
  topology: Topology;
  /** By upstream key. */
  endpoints: Record<string, EndpointSummary>;
  /** By `countKey`. A rate is the difference of two readings. */
  counts: Record<string, Count>;
  /** When they were read, in milliseconds on a steady clock. */
  time: number;
}

/** With fewer parts, the key of a sum: of a rule, a Gateway, or everything. */
export function countKey(...parts: [gateway?: string, route?: string, rule?: number, backend?: string]): string {
  return `all ${parts.join(' ')}`;
}
