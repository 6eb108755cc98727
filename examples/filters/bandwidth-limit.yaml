# curl -iN http://localhost:8080/bandwidth-limit
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: bandwidth-limit
spec:
  plugin: bandwidth-limit
  version: 1.0.0
  config:
    rate: 100
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: bandwidth-limit
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /bandwidth-limit
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: bandwidth-limit
      backendRefs:
        - name: hello
          port: 80
