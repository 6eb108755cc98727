# Every connection to the listener goes to one Service.
apiVersion: gateway.networking.k8s.io/v1
kind: TCPRoute
metadata:
  name: daytime
spec:
  parentRefs:
    - name: demo
      sectionName: tcp
  rules:
    - backendRefs:
        - name: daytime
          port: 13
---
apiVersion: v1
kind: Service
metadata:
  name: daytime
spec:
  selector:
    app: daytime
  ports:
    - port: 13
