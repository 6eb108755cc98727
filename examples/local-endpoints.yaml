# Where the demo backends of `npm start` listen. Leave this file out in a cluster, which rejects loopback addresses
# and creates its own EndpointSlices from the Pods that each Service selects.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: hello
  labels:
    kubernetes.io/service-name: hello
addressType: IPv4
ports:
  - port: 8801
endpoints:
  - addresses: [127.0.0.1]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: shop
  labels:
    kubernetes.io/service-name: shop
addressType: IPv4
ports:
  - port: 8802
endpoints:
  - addresses: [127.0.0.1]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: shop-canary
  labels:
    kubernetes.io/service-name: shop-canary
addressType: IPv4
ports:
  - port: 8803
endpoints:
  - addresses: [127.0.0.1]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: health
  labels:
    kubernetes.io/service-name: health
addressType: IPv4
ports:
  - port: 8804
endpoints:
  - addresses: [127.0.0.1]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: vault
  labels:
    kubernetes.io/service-name: vault
addressType: IPv4
ports:
  - port: 8805
endpoints:
  - addresses: [127.0.0.1]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: daytime
  labels:
    kubernetes.io/service-name: daytime
addressType: IPv4
ports:
  - port: 8806
endpoints:
  - addresses: [127.0.0.1]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: echo
  labels:
    kubernetes.io/service-name: echo
addressType: IPv4
ports:
  - port: 8807
    protocol: UDP
endpoints:
  - addresses: [127.0.0.1]
