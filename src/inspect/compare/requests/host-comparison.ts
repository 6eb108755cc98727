// Puts the witnesses of one host on one port to both sides.
import { equal } from '../../../controller/engine/equal.ts';
import type { Match } from '../../../table/route.ts';
import { type AskedRequest, type Question, readQuestion } from '../../explain/question.ts';
import type { KeyedListener } from '../../model/gateway-ports.ts';
import type { Observed } from '../changes/change.ts';
import { type Doubt, differencesOf } from '../differences/differences.ts';
import { follow, type Outcome } from '../outcomes/outcome.ts';
import { type Entry, type ListenerRoutes, type Port, type Routing, remember } from '../outcomes/routing.ts';
import { answer } from '../outcomes/share.ts';
import { exampleOf, type Origin, questionOf } from './examples.ts';
import { guardsLeftBehind } from './former-ways.ts';
import { exceptedPaths, narrowingMatches, rematches, rewrittenPaths, strippedPrefixes } from './narrowing.ts';
import { distinct, type Region, Regions, scopeOf, spoilerOf, type Trial, testFor } from './regions.ts';
import type { Touched } from './touched.ts';
import { type Conditions, type Extras, overlapping, type Witnesses } from './witnesses.ts';

export interface Comparison {
  before: Routing;
  after: Routing;
  touched: Touched;
  witnesses: Witnesses;
  doubt: Doubt;
}

interface HostSide {
  routing: Routing;
  port: Port | undefined;
  listener: KeyedListener | undefined;
  routes: ListenerRoutes | undefined;
  entries: Entry[];
}

const PLAIN: Extras = { headers: [], query: [] };
const UNKNOWN: Observed = {
  kind: 'unknown',
  level: 'note',
  message: 'may change; no request could be built for its regular expression',
};

export class HostComparison {
  readonly #before: HostSide;
  readonly #after: HostSide;
  readonly #isAllTouched: boolean;
  readonly #regions = new Regions();
  readonly #tests = new Map<string, (request: AskedRequest) => boolean>();
  readonly #extras = new Map<string, Extras[]>();
  readonly #met = new Set<Entry>();
  readonly #won = new Set<Entry | undefined>();

  constructor(
    private readonly comparison: Comparison,
    private readonly origin: Origin,
  ) {
    this.#before = hostSide(comparison.before, origin);
    this.#after = hostSide(comparison.after, origin);
    this.#isAllTouched = comparison.touched.host(origin.host, this.#before.listener, this.#after.listener);
  }

