// What TrafficPolicies answer to a request that reaches no rule.
import type { ChainEntry } from '../../table/policy.ts';
import type { Model } from '../model/model.ts';
import { type Applying, answeringEntry, policyFault, runningEntries, viewChain } from '../model/policy-view.ts';
import type { Answer } from '../model/views.ts';
import { followFilters } from './follow-filters.ts';
import type { AskedRequest } from './question.ts';

type Miss = NonNullable<Answer['miss']>;

/** Policies also see a request that no rule takes. */
export function unmatched(
  model: Model,
  applying: Applying,
  request: AskedRequest,
  miss: Miss,
): Pick<Answer, 'chain' | 'miss'> {
  return {
    chain: viewChain(model, applying, request.path),
    miss: answerOfPolicies(model, runningEntries(applying, request.path), request, miss),
  };
}

/** A redirect or an invalid policy answers in place of `miss`. */
export function answerOfPolicies(
  model: Model,
  entries: readonly ChainEntry[],
  request: AskedRequest,
  miss: Miss,
): Miss {
  const answering = answeringEntry(entries);
  const fault = answering && policyFault(model, answering);
  if (fault) return { answer: '500', message: `${fault.message}. Also, ${miss.message}` };
  const filters = entries.map(({ spec }) => spec.filter);
  const { redirect } = followFilters(filters, request);
  if (!redirect) return miss;
  const { status, location } = redirect;
  const message = `TrafficPolicy ${answering?.policy.key} redirects to ${location}, though ${miss.message}`;
  return { answer: String(status), message, location };
}
