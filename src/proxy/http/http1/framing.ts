/** How a body ends: after this many bytes, or in one of the two ways below. */
export type Framing = number;

export const CHUNKED: Framing = -1;
export const UNTIL_CLOSE: Framing = -2;
