# curl -i --compressed http://localhost:8080/compress
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: compress
spec:
  plugin: compress
  version: 1.0.0
  config:
    # The demo's responses are shorter than the default of 1024.
    minSize: 0
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: compress
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /compress
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: compress
      backendRefs:
        - name: hello
          port: 80
