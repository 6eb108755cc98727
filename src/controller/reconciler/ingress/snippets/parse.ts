// The syntax of nginx's configuration.

export interface Directive {
  name: string;
  args: string[];
  /** Set if braces follow, and not a semicolon. */
  block?: Directive[];
}

const MAX_DEPTH = 4;
/** Space, a comment, punctuation, a quoted word or a bare one. */
const TOKEN =
  /\s+|#.*|([;{}])|"((?:\\[\s\S]|[^"\\])*)"|'((?:\\[\s\S]|[^'\\])*)'|((?!["'])(?:\\[\s\S]|\$\{|[^\s;{\\])+)/y;
const ESCAPES: Readonly<Record<string, string>> = { t: '\t', r: '\r', n: '\n' };

/** The directives, or what is wrong with the text. */
export function parseDirectives(text: string): Directive[] | string {
  const top: Directive[] = [];
  const open = [top];
  let words: string[] = [];
  const token = new RegExp(TOKEN);
  while (token.lastIndex < text.length) {
    const match = token.exec(text);
    if (!match) return 'a quote is not closed';
    const [, mark, ...forms] = match;
    const word = forms.find((it) => it !== undefined);
    if (word !== undefined) words.push(word.replace(/\\(["'\\trn])/g, (_, it: string) => ESCAPES[it] ?? it));
    if (!mark) continue;
    const [name, ...args] = words;
    words = [];
    if (mark === '}') {
      open.pop();
      if (name !== undefined || open.length === 0) return 'a semicolon is missing, or a } closes no block';
    } else if (name === undefined) {
      return `a ${mark} follows no directive`;
    } else {
      const block = mark === '{' ? [] : undefined;
      open.at(-1)?.push({ name, args, block });
      if (block && open.push(block) > MAX_DEPTH) return 'its blocks nest too deeply';
    }
  }
  if (words.length > 0) return 'the last directive has no semicolon';
  return open.length > 1 ? 'a block is not closed' : top;
}
