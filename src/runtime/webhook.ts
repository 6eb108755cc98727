import type { KubeClient } from '../controller/kube/client.ts';
import { AdmissionSteps } from '../controller/webhook/admission.ts';
import { CertificateKeeper } from '../controller/webhook/certificate-keeper.ts';
import { followCertificate } from '../controller/webhook/secret-follower.ts';
import { WebhookServer } from '../controller/webhook/server.ts';
import { formatAddress, listenCause, resolveBind } from './addresses.ts';
import type { RunOptions } from './options.ts';
import type { Runtime } from './runtime.ts';

/** Readiness does not wait for the certificate, because traffic must never depend on the webhook. */
export async function startWebhook(
  runtime: Runtime,
  options: RunOptions,
  { client, namespace }: { client: KubeClient; namespace: string },
): Promise<void> {
  const { log, plugins, control } = runtime;
  const { webhookName: name, webhookSecret, controllerName, watchNamespaces } = options;
  const { host = await resolveBind(options.bind), port = 0 } = options.webhook ?? {};
  const install = { store: control.store, controllerName, watchNamespaces };
  const server = new WebhookServer(new AdmissionSteps(plugins, install), log);
  const opened = await server.listen(host, port).catch((error) => {
    const problem = `cannot serve the webhook on ${formatAddress(host, port)}: ${listenCause(error)}`;
    throw new Error(`${problem}; choose another with --webhook`);
  });
  log.info({ address: formatAddress(host, opened) }, 'serving the admission webhook');

  const settings = { client, log, namespace, secret: webhookSecret ?? name, host: `${name}.${namespace}.svc` };
  followCertificate(settings, (pair) => server.present(pair));
  const keeper = webhookSecret ? undefined : new CertificateKeeper({ ...settings, configuration: name });
  // The server stays open until the process ends: calls arrive for as long as the Service lists this replica.
  runtime.onShutdown(() => {
    server.drain();
    return keeper?.stop();
  });
}
