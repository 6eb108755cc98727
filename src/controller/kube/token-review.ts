import type { KubeClient } from './client.ts';

const TOKEN_REVIEWS = { group: 'authentication.k8s.io', version: 'v1', plural: 'tokenreviews' };
const REVIEW_TIMEOUT_MS = 10_000;

interface TokenReview {
  status?: {
    authenticated?: boolean;
    audiences?: string[];
    error?: string;
    user?: { username?: string; extra?: Record<string, string[]> };
  };
}

export interface PodId {
  namespace: string;
  name: string;
  uid: string;
}

/** The ServiceAccount, as `namespace/name`, whose token this is for `audience`, and the Pod that it is bound to. */
export async function reviewToken(
  client: KubeClient,
  token: string,
  audience: string,
): Promise<{ serviceAccount: string; pod?: PodId } | { refusal: string }> {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenReview', spec: { token, audiences: [audience] } };
  const { status = {} } = await client.call<TokenReview>('create', TOKEN_REVIEWS, { body, idleMs: REVIEW_TIMEOUT_MS });
  // An authenticator that ignores audiences accepts a token that was meant for someone else, and then names none.
  if (!status.authenticated || !status.audiences?.includes(audience)) {
    const cause = status.error ? ` (${status.error.slice(0, 300)})` : '';
    return { refusal: `the token is not valid for the audience ${audience}${cause}` };
  }
  const [, namespace, account] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(status.user?.username ?? '') ?? [];
  if (!namespace) return { refusal: "the token is not a ServiceAccount's" };
  const [name, uid] = ['name', 'uid'].map((it) => status.user?.extra?.[`authentication.kubernetes.io/pod-${it}`]?.[0]);
  return { serviceAccount: `${namespace}/${account}`, pod: name && uid ? { namespace, name, uid } : undefined };
}
