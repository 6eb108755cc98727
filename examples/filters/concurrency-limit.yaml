# curl -i http://localhost:8080/concurrency-limit
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: concurrency-limit
spec:
  plugin: concurrency-limit
  version: 1.0.0
  config:
    limit: 10
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: concurrency-limit
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /concurrency-limit
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: concurrency-limit
      backendRefs:
        - name: hello
          port: 80
