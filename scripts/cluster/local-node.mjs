// A one-node Kubernetes cluster from plain programs in a sandbox. It needs no Docker and pulls no image.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { installTools } from '../tools.mjs';
import { eventually } from './command.mjs';
import { pauseImage } from './fixture-images.mjs';
import { Sandbox } from './sandbox.mjs';

/** A program that a test runs on the node can serve as a backend at this address. */
const NODE_ADDRESS = '10.200.0.1';
const POD_RANGE = '10.244.0.0/16';
const SERVICE_RANGE = '10.96.0.0/16';
const ETCD = 'http://127.0.0.1:2379';

/** The kubelet sets these, and they have no namespace. It gets plain files in their place. */
const HOST_WIDE_SYSCTLS = [
  'kernel/keys/root_maxbytes',
  'kernel/keys/root_maxkeys',
  'kernel/panic',
  'kernel/panic_on_oops',
  'vm/overcommit_memory',
  'vm/panic_on_oom',
];

export async function startLocalNode(folder, kubeconfig) {
  const { env } = installTools('kubernetes', 'pods');
  const pause = await pauseImage();
  const sandbox = await Sandbox.start({ folder, env: { ...env, KUBECONFIG: kubeconfig } });
  const node = { sandbox, kubeconfig, path: (name) => join(folder, name), write: writerIn(folder) };
  try {
    await isolate(node);
    await Promise.all([startControlPlane(node), startRuntime(node, pause)]);
    await startAgents(node);
  } catch (error) {
    await sandbox.stop();
    throw error;
  }
  return { pid: sandbox.pid, containerd: node.path('containerd.sock'), stop: () => sandbox.stop() };
}

/** The returned function writes text, or an object as JSON, and gives the file's path. */
function writerIn(folder) {
  return (name, content) => {
    const file = join(folder, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
    return file;
  };
}

async function isolate({ sandbox, path, write }) {
  for (const name of HOST_WIDE_SYSCTLS) {
    const real = `/proc/sys/${name}`;
    if (!existsSync(real)) continue;
    await sandbox.run(['mount', '--bind', write(`sysctl/${name}`, readFileSync(real, 'utf8')), real]);
  }
  for (const name of ['kubelet', 'cni']) {
    mkdirSync(path(`lib/${name}`), { recursive: true });
    await sandbox.run(['mount', '--mkdir', '--bind', path(`lib/${name}`), `/var/lib/${name}`]);
  }
  await sandbox.run(['hostname', 'node']);
  // The default route leads nowhere. Without one, a packet for a Service would be refused before kube-proxy's rules.
  await sandbox.run(['ip', '-batch', '-'], {
    input: `link add uplink up type bridge\naddress add ${NODE_ADDRESS}/24 dev uplink\nroute add default dev uplink\n`,
  });
  await sandbox.run(['sysctl', 'net.ipv4.ip_forward=1', 'net.bridge.bridge-nf-call-iptables=1']);
}

async function startControlPlane({ sandbox, kubeconfig, path, write }) {
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signingKey = write('service-accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  // Given no certificate, the API server makes one, and writes it here together with its CA.
  const authority = path('pki/apiserver.crt');
  writeFileSync(
    kubeconfig,
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name: 'test', cluster: { server: `https://${NODE_ADDRESS}:6443`, 'certificate-authority': authority } },
      ],
      users: [{ name: 'admin', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'admin' } }],
      'current-context': 'test',
    }),
  );

  // etcd's data is thrown away with the cluster, so it lives in memory.
  sandbox.daemon(['etcd', '--data-dir=/run/etcd', `--listen-client-urls=${ETCD}`, `--advertise-client-urls=${ETCD}`]);
  sandbox.daemon([
    'kube-apiserver',
    `--etcd-servers=${ETCD}`,
    `--advertise-address=${NODE_ADDRESS}`,
    `--cert-dir=${path('pki')}`,
    `--token-auth-file=${write('tokens.csv', `${token},admin,admin,system:masters\n`)}`,
    '--authorization-mode=RBAC',
    // Off by default, but on in OpenShift. The chart's rules must pass it.
    '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
    `--service-cluster-ip-range=${SERVICE_RANGE}`,
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${signingKey}`,
    `--service-account-signing-key-file=${signingKey}`,
    '--kubelet-preferred-address-types=InternalIP',
    '--feature-gates=ClusterTrustBundle=true',
    '--runtime-config=certificates.k8s.io/v1beta1=true',
  ]);
  await eventually('the API server', () => sandbox.run(['kubectl', 'get', '--raw=/readyz']));

  const client = [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--kube-api-qps=500', '--kube-api-burst=500'];
  sandbox.daemon(['kube-controller-manager', ...client, `--root-ca-file=${authority}`]);
  sandbox.daemon(['kube-scheduler', ...client]);
}

async function startRuntime({ sandbox, path, write }, pause) {
  const network = write('cni/pods.conflist', {
    cniVersion: '1.0.0',
    name: 'pods',
    plugins: [
      {
        type: 'bridge',
        bridge: 'pods',
        isDefaultGateway: true,
        hairpinMode: true,
        ipam: { type: 'host-local', ranges: [[{ subnet: POD_RANGE }]] },
      },
      { type: 'portmap', capabilities: { portMappings: true } },
    ],
  });
  const socket = path('containerd.sock');
  const config = [
    'version = 2',
    `root = "${path('containerd')}"`,
    `grpc.address = "${socket}"`,
    '[plugins."io.containerd.grpc.v1.cri"]',
    `sandbox_image = "${pause.name}"`,
    // The machine may itself be a container, which can neither load profiles nor lower its OOM score.
    'disable_apparmor = true',
    'restrict_oom_score_adj = true',
    `cni = { bin_dir = "/usr/lib/cni", conf_dir = "${dirname(network)}" }`,
  ];
  sandbox.daemon(['containerd', `--config=${write('containerd.toml', config.join('\n'))}`]);
  const load = ['ctr', `--address=${socket}`, '--namespace=k8s.io', 'images', 'import', pause.archive];
  await eventually('containerd', () => sandbox.run(load));
}

async function startAgents({ sandbox, kubeconfig, path, write }) {
  const config = write('kubelet.json', {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    containerRuntimeEndpoint: `unix://${path('containerd.sock')}`,
    // Only the sandbox's own network reaches the kubelet.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
    resolvConf: write('resolv.conf', ''),
    podLogsDir: path('logs/pods'),
    maxPods: 250,
    // Take the machine as it is: a full disk must evict no Pod, and delete no image that cannot be pulled again.
    evictionHard: { 'memory.available': '50Mi' },
    imageGCHighThresholdPercent: 100,
    failSwapOn: false,
    failCgroupV1: false,
    oomScoreAdj: 0,
  });
  sandbox.daemon(['kubelet', `--config=${config}`, `--kubeconfig=${kubeconfig}`, `--node-ip=${NODE_ADDRESS}`]);
  sandbox.daemon([
    'kube-proxy',
    `--kubeconfig=${kubeconfig}`,
    `--cluster-cidr=${POD_RANGE}`,
    '--iptables-min-sync-period=0',
    // Zero leaves these host-wide settings alone.
    '--conntrack-max-per-core=0',
    '--oom-score-adj=0',
  ]);
  await eventually('the node', () => sandbox.run(['kubectl', 'wait', 'node/node', '--for=condition=Ready']));
}
