resources: [route.yaml, service.yaml]
