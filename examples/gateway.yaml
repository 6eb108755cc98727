# One Gateway with a listener for each protocol. The routes beside this file attach to it.
# In a cluster, create the Secret demo-certificate, and Pods for the routes' Services to select.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: demo
spec:
  gatewayClassName: headgate
  listeners:
    - name: http
      protocol: HTTP
      port: 8080
    - name: https
      protocol: HTTPS
      port: 8443
      hostname: localhost
      tls:
        certificateRefs:
          # `npm start` creates this Secret. In a cluster: kubectl create secret tls demo-certificate --cert ... --key ...
          - name: demo-certificate
    - name: tls
      protocol: TLS
      port: 8444
      tls:
        mode: Passthrough
    - name: tcp
      protocol: TCP
      port: 8700
    - name: udp
      protocol: UDP
      port: 8700