  run(): Region[] {
    const { witnesses, touched } = this.comparison;
    const entries = [...this.#before.entries, ...this.#after.entries];
    if (!this.#isAllTouched && !entries.some(({ route }) => touched.route(route))) return [];
    if (!this.origin.scheme.startsWith('http')) {
      this.#try('', PLAIN);
      return this.#regions.list();
    }
    const { gaps } = witnesses;
    const isAll = this.#isAllTouched || entries.some(({ rule }) => rematches(rule));
    const near = isAll
      ? entries
      : overlapping(
          entries,
          entries.filter((it) => this.#isTouched(it)),
        );
    const rules = [...new Set(near.map(({ rule }) => rule))];
    const matches = [
      ...near.map(({ match }) => match),
      ...this.#exceptedByListeners(),
      ...rules.flatMap(narrowingMatches),
      ...rules.flatMap(rewrittenPaths).map((path) => ({ path })),
    ];
    const paths = witnesses.paths(matches);
    const prefixed = [...new Set(rules.flatMap(strippedPrefixes))].flatMap((prefix) => paths.map((it) => prefix + it));
    for (const path of new Set([...paths, ...prefixed])) this.#tryPath(path);
    const tried = witnesses.gaps > gaps ? this.#won : this.#met;
    const untried = entries.filter((it) => !tried.has(it) && hasPattern(it.match) && this.#isTouched(it));
    return [...this.#regions.list(), ...untried.flatMap((it) => this.#withoutWitness(it))];
  }

  #isTouched({ route, rule }: Entry): boolean {
    return this.#isAllTouched || this.comparison.touched.route(route) || rematches(rule);
  }

  #exceptedByListeners(): Match[] {
    const listeners = [this.#before, this.#after].flatMap(({ listener, port }) => listener ?? port?.all ?? []);
    return listeners.flatMap(({ policies }) => exceptedPaths(policies));
  }

  #tryPath(path: string): void {
    const absent = (): undefined => undefined;
    const facts = {
      hostname: this.origin.host,
      path,
      method: '',
      isGrpc: true,
      header: absent,
      queryParameter: absent,
    };
    const entries = [this.#before, this.#after]
      .flatMap(({ routes }) => routes?.byPath.findAll(facts) ?? [])
      .map(({ value }) => value);
    if (!this.#isAllTouched && !entries.some((it) => this.#isTouched(it))) return;
    for (const it of this.#extrasFor(entries)) {
      const { before, after, differences } = this.#try(path, it);
      const probe = differences.some(({ shown }) => shown) ? undefined : differences.find(({ probe }) => probe)?.probe;
      if (probe) this.#try(path, { ...it, headers: [...it.headers, probe] });
      // A redirect or a rewrite may keep the query or drop it.
      const editsUrl = [before, after].some(
        ({ request, shares }) => request.query === '' && shares.some((share) => share.editsUrl),
      );
      if (editsUrl) this.#try(path, { ...it, query: ['example=1'] });
    }
  }

  /** `entries` are those that match one path. */
  #extrasFor(entries: readonly Entry[]): Extras[] {
    const { touched, witnesses } = this.comparison;
    const isSameListener = this.#before.listener?.key === this.#after.listener?.key;
    const edited = entries.filter(({ route }) => !isSameListener || touched.isEdited(route));
    const alone = entries.filter((it) => this.#isTouched(it));
    const ids = [entries, alone, edited].map((it) => [...new Set(it.flatMap(conditionsOf))]);
    return remember(this.#extras, JSON.stringify(ids), () => {
      const byId = new Map(ids[0]?.map((id): [string, Conditions] => [id, JSON.parse(id)]));
      const [all = [], alone = [], paired = []] = ids.map((it) => it.flatMap((id) => byId.get(id) ?? []));
      return witnesses.extras(all, alone, paired);
    });
  }

  #try(path: string, extras: Extras): Trial {
    const trial = this.#trial(path, extras);
    const sides = [trial.before, trial.after];
    for (const { matched } of sides) {
      this.#won.add(matched[0]);
      for (const entry of matched) this.#met.add(entry);
    }
    const narrowing = [
      ...this.#exceptedByListeners(),
      ...sides.flatMap(({ matched: [it] }) => (it ? narrowingMatches(it.rule) : [])),
    ];
    const request = narrowing.length > 0 ? readQuestion(questionOf(this.origin, trial.example)) : undefined;
    const met = narrowing.filter(
      (it) => request && remember(this.#tests, JSON.stringify(it), () => testFor(it))(request),
    );
    this.#regions.add(trial, distinct([...met.map((match) => ({ match })), ...sides.flatMap(spoilerOf)].map(scopeOf)));
    return trial;
  }

  #trial(path: string, extras: Extras, forced: (Entry | undefined)[] = []): Trial {
    const example = exampleOf(this.origin, path, extras);
    const question = questionOf(this.origin, example);
    const before = this.#follow(this.#before, question, forced[0]);
    const after = this.#follow(this.#after, question, forced[1]);
    const sent = (name: string): string | undefined => readQuestion(question).header(name);
    const differences = differencesOf(before, after, this.comparison.doubt, sent);
    if (!before.shares.some(({ backend }) => backend) && !differences.some(({ kind }) => kind === 'guard')) {
      differences.push(...guardsLeftBehind(this.comparison.before, { origin: this.origin, path, extras }, after));
    }
    return { example, before, after, differences };
  }

  /** A listener that is only assumed is there on both sides, also where no route names it. */
  #follow({ routing, port }: HostSide, question: Question, forced: Entry | undefined): Outcome {
    const outcome = follow(routing, port, question, forced);
    const isAssumed = !port && this.origin.port === undefined && this.origin.scheme === 'http';
    return isAssumed ? { ...outcome, shares: [answer('404')] } : outcome;
  }

  /** Compares the entry with its like on the other side, or else with what takes the start of its path there. */
  #withoutWitness(entry: Entry): Region[] {
    const twins = [this.#before, this.#after].map(({ entries }) =>
      entries.includes(entry) ? entry : entries.find(({ match }) => equal(match, entry.match)),
    );
    const trial = this.#trial(entry.literalPrefix || entry.key || '/', PLAIN, twins);
    const differences = trial.differences.map((it) => ({ ...it, shown: false, detail: undefined }));
    if (differences.length === 0 && !twins.includes(undefined)) return [];
    return [{ matches: [scopeOf(entry)], except: [], trial: { ...trial, differences: [...differences, UNKNOWN] } }];
  }
}

function hostSide(routing: Routing, { portKey, host }: Origin): HostSide {
  const port = routing.ports.get(portKey);
  const listener = port?.choice.forServerName(host)?.spec;
  const routes = listener && routing.routesOn(listener.key);
  return { routing, port, listener, routes, entries: routes?.covering(host) ?? [] };
}

/** What the entry and its rule ask of a request besides a path, each as JSON. */
function conditionsOf({ route, rule, match }: Entry): string[] {
  return [scopeOf({ route, match }), ...narrowingMatches(rule).map((it) => scopeOf({ match: it }))].map(
    ({ method, headers, query, grpc }) => JSON.stringify({ method, headers, query, grpc }),
  );
}

function hasPattern({ path, headers = [], query = [] }: Match): boolean {
  const parts = path.type === 'grpc' ? [path.service, path.method] : [path];
  return [...parts, ...headers, ...query].some((it) => it?.type === 'regex');
}
