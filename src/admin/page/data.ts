// What the page is sent. It is built field by field, so nothing else of the table can reach a browser.
import type { Explanation, Fault, RuleChain, RuleView } from '../../inspect/model/views.ts';
import type { EndpointSummary } from '../../table/endpoint-summary.ts';
import type { Route } from '../../table/route.ts';
import type { Coverage, Rate, RecentError } from './live-view.ts';

export type { Coverage, EndpointSummary, Rate };

export interface Issue {
  reason: string;
  message: string;
}

/** Stands for a Gateway's key, for the routes that lead to none. */
export const NO_GATEWAY = '';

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
  /** Its own, or else those of its listeners. */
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

/** It has an age and no time, because the browser's clock may be wrong. */
export interface ShownError extends Omit<RecentError, 'time'> {
  ageSeconds: number;
}

export interface LiveBackend {
  rate?: Rate;
  endpoints?: EndpointSummary;
  /** Set if it has endpoints and all of them are down. */
  fault?: Fault;
  /** Whether a request has just got the fault's answer. The proxy still tries such endpoints, and they may serve. */
  confirmed?: boolean;
}

export interface LiveRule {
  rate?: Rate;
  /** Whether more than a stray request has failed or, if it has no traffic, its last one. */
  failing: boolean;
  errors: ShownError[];
  /** In the order of the rule's backends. */
  backends: LiveBackend[];
}

/** One route on one Gateway. */
export interface RouteRow extends Omit<RouteCard, 'rules'> {
  troubled: boolean;
  rules: (RuleCard & { live: LiveRule })[];
}

/** Rows of one Gateway that follow each other. The worst rows come first, so a Gateway can have several sections. */
export interface Section extends GatewayCard {
  rate?: Rate;
  /** Of the requests that match no rule. */
  unmatched?: Rate;
  troubled: boolean;
  hasRoutes: boolean;
  routes: RouteRow[];
}

/** A file that `serve` could not apply. */
export interface RefusedFile {
  file: string;
  problems: string[];
  consequence?: string;
}

export interface PageData {
  totals: { gateways: number; routes: number; rate?: Rate };
  /** How many have problems, whatever the search. */
  troubled: { gateways: number; routes: number; files: number };
  coverage: Coverage;
  /** The keys of the first few, for Explain to offer. */
  gateways: string[];
  /** The first few. */
  files: RefusedFile[];
  /** `page` counts from 0. */
  paging: { page: number; pages: number };
  sections: Section[];
  /** The ids of the rows that are shown. A request that sends them back gets the same rows in the same order. */
  rows: string[];
  /** Whether it would otherwise have got other rows, or another order. */
  outdated: boolean;
}

export interface LiveExplanation extends Explanation {
  /** For each answer, if it has a rule. */
  live: (LiveRule | null)[];
}
