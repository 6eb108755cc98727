import { STATUS_CODES } from 'node:http';
import { Headers } from '../../../base/http/headers.ts';
import { compileSteps, type StepsAnswer } from '../../../table/compile-steps.ts';
import type { Filter } from '../../../table/filter.ts';
import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import { type FilterScope, type LiveFilter, REMATCH } from '../filter.ts';

/** nginx's status for closing the connection without a response. */
const NO_RESPONSE = 444;

export function stepsFilter({ steps, once }: Extract<Filter, { type: 'steps' }>, scope: FilterScope): LiveFilter {
  // Compiled at its first request, since each of thousands of rules has some.
  let run: ReturnType<typeof compileSteps> | undefined;
  return {
    onRequest(exchange) {
      run ??= compileSteps(steps, scope.patternGuard);
      const result = once && exchange.rematched ? undefined : run(exchange);
      if (result === undefined) return undefined;
      return result === 'rematch' ? REMATCH : answerReply(result);
    },
  };
}

/** It has no `cause` unless a rewrite failed, since the rule asked for it. */
export function answerReply({ status, location, body, contentType, problem }: StepsAnswer): LocalReply {
  if (problem) return errorReply(status, status < 500 ? 'http_request_error' : 'proxy_configuration_error', problem);
  if (status === NO_RESPONSE) return { status, abort: true, detail: 'the rule closes the connection' };
  const headers = new Headers();
  if (location) headers.append('location', location);
  const text = body ?? (status < 400 ? '' : `${status} ${STATUS_CODES[status] ?? 'Error'}\n`);
  if (text === '') return { status, headers };
  headers.append('content-type', (body === undefined ? undefined : contentType) ?? 'text/plain; charset=utf-8');
  return { status, headers, body: Buffer.from(text, 'latin1') };
}
