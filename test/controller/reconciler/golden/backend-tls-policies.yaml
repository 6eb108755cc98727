# A port's policy beats the Service's, the older beats the newer, and an invalid one never means plaintext.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: v1
kind: Service
metadata: {name: app, namespace: web}
spec: {ports: [{name: a, port: 1, appProtocol: HTTPS}, {name: b, port: 2}]}
---
apiVersion: v1
kind: Service
metadata: {name: broken, namespace: web}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: tuned, namespace: web}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: unused, namespace: web}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ca, namespace: web}
data: {ca.crt: $CA}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: all, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - backendRefs:
        - {name: app, port: 1}
        - {name: app, port: 2}
        - {name: broken, port: 80}
        - {name: tuned, port: 80}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: whole, namespace: web, creationTimestamp: '2025-01-01T00:00:00Z'}
spec:
  targetRefs: [{group: '', kind: Service, name: app}]
  validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}], hostname: whole.test}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: late, namespace: web, creationTimestamp: '2025-01-02T00:00:00Z'}
spec:
  targetRefs: [{group: '', kind: Service, name: app}]
  validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}], hostname: late.test}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: port, namespace: web, creationTimestamp: '2025-01-03T00:00:00Z'}
spec:
  targetRefs: [{group: '', kind: Service, name: app, sectionName: b}]
  validation: {wellKnownCACertificates: System, hostname: port.test, subjectAltNames: [{type: URI, uri: 'spiffe://test/app'}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: typo, namespace: web, creationTimestamp: '2025-01-01T00:00:00Z'}
spec:
  targetRefs: [{group: '', kind: Service, name: app, sectionName: c}]
  validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}], hostname: typo.test}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: broken, namespace: web, creationTimestamp: '2025-01-01T00:00:00Z'}
spec:
  targetRefs: [{group: '', kind: Service, name: broken}]
  validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: absent}], hostname: broken.test}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: tuned, namespace: web, creationTimestamp: '2025-01-01T00:00:00Z'}
spec:
  targetRefs: [{group: '', kind: Service, name: tuned}]
  validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}], hostname: tuned.test}
  options: {ciphers: all}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: unused, namespace: web, creationTimestamp: '2025-01-01T00:00:00Z'}
spec:
  targetRefs: [{group: '', kind: Service, name: unused}]
  validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}], hostname: unused.test}
--- # Expected
listeners:
  web/edge/http: {gateway: web/edge, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: ''}
routes:
  HTTPRoute/web/all:
    attachments: [{listener: web/edge/http}]
    rules:
      - index: 0
        matches: [{path: {type: prefix, value: /}}]
        backends:
          - {state: resolved, name: web/app:1, weight: 1, target: {upstream: Service/web/app/1/TCP, protocol: http1}}
          - {state: resolved, name: web/app:2, weight: 1, target: {upstream: Service/web/app/2/TCP, protocol: http1}}
          - {state: resolved, name: web/broken:80, weight: 1, target: {upstream: Service/web/broken/80/TCP, protocol: http1}}
          - {state: resolved, name: web/tuned:80, weight: 1, target: {upstream: Service/web/tuned/80/TCP, protocol: http1}}
upstreams:
  Service/web/app/1/TCP: {tls: {state: valid, hostname: whole.test, authorities: [CA]}}
  Service/web/app/2/TCP: {tls: {state: valid, hostname: port.test, authorities: system, subjectAltNames: [{type: URI, value: spiffe://test/app}]}}
  Service/web/broken/80/TCP: {tls: {state: invalid}}
  Service/web/tuned/80/TCP: {tls: {state: invalid}}
statuses:
  BackendTLSPolicy/web/broken:
    Gateway web/edge:
      - 'Accepted=False NoValidCACertificate: validation.caCertificateRefs: none is usable, so connections fail; fix what ResolvedRefs names'
      - 'ResolvedRefs=False InvalidCACertificateRef: validation.caCertificateRefs[0]: ConfigMap web/absent does not exist; create it or correct the name'
  BackendTLSPolicy/web/late:
    Gateway web/edge:
      - ResolvedRefs
      - 'Accepted=False Conflicted: targetRefs[0]: BackendTLSPolicy web/whole has the same target and takes precedence; delete one of the two'
  BackendTLSPolicy/web/port: {Gateway web/edge: [Accepted ResolvedRefs]}
  BackendTLSPolicy/web/tuned: {Gateway web/edge: [ResolvedRefs, 'Accepted=False Invalid: options: "ciphers" is not supported; Headgate defines no options']}
  BackendTLSPolicy/web/typo:
    Gateway web/edge:
      - ResolvedRefs
      - 'Accepted=False TargetNotFound: targetRefs[0]: Service web/app has no port named "c", so traffic that no other policy covers fails; correct sectionName'
  BackendTLSPolicy/web/whole: {Gateway web/edge: [Accepted ResolvedRefs]}
  Gateway/web/edge:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x1: [Accepted Programmed ResolvedRefs]
  HTTPRoute/web/all:
    Gateway edge:
      - Accepted
      - "ResolvedRefs=False InvalidBackendTLSPolicy: rules[0].backendRefs[2]: its BackendTLSPolicy web/broken is not accepted; fix what that policy's status names (25% of the rule's requests get 500). rules[0].backendRefs[3]: its BackendTLSPolicy web/tuned is not accepted; fix what that policy's status names (25% of the rule's requests get 500)"
