-- What scripts see: a subset of OpenResty's ngx, and Slardar's slardar and errno. It runs once for each sandbox.
-- A script may tamper with this: each request starts from a fresh copy, and invocation.ts validates all effects.
local host = ...

local MAX_ARGUMENTS = 1000

-- Raises an error at the script's line, not at a line of this file.
local getinfo = debug.getinfo
local function raise(message)
  local level = 1
  while getinfo(level, "S") and getinfo(level, "S").source == "=ngx" do level = level + 1 end
  error(message, level)
end

local function call_host(operation, first, second)
  local result = host(operation, first, second)
  if result == "" then return nil end
  if result:sub(1, 1) == "!" then raise(result:sub(2)) end
  return result:sub(2)
end

local function to_string(value, what)
  if type(value) ~= "string" and type(value) ~= "number" then
    raise(what .. " must be a string, not " .. type(value))
  end
  return tostring(value)
end

local function join(...)
  local parts = table.pack(...)
  for i = 1, parts.n do
    local part = parts[i]
    local is_list = type(part) == "table" and not getmetatable(part)
    parts[i] = is_list and join(table.unpack(part)) or tostring(part)
  end
  return table.concat(parts)
end

-- A repeated key becomes a list of values.
local function add_value(into, key, value)
  local existing = rawget(into, key)
  if existing == nil then
    into[key] = value
  elseif type(existing) == "table" then
    existing[#existing + 1] = value
  else
    into[key] = { existing, value }
  end
end

local function list(value)
  return type(value) == "table" and value or { value }
end

-- Lua's own library ----------------------------------------------------------------------------------------------------

local load_any = load
function load(chunk, name, _, ...) return load_any(chunk, name, "t", ...) end
loadstring, unpack = load, table.unpack
io, os, debug, package, dofile, loadfile, warn, string.dump = nil

-- Every request would otherwise draw the same numbers.
local random, randomseed, seeded = math.random, math.randomseed, false
function math.randomseed(seed, ...)
  seeded = true
  return randomseed(seed or tonumber(call_host("seed")), ...)
end
function math.random(...)
  if not seeded then math.randomseed() end
  return random(...)
end

local modules, loaded = {}, {}
function require(name)
  if loaded[name] == nil then
    local module = modules[to_string(name, "a module's name")]
    if module == nil then raise("module '" .. name .. "' not found: no Script in this namespace has it") end
    if not module then raise("module '" .. name .. "' does not compile: see its Script's status") end
    local value = module(name)
    loaded[name] = value == nil or value
  end
  return loaded[name]
end

-- ngx ------------------------------------------------------------------------------------------------------------------

ngx = { req = {}, ctx = {}, OK = 0, ERROR = -1 }

for level, name in ipairs { "STDERR", "EMERG", "ALERT", "CRIT", "ERR", "WARN", "NOTICE", "INFO", "DEBUG" } do
  ngx[name] = level - 1
end

for name, status in pairs {
  OK = 200, CREATED = 201, ACCEPTED = 202, NO_CONTENT = 204, PARTIAL_CONTENT = 206,
  MOVED_PERMANENTLY = 301, MOVED_TEMPORARILY = 302, SEE_OTHER = 303, NOT_MODIFIED = 304,
  TEMPORARY_REDIRECT = 307, PERMANENT_REDIRECT = 308,
  BAD_REQUEST = 400, UNAUTHORIZED = 401, PAYMENT_REQUIRED = 402, FORBIDDEN = 403, NOT_FOUND = 404, NOT_ALLOWED = 405,
  NOT_ACCEPTABLE = 406, REQUEST_TIMEOUT = 408, CONFLICT = 409, GONE = 410, TOO_MANY_REQUESTS = 429, ILLEGAL = 451,
  INTERNAL_SERVER_ERROR = 500, NOT_IMPLEMENTED = 501, BAD_GATEWAY = 502, SERVICE_UNAVAILABLE = 503,
  GATEWAY_TIMEOUT = 504,
} do
  ngx["HTTP_" .. name] = status
end

function ngx.now() return call_host("now") + 0.0 end
function ngx.time() return math.floor(ngx.now()) end
function ngx.md5(value) return call_host("md5", to_string(value or "", "the argument")) end
function ngx.encode_base64(value) return call_host("encode_base64", to_string(value or "", "the argument")) end

function ngx.decode_base64(value)
  return to_string(value, "the argument"):find("^[%w+/]*=?=?$") and call_host("decode_base64", value) or nil
end

function ngx.escape_uri(value)
  return (to_string(value or "", "the argument"):gsub("[^%w%-._~]", function(c) return ("%%%02X"):format(c:byte()) end))
end

function ngx.unescape_uri(value)
  local spaced = to_string(value or "", "the argument"):gsub("%+", " ")
  return (spaced:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

-- Too many arguments are an error: to drop the rest would let a client hide one from the script.
function ngx.decode_args(query)
  local arguments, count = {}, 0
  for pair in to_string(query, "the query"):gmatch("[^&]+") do
    count = count + 1
    if count > MAX_ARGUMENTS then raise("the query has more than " .. MAX_ARGUMENTS .. " arguments") end
    local key, sign, value = pair:match("^([^=]*)(=?)(.*)$")
    if key ~= "" then add_value(arguments, ngx.unescape_uri(key), sign == "" or ngx.unescape_uri(value)) end
  end
  return arguments
end

function ngx.encode_args(arguments)
  local keys, parts = {}, {}
  for key in pairs(arguments) do keys[#keys + 1] = key end
  table.sort(keys)
  for _, key in ipairs(keys) do
    for _, value in ipairs(list(arguments[key])) do
      if value then parts[#parts + 1] = ngx.escape_uri(key) .. (value == true and "" or "=" .. ngx.escape_uri(value)) end
    end
  end
  return table.concat(parts, "&")
end

local function header_name(name)
  return (to_string(name, "a header's name"):lower():gsub("_", "-"))
end

local function set_header(side, name, values)
  call_host("clear_" .. side .. "_header", name)
  for _, value in ipairs(list(values)) do
    call_host("add_" .. side .. "_header", name, to_string(value, "a header's value"))
  end
end

local NORMALIZED_LOOKUP = {
  __index = function(headers, name) return rawget(headers, header_name(name)) end,
}

function ngx.req.get_headers()
  local headers = {}
  for name, value in call_host("request_headers"):gmatch("([^:]*):([^\n]*)\n") do
    -- As in nginx. A client's X_User would otherwise pass for the X-User that a trusted hop sets.
    if not name:find("_", 1, true) then add_value(headers, name, value) end
  end
  return setmetatable(headers, NORMALIZED_LOOKUP)
end

function ngx.req.set_header(name, values) set_header("request", to_string(name, "a header's name"):lower(), values) end
function ngx.req.clear_header(name) ngx.req.set_header(name, nil) end
function ngx.req.get_method() return call_host("variable", "request_method") end
function ngx.req.get_uri_args() return ngx.decode_args(call_host("variable", "args") or "") end

function ngx.req.set_uri(path, jump)
  if jump then raise("a request is matched only once, so set_uri cannot jump") end
  call_host("set_path", to_string(path, "the path"))
end

function ngx.req.set_uri_args(arguments)
  call_host("set_query", type(arguments) == "table" and ngx.encode_args(arguments) or to_string(arguments, "the query"))
end

-- An alias that Slardar's own example uses.
ngx.get_method = ngx.req.get_method

local function request_header(name)
  local values = ngx.req.get_headers()[header_name(name)]
  return values and table.concat(list(values), name == "cookie" and "; " or ", ")
end

local function find_pair(pairs_text, pattern, wanted)
  for pair in (pairs_text or ""):gmatch(pattern) do
    local name, value = pair:match("^([^=]*)=(.*)$")
    if name and name:lower() == wanted then return value end
  end
end

ngx.var = setmetatable({}, {
  __index = function(_, name)
    name = to_string(name, "a variable's name"):lower()
    local family, member = name:match("^(%l+)_(.+)$")
    if family == "http" then return request_header(member) end
    if family == "arg" then return find_pair(call_host("variable", "args"), "[^&]+", member) end
    if family == "cookie" then return find_pair(request_header("cookie"), "[^; ][^;]*", member) end
    return call_host("variable", name)
  end,
  __newindex = function(_, name, value)
    if name ~= "args" then raise("ngx.var." .. tostring(name) .. " cannot be set") end
    ngx.req.set_uri_args(value or "")
  end,
})

ngx.header = setmetatable({}, {
  __index = function(_, name)
    local found = {}
    local lines = call_host("response_header", header_name(name)) or ""
    for value in lines:gmatch("[^\n]+") do add_value(found, 1, value) end
    return found[1]
  end,
  __newindex = function(_, name, values) set_header("response", header_name(name), values) end,
})

function ngx.print(...)
  call_host("write", join(...))
  return 1
end

function ngx.say(...) return ngx.print(join(...), "\n") end

function ngx.exit(status)
  if status == ngx.ERROR then raise("it exited with ngx.ERROR") end
  call_host("exit", status)
end

local REDIRECTS = { [301] = true, [302] = true, [303] = true, [307] = true, [308] = true }

function ngx.redirect(location, status)
  status = status or 302
  if not REDIRECTS[status] then raise("a redirect's status must be 301, 302, 303, 307 or 308") end
  ngx.header.location = to_string(location, "the location")
  ngx.status = status
  ngx.exit(status)
end

function ngx.log(level, ...)
  if type(level) ~= "number" then raise("ngx.log needs a level first, such as ngx.INFO") end
  call_host("log", level, join(...))
end

function print(...) ngx.log(ngx.NOTICE, ...) end

setmetatable(ngx, {
  __index = function(_, name) return name == "status" and tonumber(call_host("status")) or nil end,
  __newindex = function(_, name, value)
    if name == "status" then call_host("set_status", value) else rawset(ngx, name, value) end
  end,
})

-- slardar and errno ----------------------------------------------------------------------------------------------------

errno = {}
for name, entry in pairs {
  EXIT_TRY_CODE = { 40099999, "exit try code" },
  UNKNOWN_ERR = { 50300000, "unknown error" },
  HTTP_BAD_REQUEST = { 400, "bad request" },
  HTTP_UNAUTHORIZED = { 401, "unauthorized" },
  HTTP_FORBIDDEN = { 403, "forbidden" },
  HTTP_NOT_FOUND = { 404, "not found" },
  HTTP_NOT_ALLOWED = { 405, "method not allowed" },
  HTTP_TOO_MANY_REQS = { 429, "too many requests" },
  HTTP_SERVICE_UNAVAILABLE = { 503, "service unavailable" },
} do
  errno[name] = { code = entry[1], msg = entry[2] }
end

-- The status is the first three digits of the code.
local function exit(entry)
  local code = type(entry) == "table" and math.tointeger(entry.code)
  if not code then raise("slardar.exit needs an entry of errno, or a table with a code") end
  local message = tostring(entry.msg or ""):gsub('[%c"\\]', function(c) return ("\\u%04x"):format(c:byte()) end)
  ngx.status = tostring(code):sub(1, 3)
  ngx.header.x_error_code = code
  ngx.header.content_type = "application/json"
  ngx.say('{"code":', code, ',"msg":"', message, '"}')
  ngx.exit(ngx.status)
end

-- What interpreter.ts calls --------------------------------------------------------------------------------------------

local script

local function prepare(compiled, settings, sources)
  script, slardar = compiled, settings
  slardar.exit = exit
  for name, source in pairs(sources) do
    modules["modules." .. name] = source and load(source, "=modules." .. name) or false
    sources[name] = nil
  end
  -- The image stays small, and a short script ends before the collector next runs.
  collectgarbage()
end

local function run()
  local ok, problem = pcall(script)
  if not ok then error(tostring(problem), 0) end
end

collectgarbage()
return prepare, run
