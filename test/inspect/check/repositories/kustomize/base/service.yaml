apiVersion: v1
kind: Service
metadata: { name: cart-api }
spec: { ports: [{ port: 80 }] }
