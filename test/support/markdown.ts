// Reads the README and the pages of docs/, for the tests that hold them to the product.
import { readFileSync } from 'node:fs';

/** A page's text, by its path from the repository's root. */
export const readPage = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

/** The text under a heading of the second level. */
export function section(page: string, heading: string): string {
  const found = page.split(/^## /m).find((part) => part.startsWith(`${heading}\n`));
  if (!found) throw new Error(`the page has no heading "${heading}"`);
  return found;
}

/** The fenced blocks of one language, in order. */
export function codeBlocks(text: string, language: string): string[] {
  const blocks = [...text.matchAll(/^```(\w*)\n(.*?)^```$/gms)];
  return blocks.filter(([, name]) => name === language).map(([, , code]) => code);
}
