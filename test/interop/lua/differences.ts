// What differs on purpose and why, by the first column of the list in docs/scripts.md. Each case comes with a
// part of Headgate's outcome, and nginx's outcome must lack that part.
import { type Case, get, post, sending } from './request-cases.ts';

const value = (expression: string, ours: string): [Case, string] => [{ source: `show(${expression})` }, `200 ${ours}`];
const failing = (source: string): [Case, string] => [{ source }, '500'];
const many = (count: number, make: (index: number) => string) => Array.from({ length: count }, (_, i) => make(i));

export const DIFFERENCES: Record<string, [Case, string][]> = {
  // Lua 5.4 has integers, and scripts may rely on them.
  'Large integers': [value('100000000000000', '100000000000000'), value('9007199254740993 % 2', '1')],
  // Lua 5.4 has integers, and scripts may rely on them.
  'Division by zero': [failing('show(5 % 0)'), value('tostring(0/0) == tostring(-(0/0))', 'false')],
  // A wrapper that drops the fraction slows every call.
  'Other fractional arguments': [failing('show(("abc"):byte(1.5))'), failing('show(unpack({ 1, 2 }, 1.5))')],
  // Lua 5.4 checks them.
  'Positions outside a list': [failing('local t = {} table.insert(t, 5, "a") show(t)')],
  // Scripts for Lua 5.4 rely on its rule.
  'Empty matches of Lua patterns': [value('("ab"):gsub("%w*", "x")', '"x" 1')],
  // It is the language that the sandbox runs.
  'Lua 5.4': [value('_VERSION', '"Lua 5.4"'), value('#setmetatable({}, { __len = function() return 7 end })', '7')],
  // The sandbox has no system calls or native code.
  'Missing libraries': [
    ...[
      'os.difftime(2, 1)',
      'os.getenv("HOME")',
      'io.type(1)',
      'debug.traceback()',
      'jit.version',
      'require "ffi"',
    ].map((text) => failing(`show(type(${text}))`)),
    failing('setfenv(function() end, {})'),
  ],
  // A run sees only the request's headers, never waits, and is matched once.
  'Missing parts of `ngx`': [
    ...['req.read_body()', 'req.set_method(ngx.HTTP_PUT)', 'req.raw_header()', 'ngx.sleep(0.001)'].map(failing),
    ...['ngx.socket.tcp', 'ngx.timer.at', 'ngx.shared.a', 'ngx.location.capture'].map((name) =>
      failing(`show(${name})`),
    ),
  ],
  // Filters are not given those facts.
  'Missing variables': [value('var.remote_port, var.server_name, var.request_length', 'nil;')],
  // Each run starts from a fresh snapshot of the sandbox.
  'State between requests': [[{ source: 'math.runs = (math.runs or 0) + 1 show(math.runs)', times: 2 }, '200 1']],
  // The backend gets them all.
  'Repeated headers': [[sending(['X-A: 1', 'X-A: 2'], 'show(var.http_x_a)'), '200 "1, 2"']],
  // Some backends need them.
  'Headers with `_`': [
    [sending('X_A: 1', 'return'), 'x_a: 1'],
    [sending('X_A: 1', 'for name in pairs(req.get_headers()) do if name == "x_a" then ngx.exit(403) end end'), '403'],
  ],
  // A client can forge them.
  'Forwarding and connection headers': [
    [sending('X-Forwarded-For: 192.0.2.1', 'show(var.http_x_forwarded_for)'), '200 "127.0.0.1"'],
    value('var.proxy_add_x_forwarded_for', '"127.0.0.1"'),
    [sending('X-Real-IP: 192.0.2.1', 'show(var.http_x_real_ip)'), '200 nil'],
    [sending('Connection: keep-alive', 'show(var.http_connection)'), '200 nil'],
  ],
  // nginx stops at 100, so a client can hide one.
  'Limits on headers and arguments': [
    [get(`/?${many(100, (i) => `a${i}`).join('&')}&z=1`, 'show((req.get_uri_args().z))'), '200 "1"'],
    [sending(['X-A: 1', 'X-B: 2'], 'show((req.get_headers(1).x_b))'), '200 "2"'],
    [get(`/?${many(1001, () => 'a').join('&')}`, 'req.get_uri_args()'), '500'],
  ],
  // A guard must not depend on a client's spelling.
  'Raw header names': [[sending('X-A: 1', 'show(rawget(req.get_headers(0, true), "x-a"))'), '200 "1"']],
  // Backends do not split at a comma.
  'Commas in `Cookie`': [[sending('Cookie: b=1,a=2', 'show(var.cookie_a)'), '200 nil']],
  // They would lead out of a guarded prefix.
  'Dot segments': [
    [get('/a/../b', 'show(var.request_uri)'), '200 "/b"'],
    [get('/a/..%2Fb', 'show(var.uri)'), '400'],
    failing('req.set_uri("/a/../b")'),
  ],
  // They are usually an injection.
  'Control characters': [failing('ngx.header.x_a = "1\\r\\n2"'), failing('req.set_header("X-A", "1\\n2")')],
  // The proxy frames each message itself.
  'Framing headers': [[post('req.set_header("Content-Length", 4) show(1)'), '500']],
  // The backend would get the body.
  '`ngx.req.discard_body`': [[post('req.discard_body() req.set_header("Content-Length", nil)'), '500']],
  // The response is sent when the script ends.
  'Status and headers after output': [
    [{ source: 'ngx.say("no") return ngx.exit(403)' }, '403 no'],
    [{ source: 'ngx.say("a") ngx.header.x_a = "1"' }, 'x-a: 1'],
  ],
  // There is no `header_filter` phase to replace a header in.
  '`ngx.header` and the backend': [[{ source: 'ngx.header.x_backend = nil' }, '[set-cookie: session=1]']],
  // Only 444 asks for a closed connection.
  'Special statuses': [
    [{ source: 'ngx.exit(408)' }, '408'],
    [{ source: 'ngx.exit(499)' }, '499'],
    failing('ngx.exit(ngx.ERROR)'),
  ],
  // RE2 takes linear time. An error keeps a guard from taking such a pattern for "no match".
  'Regular expression syntax': ['a(?=b)', '(?<!a)b', '(a)\\\\1', 'a++', '(?>a)', 'a{1001}'].map((pattern) =>
    failing(`show(re.match("ab", "${pattern}"))`),
  ),
  // nginx repeats text after an empty match.
  '`split` by an optional separator': [value('require("ngx.re").split("a b", " ?")', '{1="a" 2="b"}')],
  // RE2 folds every letter.
  'Case of bytes above 127': [value('re.find("\\227", "\\195", "i")', '1 1')],
  // They are not JSON.
  '`NaN` and `Infinity` in JSON': [value('require("cjson.safe").decode("NaN")', 'nil')],
};
