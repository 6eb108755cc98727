import type { Route } from '../../table/route.ts';
import type { Model } from '../model/model.ts';
import { viewRuleChains } from '../model/policy-view.ts';
import { viewRules } from '../model/rule-view.ts';
import type { ChainView, RuleChain, RuleView } from '../model/views.ts';

export interface NumberedChain extends ChainView {
  /** From 1. */
  id: number;
  /** How many rules have it. */
  rules: number;
}

export interface CheckedRule extends RuleView {
  /** It fails as it is written, but the manifests do not settle whether it will in a cluster. */
  uncertain?: true;
  /** Absent if no policy applies. */
  chains?: (Pick<RuleChain, 'listeners'> & Pick<NumberedChain, 'id'>)[];
}

/** Numbers the distinct policy chains, so that thousands of rules under one Gateway's policy print it once. */
export class ChainList {
  readonly #byContent = new Map<string, NumberedChain>();

  constructor(private readonly model: Model) {}

  get all(): NumberedChain[] {
    return [...this.#byContent.values()];
  }

  /** Adds the chains of the route's rules, which then refer to them. */
  addRules(route: Route): CheckedRule[] {
    const chains = route.rules.map((rule) =>
      viewRuleChains(this.model, route, rule).map(({ chain, listeners }) => ({ id: this.#add(chain), listeners })),
    );
    return viewRules(this.model, route).map((view, i) => (chains[i]?.length ? { ...view, chains: chains[i] } : view));
  }

  #add(view: ChainView): number {
    const content = JSON.stringify(view);
    const chain = this.#byContent.get(content) ?? { id: this.#byContent.size + 1, rules: 0, ...view };
    this.#byContent.set(content, chain);
    chain.rules++;
    return chain.id;
  }
}
