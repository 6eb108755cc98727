# The backend gets /users/7?version=2: curl http://localhost:8080/regex-rewrite/v2/users/7
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: regex-rewrite
spec:
  plugin: regex-rewrite
  version: 1.0.0
  config:
    pattern: /regex-rewrite/v(\d+)/(.*)
    replacement: /$2?version=$1
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: regex-rewrite
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /regex-rewrite
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: regex-rewrite
      backendRefs:
        - name: hello
          port: 80
