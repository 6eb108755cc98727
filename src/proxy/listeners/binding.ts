import type { Site } from '../routing/listener-group.ts';

/** An open port. */
export interface Binding {
  close(): void;
}

export interface BindRequest {
  address: string;
  port: number;
  /** Where new traffic goes. It changes while the port stays open. */
  site(): Site;
}
