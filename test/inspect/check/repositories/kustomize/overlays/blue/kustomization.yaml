namespace: cart-blue
resources: [../../base]
patches: [{ path: hostnames.yaml }]
