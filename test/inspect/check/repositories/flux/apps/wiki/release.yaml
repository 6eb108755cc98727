apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: { name: wiki }
spec:
  chartRef: { kind: OCIRepository, name: wiki }
  values:
    # A repeated key, which kubectl lets pass.
    replicas: 1
    replicas: 2
