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
