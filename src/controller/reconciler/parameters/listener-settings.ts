import type { ListenerSettings } from '../../../table/listener-settings.ts';
import type { ListenerParameters } from '../../resources/gateway-parameters.ts';
import type { Problem } from '../../resources/problem.ts';

/** Each problem's field starts at `clients`, `tls` or `accessLog`. `settings` is absent if nothing is set. */
export function compileListenerSettings({ clients, tls, accessLog }: ListenerParameters): {
  settings: ListenerSettings | undefined;
  problems: Problem[];
} {
  return { settings: (clients ?? tls ?? accessLog) && { clients, tls, accessLog }, problems: [] };
}
