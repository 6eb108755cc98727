/** Well under the CRDs' 32,768, because a route repeats a message for each of up to 32 parents. */
const MAX_MESSAGE_LENGTH = 8000;
const MAX_ITEM_LENGTH = 2000;
const MAX_QUOTE_LENGTH = 100;

/** Joins as many items as fit in a condition's message, and counts the rest. */
export function joinCapped(items: readonly string[], separator = '. '): string {
  const kept: string[] = [];
  let length = 0;
  for (const item of items) {
    const text = shorten(item, MAX_ITEM_LENGTH);
    length += text.length + separator.length;
    if (length > MAX_MESSAGE_LENGTH) return `${kept.join(separator)}, and ${items.length - kept.length} more`;
    kept.push(text);
  }
  return kept.join(separator);
}

/** A user's text, with control characters escaped. */
export function quote(text: string): string {
  return JSON.stringify(shorten(text, MAX_QUOTE_LENGTH));
}

/** Such as `Service` or `Widget.example.com`. */
export function kindName({ group, kind }: { group: string; kind: string }): string {
  return group ? `${kind}.${group}` : kind;
}

function shorten(text: string, limit: number): string {
  // Half a surrogate pair would not survive the API server, and the status would never compare equal.
  return text.length > limit ? `${text.slice(0, limit).replace(/[\ud800-\udbff]$/, '')}...` : text;
}
