import type { Page } from '../admin/page/page.ts';
import type { Runtime } from './runtime.ts';

/** Puts the read-only page on the admin port. Its code is loaded when somebody first looks. */
export function addPage(runtime: Runtime): void {
  const { store, reconciler, graph, health, admin } = runtime;
  let version = 0;
  graph.onSettled(() => version++);
  let loading: Promise<Page> | undefined;
  const page = (): Promise<Page> => {
    loading ??= import('../admin/page/page.ts').then(({ Page }) => {
      const model = { store, table: reconciler.table, statuses: reconciler.statuses };
      const files = new URL('./page/', import.meta.url);
      return new Page({ model, version: () => version, health, traffic: () => runtime.traffic.counts(), files });
    });
    return loading;
  };
  admin.router.add('/', { GET: async () => (await page()).file('index.html') });
  admin.router.add('/page/*', { GET: async ({ name }) => (await page()).file(name) });
  admin.router.add('/page/data', { GET: async (request) => (await page()).data(request) });
  admin.router.add('/page/explain', { POST: async (request) => (await page()).explain(request) });
}
