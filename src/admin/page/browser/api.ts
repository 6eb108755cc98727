import type { LiveExplanation, PageData } from '../data.ts';
import type { Question, View } from './address.ts';

const TIMEOUT_MS = 8000;

/** Headgate answered, and did not take the request. */
export class Refused extends Error {}

export function fetchData({ text, troubledOnly, page }: View, held: readonly string[]): Promise<PageData> {
  const body = new URLSearchParams([['q', text], ['page', String(page)], ...held.map((id) => ['row', id])]);
  if (troubledOnly) body.set('problems', '');
  return post('data', body);
}

export function fetchExplanation(question: Question): Promise<LiveExplanation> {
  return post('explain', new URLSearchParams({ ...question }));
}

async function post<T>(path: string, body: URLSearchParams): Promise<T> {
  const response = await fetch(`page/${path}`, { method: 'POST', body, signal: AbortSignal.timeout(TIMEOUT_MS) });
  const result = await response.json();
  if (response.ok) return result;
  throw response.status === 503 ? new Error(result.error) : new Refused(result.error);
}
