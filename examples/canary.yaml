# A 90/10 split whose canary Service is missing. One request in ten gets 500, and the route's status says why.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
spec:
  parentRefs:
    - name: demo
      sectionName: http
  rules:
    - matches:
        - path:
            type: PathPrefix
            value: /shop
      backendRefs:
        - name: shop
          port: 80
          weight: 90
        - name: shop-canary
          port: 80
          weight: 10
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector:
    app: shop
  ports:
    - port: 80

# To fix it, uncomment the lines below and save.
# ---
# apiVersion: v1
# kind: Service
# metadata:
#   name: shop-canary
# spec:
#   selector:
#     app: shop-canary
#   ports:
#     - port: 80
