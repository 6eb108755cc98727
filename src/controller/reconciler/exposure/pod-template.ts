// The Pod of a dedicated proxy. It meets the "restricted" Pod Security profile, but for a DaemonSet's host ports.
import {
  PORTS_ANNOTATION,
  PROXY_CREDENTIALS_FOLDER,
  PROXY_METRICS_PORT,
  PROXY_SCRATCH_FOLDER,
  type ProxyLaunch,
} from '../../resources/dedicated-proxy.ts';
import type { PodFragment, ProxyParameters } from '../../resources/gateway-parameters.ts';
import { dedicatedName } from '../../resources/generated.ts';
import type { Plan } from '../gateways/plans.ts';
import { dedicatedMarks, proxySelector } from './generated-metadata.ts';

export const CA_FILE = 'ca.crt';

const DEFAULT_HOST_PORTS = [80, 443];
const DEFAULT_RESOURCES = { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '1Gi' } };
const SPREAD_KEYS = ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'];
/** These would change the security context, which is not for a Gateway's author to choose. */
const SECURITY_ANNOTATION = /^(container\.)?(apparmor|seccomp)\.security\.(alpha|beta)\.kubernetes\.io\//;

const POD_SECURITY = {
  runAsNonRoot: true,
  seccompProfile: { type: 'RuntimeDefault' },
  // Lets listeners bind 80 and 443 with no capability. It holds only in the Pod's own network namespace.
  sysctls: [{ name: 'net.ipv4.ip_unprivileged_port_start', value: '0' }],
};
const CONTAINER_SECURITY = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
};

export interface PodContext {
  controllerName: string;
  launch: ProxyLaunch;
  graceSeconds: number;
}

/** It names no listener, apart from UDP host ports, so that a change to the listeners restarts nothing. */
export function podTemplate(plan: Plan, proxy: ProxyParameters, context: PodContext): PodFragment {
  const { gateway } = plan;
  const name = dedicatedName(gateway.metadata.name);
  const { labels, annotations } = dedicatedMarks(gateway, context.controllerName);
  const allowed = Object.entries(annotations).filter(
    ([key]) => key !== PORTS_ANNOTATION && !SECURITY_ANNOTATION.test(key),
  );
  const spread = proxy.topologySpreadConstraints ?? (proxy.daemonSet ? undefined : SPREAD_KEYS.map(spreadOver));
  const labelSelector = { matchLabels: proxySelector(gateway) };
  return {
    metadata: { labels, annotations: Object.fromEntries(allowed) },
    spec: {
      serviceAccountName: name,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      terminationGracePeriodSeconds: context.graceSeconds,
      securityContext: { ...POD_SECURITY, ...proxy.podSecurityContext },
      containers: [container(plan, proxy, context.launch)],
      volumes: [credentials(name, context.controllerName), { name: 'scratch', emptyDir: {} }, ...(proxy.volumes ?? [])],
      imagePullSecrets: proxy.imagePullSecrets,
      priorityClassName: proxy.priorityClassName,
      nodeSelector: proxy.nodeSelector,
      tolerations: proxy.tolerations,
      affinity: proxy.affinity,
      topologySpreadConstraints: spread?.map((constraint) => ({ labelSelector, ...constraint })),
    },
  };
}

function container(plan: Plan, proxy: ProxyParameters, launch: ProxyLaunch): PodFragment {
  const probe = (path: string) => ({ httpGet: { path, port: 'metrics' }, timeoutSeconds: 5 });
  return {
    name: 'proxy',
    image: proxy.image,
    imagePullPolicy: proxy.imagePullPolicy,
    args: [...launch.args, `--threads=${proxy.threads ?? 1}`],
    env: proxy.env,
    ports: [{ name: 'metrics', containerPort: PROXY_METRICS_PORT, protocol: 'TCP' }, ...hostPorts(plan, proxy)],
    startupProbe: { ...probe('/healthz'), periodSeconds: 1, failureThreshold: 120 },
    readinessProbe: { ...probe('/readyz'), periodSeconds: 2 },
    livenessProbe: { ...probe('/healthz'), periodSeconds: 10, failureThreshold: 6 },
    resources: proxy.resources ?? DEFAULT_RESOURCES,
    securityContext: { ...CONTAINER_SECURITY, ...proxy.securityContext },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    volumeMounts: [
      { name: 'headgate', mountPath: PROXY_CREDENTIALS_FOLDER, readOnly: true },
      { name: 'scratch', mountPath: PROXY_SCRATCH_FOLDER },
      ...(proxy.volumeMounts ?? []),
    ],
  };
}

export function hostPortsOf({ daemonSet }: ProxyParameters = {}): number[] {
  return daemonSet ? [...new Set(daemonSet.hostPorts ?? DEFAULT_HOST_PORTS)] : [];
}

function hostPorts({ ports }: Plan, proxy: ProxyParameters): PodFragment[] {
  return hostPortsOf(proxy).flatMap((port) => {
    const udp = ports.some((each) => each.port === port && each.transport === 'UDP');
    return (udp ? ['TCP', 'UDP'] : ['TCP']).map((protocol) => ({ containerPort: port, hostPort: port, protocol }));
  });
}

/** The token's audience is this install, so the API server refuses it. */
function credentials(configMap: string, audience: string): PodFragment {
  const token = { path: 'token', audience, expirationSeconds: 3600 };
  return {
    name: 'headgate',
    projected: { sources: [{ serviceAccountToken: token }, { configMap: { name: configMap } }] },
  };
}

function spreadOver(topologyKey: string): PodFragment {
  return { topologyKey, maxSkew: 1, whenUnsatisfiable: 'ScheduleAnyway' };
}
