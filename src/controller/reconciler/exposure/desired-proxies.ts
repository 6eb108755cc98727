// The objects that run a Gateway's own proxies, apart from their Service.
import type { ProxyIntent, ProxyLaunch, ProxyObject, ProxyPod } from '../../resources/dedicated-proxy.ts';
import type { Gateway } from '../../resources/gateway.ts';
import type { ProxyParameters } from '../../resources/gateway-parameters.ts';
import { dedicatedName } from '../../resources/generated.ts';
import type { Plan } from '../gateways/plans.ts';
import { dedicatedMarks, ownedBy, proxySelector } from './generated-metadata.ts';
import { CA_FILE, type PodContext, podTemplate } from './pod-template.ts';

const DEFAULT_REPLICAS = 2;
const DEFAULT_CPU_PERCENTAGE = 70;
/** Kubernetes keeps these itself, and would undo each of our writes. */
const WORKLOAD_ANNOTATION = /^(deployment\.kubernetes\.io\/|deprecated\.daemonset\.)/;

export function desiredProxies(plan: Plan, context: PodContext & { pods: readonly ProxyPod[] }): ProxyIntent {
  const { gateway } = plan;
  const { controllerName, launch, pods } = context;
  const proxy = gateway.parameters?.proxy ?? {};
  const metadata = metadataOf(gateway, controllerName);
  const selector = { matchLabels: proxySelector(gateway) };
  const workload = { selector, revisionHistoryLimit: 3, template: podTemplate(plan, proxy, context) };
  const common: ProxyIntent = {
    ServiceAccount: { metadata, automountServiceAccountToken: false },
    ConfigMap: trustBundle(gateway, controllerName, launch),
  };
  // After a change between a Deployment and a DaemonSet, the old one serves until the new one can.
  const kind = proxy.daemonSet ? 'DaemonSet' : 'Deployment';
  const previous = pods.some(({ ready, workload }) => ready && workload === kind) ? undefined : 'retained';
  if (proxy.daemonSet) return { ...common, DaemonSet: { metadata, spec: workload }, Deployment: previous };

  const { autoscaling, disruptionBudget: { enabled = true, ...budget } = {} } = proxy;
  const replicas = autoscaling ? minReplicas(autoscaling) : (proxy.replicas ?? DEFAULT_REPLICAS);
  const strategy = { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: 0 } };
  const limit = Object.keys(budget).length > 0 ? budget : { maxUnavailable: 1 };
  return {
    ...common,
    Deployment: { metadata, spec: { ...workload, replicas, strategy } },
    DaemonSet: previous,
    HorizontalPodAutoscaler: autoscaling && { metadata, spec: autoscalerSpec(metadata.name, autoscaling) },
    PodDisruptionBudget: enabled
      ? { metadata, spec: { selector, ...limit, unhealthyPodEvictionPolicy: 'AlwaysAllow' } }
      : undefined,
  };
}

export function trustBundle(gateway: Gateway, controllerName: string, { caBundle }: ProxyLaunch): ProxyObject {
  return { metadata: metadataOf(gateway, controllerName), data: { [CA_FILE]: caBundle } };
}

function metadataOf(gateway: Gateway, controllerName: string): ProxyObject['metadata'] {
  const { namespace, name } = gateway.metadata;
  const owner = ownedBy(gateway);
  const { labels, annotations: all } = dedicatedMarks(gateway, controllerName);
  const annotations = Object.fromEntries(Object.entries(all).filter(([key]) => !WORKLOAD_ANNOTATION.test(key)));
  return { namespace, name: dedicatedName(name), labels, annotations, ownerReferences: owner && [owner] };
}

type Autoscaling = NonNullable<ProxyParameters['autoscaling']>;

function minReplicas({ minReplicas, maxReplicas }: Autoscaling): number {
  return minReplicas ?? Math.min(DEFAULT_REPLICAS, maxReplicas);
}

function autoscalerSpec(name: string, autoscaling: Autoscaling): ProxyObject['spec'] {
  const averageUtilization = autoscaling.targetCPUUtilizationPercentage ?? DEFAULT_CPU_PERCENTAGE;
  return {
    scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name },
    minReplicas: minReplicas(autoscaling),
    maxReplicas: autoscaling.maxReplicas,
    metrics: [{ type: 'Resource', resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization } } }],
  };
}
