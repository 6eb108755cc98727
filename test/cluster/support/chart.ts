// Helm with no cluster.
import { loadAll } from 'js-yaml';
import { run } from '../../../scripts/cluster/command.mjs';
import { CHART } from '../../../scripts/cluster/install.mjs';
import { installTools } from '../../../scripts/tools.mjs';

const env = { ...installTools('helm').env, KUBECONFIG: '/dev/null' };

export const helm = (args, input = '') => run(['helm', ...args], { env, input });

export const template = (values = {}, release = 'headgate', { chart = CHART, namespace = 'edge' } = {}) =>
  helm(['template', release, chart, `--namespace=${namespace}`, '--values=-'], JSON.stringify(values));

export const renderAll = async (...args) => loadAll(await template(...args));

export const isUserRole = ({ metadata }) => metadata.labels?.['app.kubernetes.io/component'] === 'user-role';

/** The last object of each kind, other than the roles for people. */
export async function render(...args) {
  return Object.fromEntries((await renderAll(...args)).filter((it) => !isUserRole(it)).map((it) => [it.kind, it]));
}

export const containerOf = (objects) =>
  objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers[0];

/** What these roles allow on objects of any name, each as `VERB GROUP/RESOURCE`. */
export function grantsOf(roles) {
  const rules = roles.flatMap(({ rules = [] }) => rules).filter(({ resourceNames }) => !resourceNames);
  const grants = rules.flatMap(({ apiGroups, resources, verbs }) =>
    resources.flatMap((resource) => verbs.map((verb) => `${verb} ${apiGroups}/${resource}`)),
  );
  return [...new Set(grants)].sort();
}
