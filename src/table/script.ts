export interface Script {
  namespace: string;
  name: string;
  /** Exact, or `*.suffix`. */
  hostnames: string[];
  /** Set if it is a module. No two in a namespace have the same. */
  module?: string;
  /** An invalid script is never skipped: its requests get 500. `reason` is the condition's. */
  code: { state: 'valid'; source: string } | { state: 'invalid'; reason: string };
}

/** What the scripts of one namespace read as `slardar.KEY`. Each value is valid JSON of bounded depth. */
export type ScriptSettings = [key: string, json: string][];
