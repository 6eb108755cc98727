namespace: cart-green
resources: [../../base]
patches:
  - target: { kind: HTTPRoute }
    patch: |
      - { op: replace, path: /spec/hostnames/0, value: cart.green.example.com }
