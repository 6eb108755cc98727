apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: { name: gateway, namespace: argocd }
spec:
  source: { repoURL: https://git.example.com/platform.git, path: platform/gateway }
  destination: { namespace: edge }
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: { name: routes, namespace: argocd }
spec:
  source: { repoURL: https://git.example.com/platform.git, path: teams/routes }
  destination: { namespace: billing }
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: { name: dashboards, namespace: argocd }
spec:
  sources:
    - { repoURL: https://charts.example.com, chart: dashboards }
    - { repoURL: https://git.example.com/platform.git, ref: values }
  destination: { namespace: monitoring }
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: { name: blog, namespace: argocd }
spec:
  source: { repoURL: https://git.example.com/platform.git, path: charts/blog }
  destination: { namespace: blog }
