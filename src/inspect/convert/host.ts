// One host with its aliases and its `www.` twin. It is converted whole or not at all.
import type { ParsedIngress } from '../../controller/reconciler/ingress/model/parse-ingress.ts';
import { qualify } from '../../controller/reconciler/ingress/settings/config.ts';
import { PATHS_FAIL } from '../../controller/reconciler/ingress/syntax/findings.ts';
import { splitKey } from '../../controller/resources/object.ts';
import { describeProblem } from '../../controller/resources/problem.ts';
import { problemsOf } from './annotations.ts';
import type { Input } from './model/input.ts';
import { Unconvertible } from './model/output.ts';
import { sidesOf } from './routes/entries.ts';
import { parentsOf } from './routes/listeners.ts';
import { addRoutes, type NameGroup } from './routes/routes.ts';
import { type HostScope, unconvertible } from './rules/scope.ts';

/** The CRD's limit. */
const MAX_HOSTNAMES = 16;

/** Fills `output`, or throws `Unconvertible`. */
export function convertHost(scope: HostScope): void {
  const { input, output, hostname } = scope;
  const ingresses = input.ingressesOf(hostname).filter((it) => !input.isSolver(it));
  if (ingresses.length === 0) return;
  for (const ingress of ingresses) requireKnown(input, ingress);
  const members = ingresses.filter(({ annotations }) => !annotations.canary);
  const host = input.host(hostname);
  if (!host || members.length === 0) throw new Unconvertible('it has only canaries; pass their main Ingress too');
  if (members.some(({ annotations }) => annotations['ssl-passthrough'])) {
    throw new Unconvertible('ssl-passthrough needs a TLSRoute and a Passthrough listener; write them by hand');
  }

  const groups: { key: string; group: NameGroup }[] = [];
  for (const name of [hostname, ...host.aliases, ...(host.twin ? [host.twin.name] : [])]) {
    if (name.startsWith('*')) output.notes.add(`${name} now covers names of any depth, and not only one more label.`);
    const parents = parentsOf(scope, members, name);
    const sides = sidesOf(scope, name, parents);
    const key = JSON.stringify(sides, (field, value) => (field === 'ingress' ? value.key : value));
    const same = groups.find((it) => it.key === key && it.group.names.length < MAX_HOSTNAMES)?.group;
    same?.names.push(name);
    same?.parents.push(parents);
    if (!same) groups.push({ key, group: { names: [name], sides, parents: [parents] } });
  }
  for (const { group } of groups) addRoutes(scope, group);
}

/** A refused Ingress, or a ConfigMap that was not read, may hold a guard. */
function requireKnown(input: Input, ingress: ParsedIngress): void {
  const [problem] = [
    ...problemsOf(input, ingress, 'Accepted'),
    ...problemsOf(input, ingress, 'ResolvedRefs').filter(({ consequence }) => consequence === PATHS_FAIL),
  ];
  if (problem) unconvertible({ ingress }, describeProblem(problem));

  const { annotations, metadata } = ingress;
  const { values } = input.config;
  const shared = input.options.configMap;
  const within = (namespace: string | undefined, refs: (string | undefined)[]): string[] =>
    refs.flatMap((ref) => (ref ? qualify(ref, namespace) : []));
  const unseen = [
    ...within(splitKey(shared ?? '').namespace, [shared, values['add-headers'], values['proxy-set-headers']]),
    ...within(metadata.namespace, [annotations['custom-headers'], annotations['auth-proxy-set-headers']]),
  ].find((key) => !input.has('ConfigMap', key));
  if (unseen) unconvertible({ ingress }, `it depends on ConfigMap ${unseen}, which is not in the input; add it`);
}
