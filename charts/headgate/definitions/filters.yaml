apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: filters.headgate.dev
spec:
  group: headgate.dev
  scope: Namespaced
  names:
    kind: Filter
    listKind: FilterList
    plural: filters
    singular: filter
    categories: [headgate]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Plugin, type: string, jsonPath: .spec.plugin }
        - { name: Version, type: string, jsonPath: .spec.version }
        - { name: Accepted, type: string, jsonPath: '.status.conditions[?(@.type=="Accepted")].status' }
        - { name: Resolved, type: string, jsonPath: '.status.conditions[?(@.type=="ResolvedRefs")].status' }
        - {
            name: Message,
            type: string,
            priority: 1,
            jsonPath: '.status.conditions[?(@.type=="ResolvedRefs")].message',
          }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: One version of a plugin, with its settings. A rule or a listener references it by ExtensionRef.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [plugin]
              properties:
                plugin:
                  description: The name in the plugin's package.json.
                  type: string
                  minLength: 1
                  maxLength: 214
                version:
                  description: >-
                    The exact version to run, such as 1.0.0. Ranges are not accepted. If omitted, the admission
                    webhook sets the newest stable version; without the webhook, the Filter is invalid.
                  type: string
                  maxLength: 256
                config:
                  description: Settings, which must pass the plugin's own schema.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                conditions:
                  description: Accepted and ResolvedRefs.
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
