/** A finished request, as a proxy thread hands it to the exporter. */
export interface Span {
  traceId: string;
  spanId: string;
  parentId: string | undefined;
  traceState: string | undefined;
  name: string;
  /** Both in milliseconds, the first since 1970. */
  start: number;
  duration: number;
  failed: boolean;
  attributes: Record<string, string | number | undefined>;
}
