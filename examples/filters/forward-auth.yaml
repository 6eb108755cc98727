# Sign-in through oauth2-proxy, which you run with --reverse-proxy and --set-xauthrequest.
# Requests get 503 until it runs.
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: forward-auth
spec:
  plugin: forward-auth
  version: 1.0.0
  config:
    url: http://oauth2-proxy.default.svc.cluster.local:4180/oauth2/auth
    signInUrl: /oauth2/start
    identityHeaders: [X-Auth-Request-User, X-Auth-Request-Email]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: forward-auth
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /forward-auth
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: forward-auth
      backendRefs:
        - name: hello
          port: 80
    # The sign-in pages and the callback, which must not require authentication.
    - matches:
        - path:
            value: /oauth2
      backendRefs:
        - name: oauth2-proxy
          port: 4180
---
apiVersion: v1
kind: Service
metadata:
  name: oauth2-proxy
spec:
  selector:
    app: oauth2-proxy
  ports:
    - port: 4180
