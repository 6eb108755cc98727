import { existsSync, readdirSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';
import { readPage } from '../support/markdown.ts';

const ROOT = new URL('../../', import.meta.url);
const DOCS = readdirSync(new URL('docs', ROOT)).map((name) => `docs/${name}`);
const PAGES = ['README.md', ...DOCS.filter((path) => path.endsWith('.md'))];

const prose = (page) => readPage(page).replace(/^ *```.*?^ *```/gms, '');

/** The anchors that GitHub gives a page's headings. A repeated heading gets a number. */
function anchorsOf(page) {
  const slugs = [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/\]\(.*?\)|[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

function linksOf(page) {
  const text = prose(page).replace(/`[^`]*`/g, '');
  return [...text.matchAll(/]\((?![a-z]+:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
    page,
    file: path ? posix.join(posix.dirname(page), path) : page,
    anchor,
  }));
}

test('every relative link leads to a file, and to a heading of it', () => {
  const resolves = ({ file, anchor }) =>
    existsSync(new URL(file, ROOT)) && (!anchor || anchorsOf(file).includes(anchor));
  const broken = PAGES.flatMap(linksOf).filter((link) => !resolves(link));
  expect(broken.map(({ page, file, anchor }) => `${page} -> ${file}#${anchor}`)).toEqual([]);
});

test('the README links to every page, and some page to every other file of docs/', () => {
  const linked = (pages) => pages.flatMap(linksOf).map(({ file }) => file);
  const [fromReadme, fromAny] = [linked(['README.md']), linked(PAGES)];
  expect(DOCS.filter((file) => !(PAGES.includes(file) ? fromReadme : fromAny).includes(file))).toEqual([]);
});
