// Pairs the filters and settings of two shares, and says which go, come or change.
import { equal } from '../../../controller/engine/equal.ts';
import { UNREAD_PLUGIN } from '../../load/reported-settings.ts';
import type { Observed } from '../changes/change.ts';
import { listSome } from '../changes/scope-wording.ts';
import { type Effect, UNKNOWN_GUARD } from '../outcomes/effects.ts';
import { type Share, serves } from '../outcomes/share.ts';

export function compareEffects(old: Share, now: Share): Observed[] {
  // A backend that fails has no connection to set up or to secure.
  const isMoot = ({ ofConnection }: Effect): boolean => Boolean(ofConnection && now.fault);
  const gone = missingFrom(now.effects, old.effects).filter((it) => !isMoot(it));
  const added = missingFrom(old.effects, now.effects);
  const found: Observed[] = [];
  // A guard that is held back is not lost by running again, but that changes the answer.
  const [stopped, started] = [missingFrom(running(now), running(old)), missingFrom(running(old), running(now))];
  const told = new Set<Effect>();
  for (const effect of gone.sort((a, b) => Number(isUnknown(a)) - Number(isUnknown(b)))) {
    const place = added.findIndex((it) => succeeds(it, effect));
    const [successor] = place < 0 ? [] : added.splice(place, 1);
    if (!successor && effect.guard && serves(now)) {
      found.push({ ...note(effect, now, ''), ...lost(effect.text) });
      told.add(effect);
    } else if (successor && !effect.heldBack && !successor.heldBack) {
      found.push(changed(effect, successor));
      told.add(effect).add(successor);
    }
  }
  found.push(...stopped.filter((it) => !told.has(it) && !isMoot(it)).map((it) => note(it, now, 'drops')));
  found.push(...started.filter((it) => !told.has(it)).map((it) => note(it, old, 'adds')));
  if (found.length > 0 || old.fault || equal(orderOf(old), orderOf(now))) return found;
  return [{ kind: 'filter', level: 'note', message: 'the filters run in another order' }];
}

export function lost(guard: string): Observed {
  return { kind: 'guard', level: 'error', message: `loses ${guard}` };
}

/** Only the names of the fields are given, since their values may be secrets. */
export function changed(old: Effect, now: Effect): Observed {
  const [was = {}, is = {}] = [old.settings, now.settings] as Record<string, unknown>[];
  const fields = Object.keys({ ...was, ...is }).filter((name) => !equal(was[name], is[name]));
  const byFields = old.text === now.text || ('version' in was && 'version' in is);
  const message = byFields ? `changes ${listSome(fields)} in ${now.text}` : `${old.text} -> ${now.text}`;
  return { kind: kindOf(now), level: 'note', message, shown: old.seen !== now.seen, probe: now.probe };
}

/** `other` is the share that lacks `effect`. A guard of the same kind there may refuse the same clients. */
function note(effect: Effect, other: Share, verb: string): Observed {
  const { seen, guard, heldBack, probe, text } = effect;
  const shown =
    seen === undefined ? guard && !heldBack && !running(other).some(({ kind }) => kind === effect.kind) : seen !== '';
  return { kind: kindOf(effect), level: 'note', message: `${verb} ${text}`, shown, probe };
}

/** Those of `effects` that `others` lack, each once. A script's kind holds its name, which may change. */
function missingFrom(others: readonly Effect[], effects: readonly Effect[]): Effect[] {
  const family = ({ kind }: Effect): string => (kind.startsWith('script ') ? 'script' : kind);
  const isSame = (a: Effect, b: Effect): boolean => family(a) === family(b) && equal(a.settings, b.settings);
  return effects.filter((it, place) => ![...others, ...effects.slice(0, place)].some((other) => isSame(it, other)));
}

function succeeds(effect: Effect, old: Effect): boolean {
  if (isUnknown(old)) return effect.guard === true || effect.text.startsWith(`${old.text} `);
  // A Filter that enters or leaves the manifests is known by its name alone.
  if ([old.kind, effect.kind].includes(UNREAD_PLUGIN)) return old.filter === effect.filter;
  return effect.kind === old.kind && (!old.guard || (effect.guard === true && !admitsOthers(effect, old)));
}

/** The users' login is no substitute for the admins', though one plugin runs both. A limit tells no clients apart. */
function admitsOthers(effect: Effect, old: Effect): boolean {
  if (!old.filter || !effect.filter || old.filter === effect.filter || old.kind.endsWith('-limit')) return false;
  return !equal({ ...old.settings, version: '' }, { ...effect.settings, version: '' });
}

function running({ effects }: Share): Effect[] {
  return effects.filter(({ heldBack }) => !heldBack);
}

function orderOf({ effects }: Share): string[] {
  return [
    ...new Set(effects.flatMap((it) => (it.isSetting || it.seen !== undefined ? [] : JSON.stringify(it.settings)))),
  ];
}

function isUnknown({ kind }: Effect): boolean {
  return kind === UNKNOWN_GUARD;
}

function kindOf({ isSetting }: Effect): Observed['kind'] {
  return isSetting ? 'setting' : 'filter';
}
