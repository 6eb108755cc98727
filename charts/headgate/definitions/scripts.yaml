apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: scripts.headgate.dev
spec:
  group: headgate.dev
  scope: Namespaced
  names:
    kind: Script
    listKind: ScriptList
    plural: scripts
    singular: script
    categories: [headgate]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Hostnames, type: string, jsonPath: .spec.hostnames }
        - { name: Module, type: string, jsonPath: .spec.module }
        - { name: Accepted, type: string, jsonPath: '.status.conditions[?(@.type=="Accepted")].status' }
        - { name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Accepted")].reason' }
        - { name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Accepted")].message' }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Lua code that runs on requests, or a module for such code.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.source) || has(self.staged)
                  message: set source
                - rule: "!(has(self.module) && has(self.hostnames))"
                  message: a module runs only when a script requires it, so it takes no hostnames
              properties:
                source:
                  description: The live code, in Lua 5.4.
                  type: string
                  maxLength: 1048576
                staged:
                  description: Code that was posted to the admin API and is not live yet. It never runs.
                  type: string
                  maxLength: 1048576
                hostnames:
                  description: >-
                    The script runs on every request for one of these hosts that a route of this namespace serves.
                    A name may begin with "*.". Without any, it runs only where an ExtensionRef references it.
                  type: array
                  maxItems: 64
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    maxLength: 253
                    pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                module:
                  description: Makes this a module, which scripts of this namespace load with require("modules.NAME").
                  type: string
                  maxLength: 200
                  pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
            status:
              type: object
              properties:
                conditions:
                  description: Accepted reports on the code, and ResolvedRefs on the settings that it can read.
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: { type: string, maxLength: 316 }
                      status: { type: string, enum: ["True", "False", Unknown] }
                      reason: { type: string, maxLength: 1024 }
                      message: { type: string, maxLength: 32768 }
                      observedGeneration: { type: integer, format: int64, minimum: 0 }
                      lastTransitionTime: { type: string, format: date-time }
