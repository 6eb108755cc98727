# A rule that needs no backend: curl -i http://localhost:8080/robots.txt
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: direct-response
spec:
  plugin: direct-response
  version: 1.0.0
  config:
    headers:
      Cache-Control: max-age=3600
    body: |
      User-agent: *
      Disallow: /
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: direct-response
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /robots.txt
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: direct-response
