// The flags that say which Ingresses are served, and how. `run`, `serve`, `check` and `explain` share them.
import { type Command, InvalidArgumentError } from 'commander';
import type { IngressOptions } from '../controller/resources/ingress.ts';

/** What the chart makes by default, when it is installed in the namespace `headgate`. */
export const CHART_INGRESS_CLASS = 'nginx';
export const CHART_INGRESS_GATEWAY = 'headgate/ingress';

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const OBJECT_KEY = new RegExp(`^${LABEL}/${LABEL}(\\.${LABEL})*$`);

export interface IngressFlags {
  ingressClass?: string[];
  ingressGateway?: string;
  ingressSnippets?: boolean;
  ingressWithoutClass?: boolean;
  ingressSslPassthrough?: boolean;
  ingressConfig?: string;
  ingressDefaultBackend?: string;
  ingressHostOwnership?: boolean;
  ingressStatus?: boolean;
}

export function addIngressOptions(command: Command): Command {
  return command
    .option('--ingress-class <name>', 'serve the Ingresses of this class; may be repeated', collectClass)
    .option('--ingress-gateway <namespace/name>', 'the Gateway whose listeners serve Ingresses', parseKey)
    .option('--ingress-snippets', "allow Ingresses' snippet annotations")
    .option('--ingress-without-class', 'also serve the Ingresses that name no class')
    .option('--ingress-ssl-passthrough', "allow Ingresses' ssl-passthrough annotation")
    .option('--ingress-config <namespace/name>', "a ConfigMap with ingress-nginx's keys", parseKey)
    .option('--ingress-default-backend <namespace/name>', 'the Service for requests that no Ingress takes', parseKey)
    .option('--ingress-host-ownership', 'give each host to the namespace of its oldest Ingress');
}

/** For the commands that serve traffic, which assume neither a class nor a Gateway. */
export function requireClassAndGateway(command: Command): void {
  const flags = command.opts<IngressFlags & Record<string, unknown>>();
  if (flags.ingressClass) {
    if (flags.ingressGateway) return;
    command.error('error: --ingress-class needs --ingress-gateway, to name the Gateway that serves the Ingresses');
  }
  const stray = command.options.find((it) => it.name().startsWith('ingress-') && flags[it.attributeName()]);
  if (stray) command.error(`error: ${stray.long} has no effect alone; name the class to serve in --ingress-class`);
}

/** Absent without a class. Without a Gateway, the chart's is assumed. */
export function ingressOptions(flags: IngressFlags): IngressOptions | undefined {
  if (!flags.ingressClass) return undefined;
  return {
    classes: flags.ingressClass,
    withoutClass: flags.ingressWithoutClass,
    gateway: flags.ingressGateway ?? CHART_INGRESS_GATEWAY,
    snippets: flags.ingressSnippets,
    sslPassthrough: flags.ingressSslPassthrough,
    configMap: flags.ingressConfig,
    defaultBackend: flags.ingressDefaultBackend,
    hostOwnership: flags.ingressHostOwnership,
    publishStatus: flags.ingressStatus,
  };
}

/** For the commands that read files, which assume the chart's class too. */
export function ingressOptionsForFiles(flags: IngressFlags): { ingress?: IngressOptions; ingressAssumed: boolean } {
  const { ingressClass = [CHART_INGRESS_CLASS] } = flags;
  return { ingress: ingressOptions({ ...flags, ingressClass }), ingressAssumed: !flags.ingressClass };
}

/** The old annotation may hold any text, so a class need not be a valid object name. */
function collectClass(text: string, earlier: string[] = []): string[] {
  if (/^[^\s,]+$/.test(text)) return [...earlier, text];
  throw new InvalidArgumentError('Give one name, such as nginx. Repeat the flag for each further class.');
}

function parseKey(text: string): string {
  if (OBJECT_KEY.test(text)) return text;
  throw new InvalidArgumentError('Give a namespace and a name in lower case, with a slash between them.');
}
