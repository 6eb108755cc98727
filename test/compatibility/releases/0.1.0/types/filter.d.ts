import type { Answer, Call } from './call.ts';
import type { Reply, Request, Response } from './http.ts';
import type { Awaitable, Fault, Logger } from './plugin.ts';
/** One key of a Secret in the Filter's own namespace. */
export interface SecretKey {
    name: string;
    key: string;
}
/** What a `Filter` resource can name. All but `create` run on the main thread, and must depend on `config` alone. */
export interface FilterDefinition<Config = unknown, State = unknown> {
    /** A JSON Schema (draft 7) for `spec.config`, which is `{}` if absent. Its defaults are filled in. */
    schema?: object;
    /** Refuses what a schema cannot. It is given only config that has passed the schema. */
    check?(config: Config): readonly Fault[] | undefined;
    /** The Filter is invalid for as long as one of these is missing. */
    secrets?(config: Config): readonly SecretKey[];
    /** The size of `FilterContext.memory` in bytes, up to 64 MiB. */
    memory?(config: Config): number;
    /** Runs on each proxy thread for each Filter, and again when its config or one of its Secrets changes. */
    create(config: Config, context: FilterContext): Awaitable<Filter<State>>;
}
export interface FilterContext {
    /** Of the Filter resource. */
    readonly namespace: string;
    readonly name: string;
    readonly log: Logger;
    /**
     * Zeros at first, and the same on every thread of a replica until the Filter's spec changes. A thread can be
     * stopped at any instruction, so use `Atomics` and never hold a lock in it.
     */
    readonly memory: SharedArrayBuffer;
    /** Throws for a key that `secrets` did not name. */
    secret(key: SecretKey): Buffer;
    /**
     * The way to reach a URL from a Filter's config: it goes only where an Upstream may, and never to the admin port.
     * It pools connections and follows no redirect. If no whole answer comes, it logs why and rejects.
     */
    call(call: Call): Promise<Answer>;
}
/** A reply answers the request; nothing lets it go on. */
export type Verdict = Reply | undefined | void;
/** One Filter on one thread. A hook that throws, or does not settle in time, costs its request a 500. */
export interface Filter<State = unknown> {
    /** How long a hook's promise may take, apart from waiting in `readBody`. The default is 5,000. */
    timeoutMs?: number;
    onRequest?(request: Request<State>): Awaitable<Verdict>;
    /** Sees the response to each request that reached this filter, whoever made it. A reply replaces it. */
    onResponse?(response: Response, request: Request<State>): Awaitable<Verdict>;
    /** Runs once the Filter has been changed or removed and its last request has ended. */
    dispose?(): Awaitable<void>;
}
