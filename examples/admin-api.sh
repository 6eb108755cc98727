#!/bin/sh
# With `npm start` running: adds servers and a script for a new host through the admin API, then removes them.
# The host is served by the catch-all route in upstream.yaml.
set -eu
ADMIN=${ADMIN:-127.0.0.1:1995}
GATEWAY=${GATEWAY:-127.0.0.1:8080}
NAME=new.apps.localhost

admin() {
  path=$1
  shift
  curl -sS -w '\n' "$ADMIN/$path" "$@"
}
visit() {
  curl -sS -o /dev/null -w "$1 $NAME: %{http_code}\n" -X "$1" -H "Host: $NAME" "$GATEWAY"
}

visit GET # 502: the host has no upstream
admin upstream/$NAME -d '{"servers":[{"host":"127.0.0.1","port":8801},{"host":"127.0.0.1","port":8802,"weight":2}]}'
visit GET # 200

admin lua/script.$NAME -d 'if ngx.req.get_method() == "DELETE" then return ngx.exit(403) end'
visit DELETE # 200: the code is only staged
admin lua/script.$NAME -X PUT
visit DELETE # 403

admin status
admin lua

admin lua/script.$NAME -X DELETE
admin upstream/$NAME -X DELETE
visit GET # 502
