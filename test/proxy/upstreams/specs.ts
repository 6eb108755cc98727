// What the Upstream CRD takes and refuses, for the tests of both the file loader and a real API server.
const servers = [{ host: '10.0.0.1', port: 80 }];

export const ACCEPTED_HOSTS = ['10.0.0.1', '2001:db8::1', '::ffff:10.0.0.1', 'db', 'my_db.Example.com.', '1.a.test'];

const REFUSED_HOSTS = [
  'http://db',
  'db:80',
  '[::1]',
  '10.0.0.256',
  '010.0.0.1',
  '127.1',
  '2130706433',
  '0x7f000001',
  '',
];

/** Each with words that the refusal must have. */
export const REFUSED_SPECS = [
  ...REFUSED_HOSTS.map((host) => [{ servers: [{ host, port: 80 }] }, 'must be an IP address or a DNS name']),
  [{}, 'exactly one of'],
  [{ servers, service: { name: 'app', port: 80 } }, 'exactly one of'],
  [{ servers: [{ host: 'db', port: 0 }] }, 'servers[0].port'],
  [{ servers: [{ host: 'db', port: 80, failTimeout: '10' }] }, 'servers[0].failTimeout'],
  [{ servers, balancer: { type: 'ConsistentHash' } }, 'needs hashBy'],
  [{ servers, balancer: { type: 'ConsistentHash', hashBy: { type: 'Header' } } }, 'need a name'],
  [{ servers, healthCheck: { path: '/up' } }, 'need type HTTP'],
  [{ servers, healthCheck: { type: 'HTTP', path: '/a\r\nb: c' } }, 'healthCheck.path'],
];
