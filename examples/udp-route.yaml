# Every datagram to the listener goes to one Service, and its replies go back to the client.
apiVersion: gateway.networking.k8s.io/v1
kind: UDPRoute
metadata:
  name: echo
spec:
  parentRefs:
    - name: demo
      sectionName: udp
  rules:
    - backendRefs:
        - name: echo
          port: 7
---
apiVersion: v1
kind: Service
metadata:
  name: echo
spec:
  selector:
    app: echo
  ports:
    - port: 7
      protocol: UDP
