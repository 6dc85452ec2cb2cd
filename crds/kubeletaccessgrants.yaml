# Generated from crates/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kubeletaccessgrants.kubeletaccess.io
spec:
  group: kubeletaccess.io
  names:
    categories:
    - kubelet-access
    kind: KubeletAccessGrant
    plural: kubeletaccessgrants
    singular: kubeletaccessgrant
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.expires
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Owns the ClusterRoleBinding of its name, which `kubelet-access grant` has made.
          The operator deletes it when it expires, and Kubernetes then deletes the binding.
        properties:
          spec:
            description: When temporary access ends.
            properties:
              expires:
                description: When the access ends, such as "2027-03-01T00:00:00Z".
                format: date-time
                type: string
            required:
            - expires
            type: object
          status:
            description: What the operator has done about the grant.
            nullable: true
            properties:
              endingAt:
                description: When the operator last tried to end the grant.
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: KubeletAccessGrant
        type: object
    served: true
    storage: true
    subresources:
      status: {}
