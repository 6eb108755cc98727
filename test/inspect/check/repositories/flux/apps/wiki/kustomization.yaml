resources: [release.yaml, route.yaml]
