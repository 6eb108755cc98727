-- Builds what scripts see, from the other files of this folder. It runs once for each sandbox.
-- A script may tamper with all of it: each request starts from a fresh copy, and invocation.ts validates all effects.
local host, null = ...
local getinfo, load_any = debug.getinfo, load

debug.setmetatable(null, { __tostring = function() return "userdata: NULL" end })

-- The files share globals of their own, so a script's variable named `type` or `next` breaks none of them.
local _ENV = {
  _G = _G, host = host, null = null, string = string, table = table, math = math, utf8 = utf8,
  collectgarbage = collectgarbage, error = error, getmetatable = getmetatable, ipairs = ipairs, next = next,
  pairs = pairs, pcall = pcall, rawget = rawget, rawset = rawset, select = select, setmetatable = setmetatable,
  tonumber = tonumber, tostring = tostring, type = type,
}

-- These files are loaded without line numbers, so the nearest frame that has one is the script's.
local function position()
  for level = 3, 30 do
    local frame = getinfo(level, "Sl")
    if not frame then break end
    if frame.currentline > 0 then return frame.short_src .. ":" .. frame.currentline .. ": " end
  end
  return ""
end

function raise(message) error(position() .. message, 0) end

function to_string(value, what)
  local kind = type(value)
  if kind == "string" then return value end
  if kind ~= "number" then raise(what .. " must be a string, not " .. kind) end
  return tostring(value)
end

function list(value)
  return type(value) == "table" and value or { value }
end

-- A repeated key becomes a list of values.
function add_value(into, key, value)
  local existing = rawget(into, key)
  if existing == nil then
    into[key] = value
  elseif type(existing) == "table" then
    existing[#existing + 1] = value
  else
    into[key] = { existing, value }
  end
end

-- Runs a file of this folder, once. Every request pays for copying the files that are loaded below, so the rest wait
-- until a script uses them.
local files = {}
function import(name)
  files[name] = files[name] or load_any(host("bytecode", name), name, "b", _ENV)()
  return files[name]
end

-- Gives `target` the members of a file's result, or of one of its fields, when a script first reads one that it lacks.
function extend_on_use(target, file, field)
  return setmetatable(target, {
    __index = function(_, name)
      local members = import(file)
      return (field and members[field] or members)[name]
    end,
  })
end

import "standard"
import "ngx"
import "request"
import "response"
import "slardar"

local modules, loaded = {}, {}

function _G.require(name)
  if loaded[name] == nil then
    local module, value = modules[to_string(name, "a module's name")], nil
    if module == false then raise("module '" .. name .. "' does not compile: see its Script's status") end
    if module then value = module(name) else value = import("require")(tostring(name)) end
    loaded[name] = value == nil or value
  end
  return loaded[name]
end

-- What interpreter.ts calls --------------------------------------------------------------------------------------------

local function prepare(script, settings, sources)
  _G.slardar = settings
  settings.exit = import("slardar").exit
  for name, source in pairs(sources) do
    modules["modules." .. name] = source and load_any(source, "=modules." .. name, "t") or false
    sources[name] = nil
  end
  -- The image stays small, and a short script ends before the collector next runs.
  collectgarbage()
  return script
end

-- An error from a built-in function that one of these files called has no position yet.
local function describe(problem)
  local message = tostring(problem):gsub("^%?:%-1: ", "")
  return message:find("^[^\n]-:%d+: ") and message or position() .. message
end

collectgarbage()
return prepare, describe
