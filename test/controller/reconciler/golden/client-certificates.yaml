# Validation of clients by port, and the certificate that a Gateway shows to backends.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  tls:
    backend: {clientCertificateRef: {name: other}}
    frontend:
      default: {validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}]}}
      perPort:
        - port: 444
          tls: {validation: {mode: AllowInsecureFallback, caCertificateRefs: [{group: certificates.k8s.io, kind: ClusterTrustBundle, name: corp}]}}
        - {port: 445, tls: {}}
        - {port: 446, tls: {validation: {caCertificateRefs: [{group: '', kind: Service, name: site}, {group: '', kind: ConfigMap, name: empty}]}}}
  listeners:
    - {name: default, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: site}]}}
    - {name: lax, port: 444, protocol: HTTPS, tls: {certificateRefs: [{name: site}]}}
    - {name: open, port: 445, protocol: HTTPS, tls: {certificateRefs: [{name: site}]}}
    - {name: broken, port: 446, protocol: HTTPS, tls: {certificateRefs: [{name: site}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: nameless, namespace: web}
spec:
  gatewayClassName: headgate
  tls: {backend: {clientCertificateRef: {name: absent}}}
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: v1
kind: Secret
metadata: {name: site, namespace: web}
type: kubernetes.io/tls
data: $SITE
---
apiVersion: v1
kind: Secret
metadata: {name: other, namespace: web}
type: kubernetes.io/tls
data: $OTHER
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ca, namespace: web}
data: {ca.crt: $CA}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: empty, namespace: web}
data: {ca.crt: none}
---
apiVersion: certificates.k8s.io/v1beta1
kind: ClusterTrustBundle
metadata: {name: corp}
spec: {trustBundle: $CA}
--- # Expected
listeners:
  web/edge/broken:
    gateway: web/edge
    name: broken
    protocol: HTTPS
    port: 446
    bindPort: 446
    hostname: ''
    tls: {mode: refuse}
    backendIdentity: {certificate: OTHER, key: OTHER}
  web/edge/default:
    gateway: web/edge
    name: default
    protocol: HTTPS
    port: 443
    bindPort: 443
    hostname: ''
    tls: {mode: terminate, keyPairs: [{certificate: SITE, key: SITE, secret: web/site}], clientValidation: {authorities: [CA], required: true}}
    backendIdentity: {certificate: OTHER, key: OTHER}
  web/edge/lax:
    gateway: web/edge
    name: lax
    protocol: HTTPS
    port: 444
    bindPort: 444
    hostname: ''
    tls: {mode: terminate, keyPairs: [{certificate: SITE, key: SITE, secret: web/site}], clientValidation: {authorities: [CA], required: false}}
    backendIdentity: {certificate: OTHER, key: OTHER}
  web/edge/open:
    gateway: web/edge
    name: open
    protocol: HTTPS
    port: 445
    bindPort: 445
    hostname: ''
    tls: {mode: terminate, keyPairs: [{certificate: SITE, key: SITE, secret: web/site}]}
    backendIdentity: {certificate: OTHER, key: OTHER}
  web/nameless/http: {gateway: web/nameless, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: '', backendIdentity: invalid}
statuses:
  Gateway/web/edge:
    conditions:
      - Programmed AddressesAssigned
      - 'Accepted=True ListenersNotValid: These listeners are not valid: broken; see their conditions'
      - 'ResolvedRefs=False ListenersNotResolved: These listeners have unresolved references: broken; see their conditions'
      - 'InsecureFrontendValidationMode=True ConfigurationChanged: tls.frontend: clients are served without a valid certificate; set mode to AllowValidOnly to refuse them'
    addresses: [IPAddress 192.0.2.1]
    default (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
    lax (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
    open (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
    broken (HTTPRoute GRPCRoute) x0:
      - 'Accepted=False NoValidCACertificate: tls.frontend.perPort[2].tls.validation: the Gateway has no usable CA certificate to verify clients; fix what ResolvedRefs names'
      - 'Programmed=False Invalid: tls.frontend.perPort[2].tls.validation: the Gateway has no usable CA certificate to verify clients; fix what ResolvedRefs names'
      - "ResolvedRefs=False InvalidCACertificateKind: tls.frontend.perPort[2].tls.validation.caCertificateRefs[0]: kind Service is not supported; name a ConfigMap, Secret or ClusterTrustBundle. tls.frontend.perPort[2].tls.validation.caCertificateRefs[1]: ConfigMap web/empty has no PEM certificate in ca.crt; put the CA's there"
  Gateway/web/nameless:
    conditions:
      - Accepted Programmed AddressesAssigned
      - 'ResolvedRefs=False InvalidClientCertificateRef: tls.backend.clientCertificateRef: Secret web/absent does not exist; create it or correct the name'
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
