apiVersion: v2
name: headgate
description: A Kubernetes Gateway API controller with an embedded proxy
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [gateway-api, ingress, proxy]
annotations:
  # The Gateway API release that messages tell the administrator to install.
  headgate.dev/gateway-api-version: v1.7.0
