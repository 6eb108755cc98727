# One gRPC service, matched by name. The backend is reached over cleartext HTTP/2.
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata:
  name: health
spec:
  parentRefs:
    - name: demo
      sectionName: http
  hostnames:
    - grpc.localhost
  rules:
    - matches:
        - method:
            service: grpc.health.v1.Health
      backendRefs:
        - name: health
          port: 50051
---
apiVersion: v1
kind: Service
metadata:
  name: health
spec:
  selector:
    app: health
  ports:
    - port: 50051
      appProtocol: kubernetes.io/h2c
