apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: { name: edge, namespace: flux-system }
spec: { path: ./infrastructure/edge, targetNamespace: network }
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: { name: wiki, namespace: flux-system }
spec:
  path: ./apps/wiki
  targetNamespace: docs
  postBuild:
    substituteFrom: [{ kind: ConfigMap, name: settings }]
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: { name: shop, namespace: flux-system }
spec: { path: ./apps/shop }
