// One page of rows, with what the proxies see of them.
import { equal } from '../../controller/engine/equal.ts';
import { type RouteCatalogue, type Row, rowId } from './catalogue.ts';
import type { PageData, RefusedFile, Section } from './data.ts';
import type { LiveView } from './live-view.ts';
import { search } from './search.ts';
import { liveRules, triage } from './triage.ts';

export interface Query {
  text: string;
  troubledOnly: boolean;
  page: number;
  /** The ids of the rows that someone is reading, which are then shown in place of the page's own. */
  held: readonly string[];
}

const PAGE_SIZE = 40;
const MAX_FILES = 5;
const MAX_GATEWAYS_OFFERED = 200;

export class Overview {
  readonly #troubled: ReadonlySet<Row>;
  readonly #paging: PageData['paging'];
  readonly #shown: readonly Row[];
  readonly #outdated: boolean;

  constructor(
    private readonly catalogue: RouteCatalogue,
    view: LiveView,
    query: Query,
  ) {
    this.#troubled = triage(catalogue, view);
    const listed = this.#list(search(catalogue, view, query.text), query);
    const pages = Math.max(1, Math.ceil(listed.length / PAGE_SIZE));
    const page = Math.min(query.page, pages - 1);
    const current = listed.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
    const held = query.held.slice(0, PAGE_SIZE).flatMap((id) => catalogue.rows.get(id) ?? []);
    this.#paging = { page, pages };
    this.#shown = held.length > 0 ? held : current;
    this.#outdated = !equal(idsOf(this.#shown), idsOf(current));
  }

  /** Those of the rows that are shown, by Gateway. */
  get upstreams(): Map<string, string[]> {
    const byGateway = new Map<string, string[]>();
    for (const { gateway, upstreams } of this.#shown) {
      const keys = new Set([...(byGateway.get(gateway.key) ?? []), ...[...upstreams.values()].flat()]);
      byGateway.set(gateway.key, [...keys]);
    }
    return byGateway;
  }

  /** `view` must have been read for `upstreams`. */
  data(view: LiveView, files: readonly RefusedFile[] = []): PageData {
    const troubled = [...this.#troubled];
    const routes = new Set(troubled.flatMap(({ route }) => route?.key ?? [])).size;
    return {
      totals: { ...this.catalogue.totals, rate: view.totalRate() },
      troubled: { routes, gateways: troubled.filter(({ route }) => !route).length, files: files.length },
      files: files.slice(0, MAX_FILES),
      coverage: view.coverage,
      gateways: this.catalogue.gateways.slice(0, MAX_GATEWAYS_OFFERED),
      paging: this.#paging,
      sections: this.#sections(view),
      rows: idsOf(this.#shown),
      outdated: this.#outdated,
    };
  }

  /** Problems first. A Gateway's own row is left out where a route's row shows the Gateway as early as it would. */
  #list(found: readonly Row[], { troubledOnly }: Query): Row[] {
    const wanted = new Set(found);
    const troubled = [...this.#troubled].filter((row) => wanted.has(row));
    const rest = troubledOnly ? [] : found.filter((row) => !this.#troubled.has(row));
    const listed = [...troubled, ...rest];
    const seen = new Set<string>();
    return listed.filter(({ gateway, route }, i) => {
      const needed = route || !(seen.has(gateway.key) || listed[i + 1]?.gateway.key === gateway.key);
      seen.add(gateway.key);
      return needed;
    });
  }

  #sections(view: LiveView): Section[] {
    const sections: Section[] = [];
    for (const row of this.#shown) {
      const { gateway, route } = row;
      if (sections.at(-1)?.key !== gateway.key) sections.push(this.#section(row, view));
      if (!route) continue;
      const live = liveRules(row, view);
      const rules = route.rules.flatMap((rule, i) => (live[i] ? { ...rule, live: live[i] } : []));
      sections.at(-1)?.routes.push({ ...route, rules, troubled: this.#troubled.has(row) });
    }
    return sections;
  }

  #section({ gateway }: Row, view: LiveView): Section {
    const own = this.catalogue.rows.get(rowId(gateway.key));
    return {
      ...gateway,
      rate: view.totalRate(gateway.key),
      unmatched: view.unmatchedRate(gateway.key),
      troubled: !own || this.#troubled.has(own),
      hasRoutes: this.catalogue.hasRoutes(gateway.key),
      routes: [],
    };
  }
}

function idsOf(rows: readonly Row[]): string[] {
  return rows.map(({ id }) => id);
}
