# Allows this machine and a private network, except for one subnet: curl http://localhost:8080/ip-access
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: ip-access
spec:
  plugin: ip-access
  version: 1.0.0
  config:
    allow: [127.0.0.1, "::1", 10.0.0.0/8]
    deny: [10.66.0.0/16]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: ip-access
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /ip-access
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: ip-access
      backendRefs:
        - name: hello
          port: 80
