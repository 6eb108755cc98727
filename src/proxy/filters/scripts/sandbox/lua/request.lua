-- `ngx.req` and `ngx.var`.
local req = extend_on_use(ngx.req, "ngx-extras", "req")

function header_name(name)
  return (to_string(name, "a header's name"):gsub("_", "-"))
end

-- A header's value, or list of values, as the arguments of a host operation.
function header_values(values)
  local texts = {}
  for index, value in ipairs(list(values)) do texts[index] = to_string(value, "a header's value") end
  return table.unpack(texts)
end

local function read_headers(operation, into)
  local texts = { host(operation) }
  for index = 1, #texts, 2 do add_value(into, texts[index], texts[index + 1]) end
  return into
end

local HEADERS = {
  __index = function(headers, name)
    name = header_name(name):lower()
    host("header_read", name)
    return rawget(headers, name)
  end,
  -- A script that inspects every header must also meet those that no lookup finds.
  __pairs = function(headers)
    local all = read_headers("hidden_headers", {})
    if next(all) == nil then return next, headers end
    for name, value in next, headers do all[name] = value end
    return next, all
  end,
}

function req.get_headers() return setmetatable(read_headers("request_headers", {}), HEADERS) end
function req.get_method() return host("variable", "request_method") end
function req.get_uri_args() return ngx.decode_args(host("variable", "args") or "") end
function req.clear_header(name) req.set_header(name, nil) end

function req.set_header(name, values)
  host("set_request_header", to_string(name, "a header's name"), header_values(values))
end

function req.set_uri(path, jump)
  if jump then raise("a request is matched only once, so set_uri cannot jump") end
  host("set_path", to_string(path, "the path"))
end

function req.set_uri_args(arguments)
  host("set_query", type(arguments) == "table" and ngx.encode_args(arguments) or to_string(arguments, "the query"))
end

-- An alias that Slardar's own example uses.
ngx.get_method = req.get_method

ngx.var = setmetatable({}, {
  __index = function(_, name) return host("variable", to_string(name, "a variable's name")) end,
  __newindex = function(_, name, value)
    if name ~= "args" then raise("ngx.var." .. tostring(name) .. " cannot be set") end
    req.set_uri_args(value or "")
  end,
})

return true
