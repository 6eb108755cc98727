# Two routes run two versions of one plugin at once. Headgate needs --plugins examples/plugins for them.
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: stamp-v1
spec:
  plugin: stamp
  version: 1.0.0
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: stamp-v1
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /stamp/v1
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: stamp-v1
      backendRefs:
        - name: hello
          port: 80
---
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata:
  name: stamp-v2
spec:
  plugin: stamp
  version: 2.0.0
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: stamp-v2
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /stamp/v2
      filters:
        - type: ExtensionRef
          extensionRef:
            group: headgate.dev
            kind: Filter
            name: stamp-v2
      backendRefs:
        - name: hello
          port: 80
