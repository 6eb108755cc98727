# The Gateway API's own filter, over HTTP and gRPC. It needs the experimental CRDs.
# Requests get 503 until the auth services run.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: external-auth
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            value: /external-auth/http
      filters:
        - type: ExternalAuth
          externalAuth:
            protocol: HTTP
            backendRef:
              name: http-authorizer
              port: 80
            http:
              path: /check
              allowedHeaders: [Cookie]
              allowedResponseHeaders: [X-User]
      backendRefs:
        - name: hello
          port: 80
    - matches:
        - path:
            value: /external-auth/grpc
      filters:
        - type: ExternalAuth
          externalAuth:
            protocol: GRPC
            backendRef:
              name: grpc-authorizer
              port: 9191
            grpc: {}
            forwardBody:
              maxSize: 8192
      backendRefs:
        - name: hello
          port: 80
---
apiVersion: v1
kind: Service
metadata:
  name: http-authorizer
spec:
  selector:
    app: http-authorizer
  ports:
    - port: 80
---
apiVersion: v1
kind: Service
metadata:
  name: grpc-authorizer
spec:
  selector:
    app: grpc-authorizer
  ports:
    - port: 9191
