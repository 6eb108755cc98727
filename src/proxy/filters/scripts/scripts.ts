import { HostMap } from '../../../table/host-map.ts';
import type { Script, ScriptSettings } from '../../../table/script.ts';
import type { Exchange } from '../../exchange/exchange.ts';
import { errorReply } from '../../http/message/reply.ts';
import type { LiveRule } from '../../routing/live-rule.ts';
import type { LiveFilter, Verdict } from '../filter.ts';
import type { Program } from './protocol.ts';
import type { RunnerOptions, ScriptRunner } from './runner.ts';

/** What the scripts of one namespace share, and no other namespace sees. */
interface Home {
  /** The keys of the scripts that list each hostname, sorted. */
  hosts: HostMap<string[]>;
  /** By the key of their Script. */
  modules: Map<string, Program['modules'][number]>;
  /** Those that have been asked for since they last changed. */
  programs: Map<string, Program>;
  members: number;
}

/** The table's scripts on one proxy thread. Nothing of Lua is loaded before a request needs it. */
export class Scripts {
  readonly #scripts = new Map<string, Script>();
  readonly #settings = new Map<string, ScriptSettings>();
  readonly #homes = new Map<string, Home>();
  #runner: Promise<ScriptRunner> | undefined;
  #versions = 0;

  constructor(private readonly options: RunnerOptions) {}

  set(key: string, script: Script | undefined): void {
    const previous = this.#scripts.get(key);
    if (previous) this.#withdraw(key, previous);
    if (script) this.#file(key, script);
    else if (this.#scripts.size === 0) void this.#runner?.then((runner) => runner.rest());
  }

  setSettings(namespace: string, settings: ScriptSettings | undefined): void {
    if (settings) this.#settings.set(namespace, settings);
    else this.#settings.delete(namespace);
    this.#homes.get(namespace)?.programs.clear();
  }

  /** Runs whatever code the Script has when a request comes. */
  filter(key: string): LiveFilter {
    return { onRequest: (exchange) => this.#run(key, exchange) };
  }

  /** The rule's filters, behind the scripts that its namespace has for `hostname`: the most specific first. */
  filtersOf(rule: LiveRule, hostname: string): readonly LiveFilter[] {
    const hosts = this.#homes.size === 0 ? undefined : this.#homes.get(rule.route.namespace)?.hosts;
    if (hosts?.best(hostname) === undefined) return rule.filters;
    const keys = new Set<string>();
    hosts.search(hostname, collect, keys);
    for (const filter of rule.spec.filters) {
      // No script may answer a request that a missing filter was to guard.
      if (filter.type === 'invalid') return rule.filters;
      if (filter.type === 'script') keys.delete(filter.key);
    }
    return [...[...keys].map((key) => this.#hostFilter(key)), ...rule.filters];
  }

  async close(): Promise<void> {
    await (await this.#runner)?.close();
  }

  /** A Script that is deleted while the request waits for an earlier one no longer applies. */
  #hostFilter(key: string): LiveFilter {
    return { onRequest: (exchange) => (this.#scripts.has(key) ? this.#run(key, exchange) : undefined) };
  }

  #run(key: string, exchange: Exchange): Verdict | Promise<Verdict> {
    const script = this.#scripts.get(key);
    if (!script) return errorReply(500, 'proxy_configuration_error', `Script ${key} is gone`);
    const { code } = script;
    if (code.state === 'invalid') return errorReply(500, 'proxy_configuration_error', `Script ${key}: ${code.reason}`);
    const program = this.#program(key, script, code.source);
    this.#runner ??= import('./runner.ts').then(({ ScriptRunner }) => new ScriptRunner(this.options));
    return this.#runner.then((runner) => runner.run(program, exchange));
  }

  #program(key: string, { namespace, name }: Script, source: string): Program {
    const { programs, modules } = this.#home(namespace);
    let program = programs.get(key);
    if (!program) {
      const settings = this.#settings.get(namespace) ?? [];
      program = { key, namespace, name, version: ++this.#versions, source, modules: [...modules.values()], settings };
      programs.set(key, program);
    }
    return program;
  }

  #home(namespace: string): Home {
    let home = this.#homes.get(namespace);
    if (!home) {
      home = { hosts: new HostMap(), modules: new Map(), programs: new Map(), members: 0 };
      this.#homes.set(namespace, home);
    }
    return home;
  }

  #file(key: string, script: Script): void {
    const home = this.#home(script.namespace);
    this.#scripts.set(key, script);
    home.members++;
    for (const hostname of script.hostnames)
      home.hosts.set(hostname, [...(home.hosts.get(hostname) ?? []), key].sort());
    if (script.module === undefined) return;
    home.modules.set(key, [script.module, script.code]);
    home.programs.clear();
  }

  #withdraw(key: string, script: Script): void {
    const home = this.#home(script.namespace);
    this.#scripts.delete(key);
    if (--home.members === 0) this.#homes.delete(script.namespace);
    for (const hostname of script.hostnames) {
      const others = home.hosts.get(hostname)?.filter((other) => other !== key) ?? [];
      if (others.length > 0) home.hosts.set(hostname, others);
      else home.hosts.delete(hostname);
    }
    if (home.modules.delete(key)) home.programs.clear();
    else home.programs.delete(key);
  }
}

function collect(keys: readonly string[], into: Set<string>): undefined {
  for (const key of keys) into.add(key);
}
