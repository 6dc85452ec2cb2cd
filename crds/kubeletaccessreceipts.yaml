# Generated from crates/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kubeletaccessreceipts.kubeletaccess.io
spec:
  group: kubeletaccess.io
  names:
    kind: KubeletAccessReceipt
    plural: kubeletaccessreceipts
    singular: kubeletaccessreceipt
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.role
      name: Role
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The operator's proof that it wrote the narrowing record on a ClusterRole, whose
          UID is its name. Let nobody else write one.
        properties:
          spec:
            description: Which narrowing records on one ClusterRole the operator wrote.
            properties:
              digests:
                default: []
                description: >-
                  SHA-256 digests of the record that is on the role, and of any that is about to
                  be written.
                items:
                  type: string
                type: array
              formerHolders:
                description: >-
                  Digests of the subjects that lost nodes/proxy in the latest narrowing. Anybody
                  else who is bound while the role is narrowed is a new holder.
                items:
                  type: string
                nullable: true
                type: array
              hasNewHolders:
                default: false
                description: Whether the role had a new holder when the operator last looked.
                type: boolean
              observation:
                description: The latest observation of the role, for when an upgrade brings nodes/proxy back.
                nullable: true
                properties:
                  grant:
                    default: []
                    description: What they were given in place of nodes/proxy.
                    items:
                      description: A subresource of `nodes` that a kubelet asks the API server about.
                      enum:
                      - proxy
                      - checkpoint
                      - log
                      - pods
                      - configz
                      - metrics
                      - stats
                      - healthz
                      - statusz
                      type: string
                    type: array
                  holders:
                    default: ""
                    description: A digest of the holders.
                    type: string
                  provenFor:
                    default: ""
                    description: >-
                      A digest of the holders, their images and observeFor, once grant has been shown
                      to be enough.
                    type: string
                  since:
                    default: "1970-01-01T00:00:00Z"
                    description: When it began.
                    format: date-time
                    type: string
                type: object
              role:
                default: ""
                description: The name of the ClusterRole.
                type: string
              roleVersion:
                default: ""
                description: The role's resourceVersion just before the operator's latest write to it.
                type: string
            type: object
        required:
        - spec
        title: KubeletAccessReceipt
        type: object
    served: true
    storage: true
