# head -c 2000 /dev/zero | curl -i --data-binary @- http://localhost:8080/body-limit
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: body-limit
spec:
  plugin: body-limit
  version: 1.0.0
  config:
    maxSize: 1Ki
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: body-limit
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /body-limit
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: body-limit
      backendRefs:
        - name: hello
          port: 80
