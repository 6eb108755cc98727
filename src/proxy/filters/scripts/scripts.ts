import type { Headers } from '../../../base/http/headers.ts';
import type { Filter } from '../../../table/filter.ts';
import { HostScripts, type Script, type ScriptSettings } from '../../../table/script.ts';
import { errorReply } from '../../http/message/local-reply.ts';
import { type FilterExchange, type FilterResult, type LiveFilter, NO_FILTERS } from '../filter.ts';
import type { Program } from './protocol.ts';
import type { EditResponse, ScriptRunner } from './runner.ts';
import type { PoolOptions } from './sandbox-pool.ts';

/** What the scripts of one namespace share, and no other namespace sees. */
interface NamespaceScripts {
  hosts: HostScripts;
  /** By the key of their Script. */
  modules: Map<string, Program['modules'][number]>;
  /** A cache, cleared when a script, module or setting changes. */
  programs: Map<string, Program>;
  scriptCount: number;
}

/** The table's scripts on one proxy thread. Lua is loaded on the first request that needs it. */
export class Scripts {
  readonly #scripts = new Map<string, Script>();
  readonly #settings = new Map<string, ScriptSettings>();
  readonly #namespaces = new Map<string, NamespaceScripts>();
  #loading: Promise<ScriptRunner> | undefined;
  #runner: ScriptRunner | undefined;
  #versions = 0;

  constructor(private readonly options: PoolOptions) {}

  set(key: string, script: Script | undefined): void {
    const previous = this.#scripts.get(key);
    if (previous) this.#remove(key, previous);
    if (script) this.#add(key, script);
    else if (this.#scripts.size === 0) void this.#loading?.then((runner) => runner.stopIdle());
  }

  setSettings(namespace: string, settings: ScriptSettings | undefined): void {
    if (settings) this.#settings.set(namespace, settings);
    else this.#settings.delete(namespace);
    this.#namespaces.get(namespace)?.programs.clear();
  }

  /** Looks the Script up for each request, so that changing it recompiles no route. */
  filter(key: string): LiveFilter {
    return { onRequest: (exchange) => this.#run(key, exchange) };
  }

  /** Its changes to the response apply at its place in the policy's order, so no later script undoes an enforced one. */
  policyFilter(key: string): LiveFilter {
    const edits = new WeakMap<FilterExchange, (headers: Headers) => void>();
    return {
      onRequest: (exchange) => this.#run(key, exchange, (edit) => edits.set(exchange, edit)),
      onResponse: (exchange, { headers }) => edits.get(exchange)?.(headers),
    };
  }

  /** The scripts of `namespace` that run before a rule's own `filters` because they name `hostname`. */
  hostFilters(namespace: string, filters: readonly Filter[], hostname: string): readonly LiveFilter[] {
    const hosts = this.#namespaces.size === 0 ? undefined : this.#namespaces.get(namespace)?.hosts;
    return hosts?.before(filters, hostname).map((key) => this.#hostFilter(key)) ?? NO_FILTERS;
  }

  keysForHost(namespace: string, hostname: string): readonly string[] {
    return this.#namespaces.get(namespace)?.hosts.before([], hostname) ?? [];
  }

  async close(): Promise<void> {
    await (await this.#loading)?.close();
  }

  /** A Script that is deleted while the request waits for an earlier one no longer applies. */
  #hostFilter(key: string): LiveFilter {
    return { onRequest: (exchange) => (this.#scripts.has(key) ? this.#run(key, exchange) : undefined) };
  }

  #run(
    key: string,
    exchange: FilterExchange,
    editResponse: EditResponse = (edit) => exchange.editResponse(edit),
  ): FilterResult | Promise<FilterResult> {
    const script = this.#scripts.get(key);
    if (!script) return errorReply(500, 'proxy_configuration_error', `Script ${key} is gone`);
    const { code } = script;
    if (code.state === 'invalid') return errorReply(500, 'proxy_configuration_error', `Script ${key}: ${code.reason}`);
    const program = this.#program(key, script, code.source);
    if (this.#runner) return this.#runner.run(program, exchange, editResponse);
    this.#loading ??= this.#load();
    return this.#loading.then((runner) => runner.run(program, exchange, editResponse));
  }

  async #load(): Promise<ScriptRunner> {
    const { ScriptRunner } = await import('./runner.ts');
    this.#runner = new ScriptRunner(this.options);
    return this.#runner;
  }

  #program(key: string, { namespace, name }: Script, source: string): Program {
    const { programs, modules } = this.#scope(namespace);
    let program = programs.get(key);
    if (!program) {
      const settings = this.#settings.get(namespace) ?? [];
      program = { key, namespace, name, version: ++this.#versions, source, modules: [...modules.values()], settings };
      programs.set(key, program);
    }
    return program;
  }

  #scope(namespace: string): NamespaceScripts {
    let scope = this.#namespaces.get(namespace);
    if (!scope) {
      scope = { hosts: new HostScripts(), modules: new Map(), programs: new Map(), scriptCount: 0 };
      this.#namespaces.set(namespace, scope);
    }
    return scope;
  }

  #add(key: string, script: Script): void {
    const scope = this.#scope(script.namespace);
    scope.hosts.add(key, script);
    this.#scripts.set(key, script);
    scope.scriptCount++;
    if (script.module === undefined) return;
    scope.modules.set(key, [script.module, script.code]);
    scope.programs.clear();
  }

  #remove(key: string, script: Script): void {
    const scope = this.#scope(script.namespace);
    this.#scripts.delete(key);
    if (--scope.scriptCount === 0) this.#namespaces.delete(script.namespace);
    scope.hosts.remove(key, script);
    if (scope.modules.delete(key)) scope.programs.clear();
    else scope.programs.delete(key);
  }
}
