// Draws the rows of the site's traffic as an SVG: a group of bars for each, in requests for each CPU second.
import { figure } from './statistics.mjs';

const WIDTH = 760;
const BARS_AT = 150;
const LONGEST_BAR = 530;
const LINE = 18;
const COLOURS = { ours: '#2563eb', theirs: '#9ca3af', text: '#1f2937' };

export function chart(rows) {
  const parts = [];
  let y = 30;
  const text = (x, content, more = '') => parts.push(`<text x="${x}" y="${y}" ${more}>${content}</text>`);
  text(16, 'Requests for each CPU second. Longer is better; each group has its own scale.');
  for (const { what, micros } of rows.filter((row) => row.charted)) {
    y += 2 * LINE;
    text(16, what, 'font-weight="bold"');
    const cheapest = Math.min(...Object.values(micros));
    for (const [name, cost] of Object.entries(micros)) {
      const length = Math.round((LONGEST_BAR * cheapest) / cost);
      const fill = name === 'Headgate' ? COLOURS.ours : COLOURS.theirs;
      y += LINE;
      text(BARS_AT - 8, name, 'text-anchor="end"');
      parts.push(`<rect x="${BARS_AT}" y="${y - 11}" width="${length}" height="13" fill="${fill}"/>`);
      text(BARS_AT + length + 6, figure(1e6 / cost));
    }
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${y + LINE}" font-family="sans-serif" font-size="13" fill="${COLOURS.text}">`,
    '<title>Requests for each CPU second</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...parts,
    '</svg>\n',
  ].join('\n');
}
