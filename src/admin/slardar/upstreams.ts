import { parseDuration } from '../../base/duration.ts';
import { describeId, type ObjectId, Refusal } from '../../controller/resources/editor.ts';
import { objectKey } from '../../controller/resources/object.ts';
import type { UpstreamObject } from '../../controller/resources/upstream.ts';
import { type AdminRequest, type AdminRouter, type Handler, json } from '../router.ts';
import type { SlardarContext } from './context.ts';
import { isObjectName, namespaceOf } from './names.ts';

export function addUpstreamRoutes(router: AdminRouter, { store, editorFor }: SlardarContext): void {
  router.add('/upstreams', {
    GET(request) {
      const namespace = namespaceOf(request);
      const upstreams = [...store.Upstream.entries()].filter(([, { metadata }]) => metadata.namespace === namespace);
      return json(Object.fromEntries(upstreams.map(([, { metadata, spec }]) => [metadata.name, describe(spec)])));
    },
  });

  const replace: Handler = async (request) => {
    const editor = editorFor(request.headers.authorization);
    const id = idOf(request);
    const text = await request.text();
    // Imported on first use, so that `run` does not load Ajv at start-up.
    const { parseUpstreamBody } = await import('./upstream-body.ts');
    const { servers, enable } = parseUpstreamBody(text);
    await editor.save(id, (spec) => ({
      ...spec,
      // An Upstream takes its servers from one place.
      service: undefined,
      servers,
      healthCheck: { ...spec?.healthCheck, enabled: enable },
    }));
    return json({ status: 200 });
  };

  router.add('/upstream/*', {
    GET(request) {
      const id = idOf(request);
      const upstream = store.Upstream.peek(objectKey(id));
      if (!upstream) throw new Refusal(404, `${describeId(id)} does not exist`);
      return json(describe(upstream.spec));
    },
    POST: replace,
    PUT: replace,
    async DELETE(request) {
      await editorFor(request.headers.authorization).remove(idOf(request));
      return json({ status: 200 });
    },
  });
}

function idOf(request: AdminRequest): ObjectId<'Upstream'> {
  // The name is usually a hostname, so it is case-insensitive.
  const name = request.name.toLowerCase();
  if (isObjectName(name)) return { kind: 'Upstream', namespace: namespaceOf(request), name };
  throw new Refusal(400, "an upstream's name must be a DNS name: at most 253 letters, digits, dots and inner hyphens");
}

/** A list of servers comes out in the shape that a POST takes. */
function describe({ servers, service, healthCheck }: UpstreamObject['spec']): object {
  return {
    servers: servers?.map(({ host, port, weight, maxFails, failTimeout, backup }) => ({
      host,
      port,
      weight,
      max_fails: maxFails,
      fail_timeout: parseDuration(failTimeout) / 1000,
      backup: backup || undefined,
    })),
    service,
    enable: healthCheck.enabled,
  };
}
