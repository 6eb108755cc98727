-- Answers with one line for each name that a script can reach: its path, its type, and its value if it is a constant.
local function list(prefix, members)
  for name, value in pairs(members) do
    local path = prefix .. name
    ngx.say(path, "\t", type(value), "\t", (type(value) == "number" or type(value) == "string") and value or "")
    if type(value) == "table" and value ~= _G then list(path .. ".", value) end
  end
end

list("", _G)

-- These are computed when they are read, so `pairs` does not find them.
for name in ([[
  uri args query_string request_uri request_method host scheme remote_addr server_port server_protocol
  http_cookie arg_a cookie_b
]]):gmatch("%S+") do
  ngx.say("ngx.var.", name, "\t", type(ngx.var[name]), "\t")
end
ngx.status = 200
ngx.say("ngx.status\t", type(ngx.status), "\t")
