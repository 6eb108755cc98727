# A Lua script for the host script.localhost, the module that it loads, and its settings. It needs no route of its own:
# it runs on whichever route of this namespace serves the request.
#
#   curl -i 'http://script.localhost:8080/greet?name=Ada'
#   curl -i -X DELETE http://script.localhost:8080/
apiVersion: headgate.dev/v1alpha1
kind: Script
metadata:
  name: guard
spec:
  hostnames: [script.localhost]
  source: |
    if slardar.guard.read_only and ngx.req.get_method() == "DELETE" then
      return ngx.exit(ngx.HTTP_FORBIDDEN)
    end
    if ngx.var.uri == "/greet" then
      local greetings = require("modules.greetings")
      return ngx.say(greetings.hello(ngx.req.get_uri_args().name))
    end
    ngx.header["X-Guarded"] = "yes"
---
apiVersion: headgate.dev/v1alpha1
kind: Script
metadata:
  name: greetings
spec:
  module: greetings
  source: |
    local greetings = {}
    function greetings.hello(name)
      return "Hello, " .. (type(name) == "string" and name or "stranger")
    end
    return greetings
---
# Set read_only to false and save: the next DELETE reaches the backend.
apiVersion: v1
kind: ConfigMap
metadata:
  name: script-settings
  labels:
    headgate.dev/script-config: "true"
data:
  guard: '{"read_only": true}'
