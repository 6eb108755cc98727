// The site's traffic: what a browser asks, and what the site answers. It is the same in every run.
import { createHash } from 'node:crypto';

export const HOST = 'app-0.bench.test';
export const CONCURRENCY = 64;
/** The clients offer nothing else, so every proxy does the same cryptography. */
export const TLS = { version: 'TLSv1.3', cipher: 'TLS_AES_256_GCM_SHA384', group: 'X25519' };

const WORDS = 'oak walnut linen steel desk shelf lamp chair folding narrow light solid with for and drawer'.split(' ');

const noise = (seed, bytes) => createHash('shake256', { outputLength: bytes }).update(String(seed)).digest();
const words = (seed, count) => Array.from(noise(seed, count), (byte) => WORDS[byte % WORDS.length]).join(' ');

const PRODUCTS = Array.from({ length: 64 }, (_, i) => ({
  id: noise(`id ${i}`, 8).toString('hex'),
  name: words(`name ${i}`, 3),
  description: words(`description ${i}`, 14),
  price: noise(`price ${i}`, 2).readUInt16BE() / 100,
  inStock: i % 5 !== 0,
}));

function cookie(length) {
  const small = ['locale=en-GB', 'theme=dark', 'consent=analytics%2Cfunctional', `cart=${PRODUCTS[0].id}`];
  const visitor = `visitor=${noise('visitor', 48).toString('base64url')}`;
  return [...small, visitor, `session=${noise('session', length).toString('base64url')}`].join('; ').slice(0, length);
}

function html(length) {
  const items = PRODUCTS.map(({ id, name, description }) => `<li><a href="/p/${id}">${name}</a> ${description}</li>`);
  const end = '</ul></html>\n';
  return `<!doctype html><html><title>Shop</title><ul>${items.join('\n')}`.slice(0, length - end.length) + end;
}

/** Thirteen, besides Host. */
const BROWSER_HEADERS = {
  'sec-ch-ua': '"Chromium";v="140", "Not=A?Brand";v="24", "Google Chrome";v="140"',
  'sec-ch-ua-mobile': '?0',
  'sec-ch-ua-platform': '"Windows"',
  'upgrade-insecure-requests': '1',
  'user-agent':
    'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36',
  accept: 'text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8',
  'sec-fetch-site': 'same-origin',
  'sec-fetch-mode': 'navigate',
  'sec-fetch-dest': 'document',
  referer: `https://${HOST}/shop/`,
  'accept-encoding': 'gzip, deflate, br, zstd',
  'accept-language': 'en-GB,en;q=0.9,de;q=0.8',
  cookie: cookie(650),
};

/** nginx adds Server, Date, Content-Type, Content-Length, Last-Modified, Connection, ETag and Accept-Ranges. */
export const RESPONSE_HEADERS = {
  'Cache-Control': 'private, max-age=0',
  'X-Content-Type-Options': 'nosniff',
  'X-Frame-Options': 'SAMEORIGIN',
  'Referrer-Policy': 'strict-origin-when-cross-origin',
};

const visit = (path, reply) => ({ listener: 'https', path, headers: BROWSER_HEADERS, reply: Buffer.from(reply) });

export const PAGE = visit('/shop/desks?page=2&sort=price', html(8192));
/** About 5 KB of JSON. */
export const API_CALL = visit('/api/products?page=2', JSON.stringify({ products: PRODUCTS.slice(0, 28) }));
export const DOWNLOAD = visit('/download', noise('download', 1024 * 1024));
