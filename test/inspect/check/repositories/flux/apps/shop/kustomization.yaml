namespace: shop
resources: [namespace.yaml, shop.yaml]
