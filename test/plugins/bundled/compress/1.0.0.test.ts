import { expect, test } from 'vitest';
import { httpBackend } from '../../../support/backends.ts';
import { shareServe } from '../scene.ts';

const scene = shareServe();

/** Accept-Encoding, and the encoding chosen when `encodings` is [br, gzip], [gzip, br] and [gzip]. `-` is none. */
const NEGOTIATIONS: [header: string | string[] | undefined, chosen: string][] = [
  [undefined, '- - -'],
  ['', '- - -'],
  [',', '- - -'],
  ['gzip', 'gzip gzip gzip'],
  ['br', 'br br -'],
  ['deflate, zstd', '- - -'],
  ['gzipped, xbr', '- - -'],
  ['x-gzip', 'gzip gzip gzip'],
  ['br;q=0.5, X-GZIP;q=0.6', 'gzip gzip gzip'],
  // Equal weights go by the configured order, not the client's.
  ['gzip, br', 'br gzip gzip'],
  ['br, gzip', 'br gzip gzip'],
  ['gzip, deflate, br, zstd', 'br gzip gzip'],
  ['gzip;q=0.5, br;q=0.500', 'br gzip gzip'],
  // Weights.
  ['br;q=0.5, gzip', 'gzip gzip gzip'],
  ['br;q=1.0, gzip;q=0.999', 'br br gzip'],
  ['gzip;q=0.001', 'gzip gzip gzip'],
  ['zstd, gzip;q=0.1', 'gzip gzip gzip'],
  ['gzip;q=0', '- - -'],
  ['gzip;q=0.000, br', 'br br -'],
  ['gzip, br;q=0', 'gzip gzip gzip'],
  // The wildcard stands for whatever is not named, identity included.
  ['*', 'br gzip gzip'],
  ['*;q=0.1', 'br gzip gzip'],
  ['*;q=0', '- - -'],
  ['gzip, *', 'br gzip gzip'],
  ['*, br;q=0', 'gzip gzip gzip'],
  ['gzip;q=0, br;q=0, *', '- - -'],
  ['*;q=0, gzip', 'gzip gzip gzip'],
  ['gzip;q=0.5, *', 'br br -'],
  ['gzip;q=0.5, br;q=0.5, *', '- - -'],
  ['gzip;q=0.5, *;q=0.4', 'gzip gzip gzip'],
  // Identity wins only with a higher weight. Refusing it never gives 406.
  ['identity', '- - -'],
  ['identity, gzip', 'gzip gzip gzip'],
  ['identity, *', 'br gzip gzip'],
  ['gzip;q=0.5, identity', '- - -'],
  ['identity;q=0.5, gzip;q=0.5', 'gzip gzip gzip'],
  ['identity;q=0.5, br, gzip;q=0.4', 'br br -'],
  ['identity;q=0', '- - -'],
  ['identity;q=0, *;q=0.1', 'br gzip gzip'],
  // Case and blanks.
  ['GZIP', 'gzip gzip gzip'],
  ['Br;Q=0, gZip', 'gzip gzip gzip'],
  ['IDENTITY, gzip;q=0.5', '- - -'],
  ['gzip ; q=0.9 ,\tbr\t;\tq=0.8', 'gzip gzip gzip'],
  [', ,gzip,,', 'gzip gzip gzip'],
  ['gzip br', '- - -'],
  ['"gzip"', '- - -'],
  // A weight that is not a number counts as 0, and a number outside the grammar counts as it is.
  ['gzip;q=', '- - -'],
  ['gzip;q=high', '- - -'],
  ['br;q=high, gzip;q=0.1', 'gzip gzip gzip'],
  ['gzip;q=0.5x', '- - -'],
  ['gzip;q="1"', '- - -'],
  ['gzip;q=-1', '- - -'],
  ['gzip;q=2, br', 'gzip gzip gzip'],
  ['gzip;q=.5, br;q=0.4', 'gzip gzip gzip'],
  ['gzip;q=0.0001', 'gzip gzip gzip'],
  ['gzip;q= 0', '- - -'],
  // Anything but `q=` is another parameter, and is ignored.
  ['gzip;', 'gzip gzip gzip'],
  ['gzip;q', 'gzip gzip gzip'],
  ['gzip;q =0', 'gzip gzip gzip'],
  ['gzip;level=9', 'gzip gzip gzip'],
  ['gzip;level=9;q=0', '- - -'],
  // The last entry for an encoding counts, and the first weight in an entry.
  ['gzip, gzip;q=0', '- - -'],
  ['gzip;q=0, gzip', 'gzip gzip gzip'],
  ['gzip, x-gzip;q=0', '- - -'],
  ['*, *;q=0', '- - -'],
  ['gzip;q=0;q=1', '- - -'],
  [['br;q=0.5', 'gzip'], 'gzip gzip gzip'],
  [['gzip', 'gzip;q=0'], '- - -'],
];

test('each Accept-Encoding header gets the encoding that it weighs highest', async () => {
  const backend = await httpBackend((_request, response) => {
    response.writeHead(200, { 'content-type': 'text/plain' }).end('x'.repeat(2000));
  });
  const configs = [{}, { encodings: ['gzip', 'br'] }, { encodings: ['gzip'] }];
  const routes = await Promise.all(configs.map((config) => scene.route('HTTP/1.1', 'compress', config, { backend })));
  for (const [header, chosen] of NEGOTIATIONS) {
    const headers = header === undefined ? {} : { 'accept-encoding': header };
    const responses = await Promise.all(routes.map(({ send }) => send('/', { headers })));
    const encodings = responses.map((response) => response.headers['content-encoding'] ?? '-');
    expect.soft(encodings.join(' '), JSON.stringify(header)).toBe(chosen);
    for (const response of responses)
      expect(response).toMatchObject({ status: 200, headers: { vary: 'Accept-Encoding' } });
  }
});
