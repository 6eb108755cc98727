# Five requests a minute for each client address: curl -i 'http://localhost:8080/rate-limit/[1-6]'
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: rate-limit
spec:
  plugin: rate-limit
  version: 1.0.0
  config:
    limit: 5
    period: 1m
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: rate-limit
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /rate-limit
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: rate-limit
      backendRefs:
        - name: hello
          port: 80
