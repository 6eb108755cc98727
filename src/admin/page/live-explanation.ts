// Adds to an explanation what the proxies see now.
import type { Model } from '../../inspect/model/model.ts';
import type { Explanation, Hit } from '../../inspect/model/views.ts';
import { isAnyHostKey, routeKey } from '../../table/keys.ts';
import type { LiveExplanation, LiveRule } from './data.ts';
import { liveRule, RECENT_SECONDS } from './live-rules.ts';
import type { LiveSource, LiveView } from './live-view.ts';

export async function withLive(model: Model, explanation: Explanation, source: LiveSource): Promise<LiveExplanation> {
  const { answers } = explanation;
  const upstreamsOf = (hit?: Hit): string[] => hit?.rule.backends.flatMap(({ upstream }) => upstream ?? []) ?? [];
  const view = await source.read(new Map(answers.map(({ gateway, hit }) => [gateway, upstreamsOf(hit)])));
  return { ...explanation, live: answers.map(({ gateway, hit }) => (hit ? liveHit(model, view, gateway, hit) : null)) };
}

function liveHit({ table }: Model, view: LiveView, gateway: string, { route, rule }: Hit): LiveRule {
  const key = routeKey(route);
  const live = liveRule(view, { gateway, route: { key, kind: route.kind }, upstreams: new Map() }, rule);
  const backends = table.routes.peek(key)?.rules.find(({ index }) => index === rule.index)?.backends ?? [];
  if (!backends.some((it) => it.state === 'resolved' && isAnyHostKey(it.target.upstream))) return live;

  // A rule for `*` counts all of its hosts together, and another host's outage says nothing of this request.
  const addresses = new Set(live.backends.flatMap(({ endpoints }) => endpoints?.shown.map((it) => it.address) ?? []));
  const errors = live.errors.filter(({ endpoint = '' }) => addresses.has(endpoint));
  return {
    failing: live.failing && errors.some(({ ageSeconds }) => ageSeconds < RECENT_SECONDS),
    errors,
    backends: live.backends.map((backend) => ({ ...backend, rate: undefined })),
  };
}
