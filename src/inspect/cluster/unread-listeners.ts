// Explains a request on listeners that could not be read, whose port and protocol are therefore unknown.
import { ownerStatusKey } from '../../controller/resources/status.ts';
import { parseListenerKey, routeKey } from '../../table/keys.ts';
import type { Listener } from '../../table/listener.ts';
import { explain } from '../explain/explain.ts';
import { type AskedRequest, type Question, readQuestion } from '../explain/question.ts';
import type { FromCluster } from '../load/from-cluster.ts';
import { routeTitle } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import type { Answer, Explanation } from '../model/views.ts';
import { copyOf } from './reported-faults.ts';

type UnreadParents = FromCluster['unreadParents'];

/** The answer of one listener that could not be read, had it the request's port and protocol. */
interface Guess {
  answer: Answer;
  notes: string[];
  /** One of `RANKS`. */
  rank: number;
}

/** Lower is likelier. A listener without a name stands for all those that no route names. */
const RANKS = { fitting: 0, unnamed: 1, contrary: 2, unserved: 3 };

/** The usual names of listeners, such as `https-shop`, are the only hint at their protocol. */
const SOUNDS_SECURE = /https|tls|ssl|secure|443/;
const SOUNDS_PLAIN = /http(?!s)|plain|insecure/;

/** Each listener that a route names is tried as if it had the request's port. The likeliest of each Gateway answer. */
export function explainWithUnread(model: Model, unread: UnreadParents, question: Question): Explanation {
  const request = readQuestion(question);
  const madeUp = (key: string) => {
    const id = parseListenerKey(key);
    return unread.get(ownerStatusKey(id))?.listeners.get(id.name);
  };
  const explainOn = (listeners: Model['table']['listeners']): Explanation =>
    explain({ ...model, table: { ...model.table, listeners } }, question);
  const known = explainOn(copyOf(model.table.listeners, (key) => !madeUp(key)));

  const guesses = [...model.table.listeners.entries()].flatMap(([key, listener]): Guess[] => {
    const named = madeUp(key);
    if (!named || !mayTake(listener, named.port, request)) return [];
    const alone = copyOf(model.table.listeners, () => false);
    alone.set(key, forRequest(listener, request));
    const { answers, notes } = explainOn(alone);
    const rank = named.port ? RANKS.fitting : rankOf(named.sectionName, request);
    return answers.map((answer) => ({
      answer: markAssumed(answer, named.sectionName),
      notes,
      rank: isServed(answer) ? rank : RANKS.unserved + rank,
    }));
  });
  const likely = likeliest(guesses);
  // A route without hostnames matches every request here, though its listener may well have a hostname.
  const hostless = likely.filter(({ answer }) => lacksHostnames(model, answer));
  const isNamed = [...known.answers, ...likely.flatMap((it) => (it.rank < RANKS.contrary ? it.answer : []))].some(
    (answer) => isServed(answer) && !lacksHostnames(model, answer),
  );
  const kept = likely.filter((it) => !(isNamed && hostless.includes(it)));

  const all = [...known.answers, ...kept.map(({ answer }) => answer)];
  const answers = all.some(isServed) ? all.filter(isServed) : all;
  const shown = kept.filter(({ answer }) => answers.includes(answer));
  const notes = [
    // With no answer, the only note says that no listener has the port.
    ...(known.answers.length > 0 || unread.size === 0 ? known.notes : []),
    ...(shown.length > 0 && answers.length > 1
      ? ['only one of these applies; the listeners that were not read decide']
      : []),
    ...shown.flatMap(({ answer, notes, rank }) =>
      rank === RANKS.contrary
        ? [...notes, `by its name, listener ${answer.listener?.name} may not take ${request.protocol} at all`]
        : notes,
    ),
    ...hostless.flatMap(({ answer: { hit, listener } }) =>
      hit
        ? `${routeTitle(hit.route)} has no hostnames, so it gets the request only if listener ${listener?.name} does`
        : [],
    ),
  ];
  return { ...known, answers, notes: [...new Set(notes)] };
}

/** Of each Gateway, the guesses with the best rank, and one for each rule. */
function likeliest(guesses: readonly Guess[]): Guess[] {
  const sorted = guesses.toSorted((a, b) => a.rank - b.rank);
  return sorted.filter((guess) => {
    const rivals = sorted.filter(({ answer }) => answer.gateway === guess.answer.gateway);
    return guess.rank === rivals[0]?.rank && rivals.find((it) => ruleOf(it.answer) === ruleOf(guess.answer)) === guess;
  });
}

function lacksHostnames({ table }: Model, { hit, listener }: Answer): boolean {
  if (!hit || hit.route.kind === 'Ingress' || listener?.protocol === 'TCP' || listener?.protocol === 'UDP')
    return false;
  return table.routes.peek(routeKey(hit.route))?.attachments.every((it) => it.hostnames.length === 0) ?? false;
}

/** An Ingress's default rule takes whatever no path does. */
export function isServed({ hit }: Answer): boolean {
  return hit !== undefined && !(hit.rule.name === 'default' && hit.reply?.answer === '404');
}

function ruleOf({ hit }: Answer): string {
  return JSON.stringify([hit?.route, hit?.rule.index]);
}

function mayTake({ protocol }: Listener, port: number | undefined, request: AskedRequest): boolean {
  if (port !== undefined && port !== request.port) return false;
  if (protocol === 'TLS') return request.protocol === 'TLS' || request.protocol === 'HTTPS';
  if (protocol === 'TCP') return request.protocol === 'TCP' || (port !== undefined && request.protocol !== 'UDP');
  return protocol === 'UDP' ? request.protocol === 'UDP' : request.protocol.startsWith('HTTP');
}

function forRequest(listener: Listener, { port, protocol }: AskedRequest): Listener {
  if (!listener.protocol.startsWith('HTTP')) return { ...listener, port };
  return { ...listener, port, protocol, tls: protocol === 'HTTPS' ? { mode: 'terminate', keyPairs: [] } : undefined };
}

function rankOf(name: string | undefined, { protocol }: AskedRequest): number {
  if (name === undefined) return RANKS.unnamed;
  const contrary = protocol === 'HTTP' ? SOUNDS_SECURE.test(name) && !SOUNDS_PLAIN.test(name) : SOUNDS_PLAIN.test(name);
  return contrary ? RANKS.contrary : RANKS.fitting;
}

function markAssumed(answer: Answer, name = '(any)'): Answer {
  return { ...answer, listener: answer.listener && { ...answer.listener, name, assumed: true } };
}
