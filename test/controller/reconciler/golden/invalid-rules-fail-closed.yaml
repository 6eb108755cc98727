# An invalid rule keeps its valid matches and answers 500. Only a rule that cannot be matched leaves the table.
# options: {lenient: true}
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: v1
kind: Service
metadata: {name: app, namespace: web}
spec: {ports: [{port: 80}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: partly, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches: [{path: {value: /split}}]
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-A, value: "a\r\nX-Admin: yes"}]}}
    - matches: [{path: {value: /framing}}]
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {remove: [Content-Length, Host]}}
    - matches: [{path: {value: /twice}}]
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-A, value: a}], remove: [x-a]}}
    - matches: [{path: {type: RegularExpression, value: '(?=a)'}}]
    - matches: [{path: {value: /ok}}, {headers: [{name: a, type: RegularExpression, value: '.*a.{1000}.{0,1000}'}]}]
    - matches: [{path: {value: /text}}]
      filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {add: [{name: X-Name, value: " é "}]}}
      backendRefs: [{name: app, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: wholly, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches: [{path: {value: /auth}}]
      filters:
        - {type: ExternalAuth, externalAuth: {protocol: HTTP, http: {allowedHeaders: [a b]}, backendRef: {name: app, port: 80}}}
      backendRefs: [{name: app, port: 80}]
    - matches: [{path: {value: /both}}]
      filters:
        - {type: RequestRedirect, requestRedirect: {}}
        - {type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: x}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: extension, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches: [{path: {value: /rule}}]
      filters:
        - {type: RequestRedirect, requestRedirect: {}}
        - {type: ExtensionRef, extensionRef: {group: example.com, kind: Waf, name: strict}}
    - matches: [{path: {value: /backend}}]
      backendRefs:
        - {name: app, port: 80}
        - {name: app, port: 80, filters: [{type: ExtensionRef, extensionRef: {group: example.com, kind: Waf, name: strict}}]}
--- # Expected
listeners:
  web/edge/http: {gateway: web/edge, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: ''}
routes:
  HTTPRoute/web/extension:
    attachments: [{listener: web/edge/http}]
    rules:
      - {index: 0, matches: [{path: {type: prefix, value: /rule}}], filters: [{type: invalid, reason: InvalidKind}]}
      - index: 1
        matches: [{path: {type: prefix, value: /backend}}]
        backends:
          - {state: resolved, name: web/app:80, weight: 1, target: {upstream: Service/web/app/80/TCP, protocol: http1}}
          - {state: invalid, name: web/app:80, weight: 1, reason: InvalidKind}
  HTTPRoute/web/partly:
    attachments: [{listener: web/edge/http}]
    rules:
      - {index: 0, matches: [{path: {type: prefix, value: /split}}], filters: [{type: invalid, reason: UnsupportedValue}]}
      - {index: 1, matches: [{path: {type: prefix, value: /framing}}], filters: [{type: invalid, reason: UnsupportedValue}]}
      - {index: 2, matches: [{path: {type: prefix, value: /twice}}], filters: [{type: invalid, reason: UnsupportedValue}]}
      - {index: 4, matches: [{path: {type: prefix, value: /ok}}], filters: [{type: invalid, reason: UnsupportedValue}]}
      - index: 5
        matches: [{path: {type: prefix, value: /text}}]
        filters: [{type: requestHeaders, add: [[X-Name, Ã©]]}]
        backends: [{state: resolved, name: web/app:80, weight: 1, target: {upstream: Service/web/app/80/TCP, protocol: http1}}]
  HTTPRoute/web/wholly:
    attachments: [{listener: web/edge/http}]
    rules:
      - {index: 0, matches: [{path: {type: prefix, value: /auth}}], filters: [{type: invalid, reason: UnsupportedValue}]}
      - {index: 1, matches: [{path: {type: prefix, value: /both}}], filters: [{type: invalid, reason: IncompatibleFilters}]}
upstreams:
  Service/web/app/80/TCP: {}
statuses:
  Gateway/web/edge:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x2: [Accepted Programmed ResolvedRefs]
  HTTPRoute/web/extension:
    Gateway edge:
      - Accepted
      - 'ResolvedRefs=False InvalidKind: rules[0].filters[1].extensionRef: kind Waf.example.com is not supported; replace it with a Filter or Script that does the same (every request that it would see fails). rules[1].backendRefs[1].filters[0].extensionRef: kind Waf.example.com is not supported; replace it with a Filter or Script that does the same (every request that it would see fails)'
  HTTPRoute/web/partly:
    Gateway edge:
      - Accepted ResolvedRefs
      - 'PartiallyInvalid=True UnsupportedValue: Dropped Rule: rules[0].filters[0].requestHeaderModifier.set[0]: the value holds a line break or control character; remove it. rules[1].filters[0].requestHeaderModifier.remove[1]: Host can only be set, and only on a request; remove the entry. rules[2].filters[0].requestHeaderModifier.remove[0]: x-a is also under "set"; keep one action for each header. rules[3].matches[0].path: "(?=a)" cannot be used, as it is not valid RE2 syntax (error parsing regexp: invalid or unsupported Perl syntax: `(?=`). rules[4].matches[1].headers[0]: ".*a.{1000}.{0,1000}" cannot be used, as it compiles to 3005 instructions and the limit is 2500; use smaller repeat counts'
      - 'headgate.dev/IgnoredFields=True UnsupportedValue: rules[1].filters[0].requestHeaderModifier.remove[0]: Content-Length belongs to the connection, so only the proxy writes it; remove the entry (it is ignored)'
  HTTPRoute/web/wholly:
    Gateway edge:
      - ResolvedRefs
      - 'Accepted=False UnsupportedValue: rules[0].filters[0].externalAuth.http.allowedHeaders[0]: "a b" is not a header name; correct it. rules[1].filters: only one RequestRedirect or URLRewrite can apply; remove the others. rules[1].filters[1].urlRewrite.path.replaceFullPath: "x" must start with "/"'
