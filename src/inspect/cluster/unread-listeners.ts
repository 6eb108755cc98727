// Explains a request on listeners that could not be read, whose port and protocol are therefore unknown.
import { ownerStatusKey } from '../../controller/resources/status.ts';
import { parseListenerKey } from '../../table/keys.ts';
import type { Listener } from '../../table/listener.ts';
import { explain } from '../explain/explain.ts';
import { type AskedRequest, type Question, readQuestion } from '../explain/question.ts';
import type { FromCluster } from '../load/from-cluster.ts';
import type { Model } from '../model/model.ts';
import type { Answer, Explanation } from '../model/views.ts';
import { copyOf } from './reported-faults.ts';

type UnreadParents = FromCluster['unreadParents'];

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

  const tried = [...model.table.listeners.entries()].flatMap(([key, listener]) => {
    const named = madeUp(key);
    if (!named || !mayTake(listener, named.port, request)) return [];
    const alone = copyOf(model.table.listeners, () => false);
    alone.set(key, forRequest(listener, request));
    const { answers, notes } = explainOn(alone);
    const rank = named.port ? 0 : rankOf(named.sectionName, request);
    return answers.map((answer) => ({ answer: markAssumed(answer, named.sectionName), notes, rank }));
  });
  const order = ({ answer, rank }: (typeof tried)[number]): number => (isServed(answer) ? 0 : 10) + rank;
  const likeliest = tried
    .sort((a, b) => order(a) - order(b))
    .filter((it, _index, all) => {
      const rivals = all.filter(({ answer }) => answer.gateway === it.answer.gateway);
      const [first = it] = rivals;
      return order(it) === order(first) && rivals.find(({ answer }) => ruleOf(answer) === ruleOf(it.answer)) === it;
    });

  const all = [...known.answers, ...likeliest.map(({ answer }) => answer)];
  const answers = all.some(isServed) ? all.filter(isServed) : all;
  // With no answer, the only note says that no listener has the port.
  const notes = [
    ...(known.answers.length > 0 || unread.size === 0 ? known.notes : []),
    ...likeliest.flatMap((it) => (answers.includes(it.answer) ? it.notes : [])),
  ];
  return { ...known, answers, notes: [...new Set(notes)] };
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

/** Lower is likelier. A listener without a name stands for all those that no route names. */
function rankOf(name: string | undefined, { protocol }: AskedRequest): number {
  if (name === undefined) return 1;
  const contrary = protocol === 'HTTP' ? SOUNDS_SECURE.test(name) && !SOUNDS_PLAIN.test(name) : SOUNDS_PLAIN.test(name);
  return contrary ? 2 : 0;
}

function markAssumed(answer: Answer, name = '(any)'): Answer {
  return { ...answer, listener: answer.listener && { ...answer.listener, name, assumed: true } };
}
