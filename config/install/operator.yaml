# Generated from the chart by `make generate`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubelet-access
  namespace: "kubelet-access"
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
automountServiceAccountToken: false
---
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
        description: Owns the ClusterRoleBinding of its name, which `kubelet-access
          grant` has made. The operator deletes it when it expires, and Kubernetes
          then deletes the binding.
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false
    helm.sh/resource-policy: keep
  name: kubeletaccesspolicies.kubeletaccess.io
spec:
  group: kubeletaccess.io
  names:
    categories:
    - kubelet-access
    kind: KubeletAccessPolicy
    plural: kubeletaccesspolicies
    shortNames:
    - kap
    singular: kubeletaccesspolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.counts.violation
      name: Violations
      type: integer
    - jsonPath: .status.counts.excepted
      name: Excepted
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Says which kubelet access roles may grant. Every policy that
          selects a role applies to it.
        properties:
          spec:
            description: What the selected roles may grant, and who is excepted. Every
              field is optional.
            properties:
              admission:
                description: 'What happens to an RBAC change that adds access which
                  is not allowed: Allow (the default), Warn or Deny. The strictest
                  of all policies holds.'
                enum:
                - Allow
                - Warn
                - Deny
                - null
                nullable: true
                type: string
              allow:
                description: The subresources that anyone may hold. The lists of all
                  policies that select a role intersect. Where none states one, all
                  but proxy and checkpoint are allowed.
                items:
                  description: A subresource of `nodes` that a kubelet asks the API
                    server about.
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
                maxItems: 16
                nullable: true
                type: array
                x-kubernetes-validations:
                - message: 'proxy means exec and cannot be allowed to everyone: add
                    an exception for its holder'
                  rule: '!(''proxy'' in self)'
              exceptionRules:
                description: What every policy's exceptions for the selected roles
                  must state. One that falls short is void.
                nullable: true
                properties:
                  expireWithin:
                    description: An exception is void if it never expires, or for
                      as long as its expiry is further away than this, such as 2160h.
                      The shortest of all policies holds.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration above zero in hours or less, such as
                        2160h
                      rule: '!self.matches(''[dwy]'') && duration(self) > duration(''0s'')'
                  need:
                    description: The fields that an exception must have. The lists
                      of all policies unite.
                    items:
                      description: An optional field of an exception.
                      enum:
                      - owner
                      - ticket
                      - expires
                      type: string
                    maxItems: 8
                    type: array
                type: object
              exceptions:
                description: Holders that may keep access which is not allowed.
                items:
                  description: Lets the named subjects hold the named subresources
                    through the named roles, and nothing more.
                  properties:
                    expires:
                      description: When the exception lapses, such as "2027-03-01T00:00:00Z".
                        Omit it for never.
                      format: date-time
                      nullable: true
                      type: string
                    justification:
                      description: Why the access is needed, for whoever reviews it
                        next.
                      maxLength: 2048
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: say why the access is needed
                        rule: self.trim() != ''
                    name:
                      description: Unique within the policy. Reports and Events refer
                        to it.
                      maxLength: 253
                      minLength: 1
                      type: string
                    owner:
                      description: Who answers for the access, such as a team.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                    paths:
                      description: All the kubelet paths that the holder may call
                        through the API server.
                      items:
                        maxLength: 1024
                        pattern: ^/
                        type: string
                      maxItems: 64
                      type: array
                    require:
                      description: Controls that the holder must pass. The exception
                        is void while one fails or cannot be checked.
                      items:
                        description: A compensating control.
                        enum:
                        - NoOtherGrants
                        - ShortLivedTokens
                        - NodeScoped
                        - Audited
                        type: string
                      maxItems: 16
                      type: array
                    roles:
                      description: 'Exact names of ClusterRoles: the role that is
                        bound, or a source that feeds it through aggregation.'
                      items:
                        minLength: 1
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                    subjects:
                      description: The subjects, as their bindings name them. A group
                        does not stand for its members.
                      items:
                        description: A user, a group or a ServiceAccount.
                        properties:
                          kind:
                            description: User, Group or ServiceAccount.
                            enum:
                            - Group
                            - User
                            - ServiceAccount
                            type: string
                          name:
                            description: The exact name.
                            minLength: 1
                            type: string
                          namespace:
                            description: The namespace of a ServiceAccount.
                            minLength: 1
                            nullable: true
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      maxItems: 256
                      minItems: 1
                      type: array
                      x-kubernetes-validations:
                      - message: a ServiceAccount needs a namespace, and a User or
                          Group has none
                        rule: self.all(s, (s.kind == 'ServiceAccount') == has(s.__namespace__))
                    subresources:
                      description: The subresources that they may hold. A wildcard
                        role grants both proxy and checkpoint.
                      items:
                        description: A subresource of `nodes` that a kubelet asks
                          the API server about.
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
                      maxItems: 16
                      minItems: 1
                      type: array
                    targetNamespaces:
                      description: The namespaces in whose pods the holder is expected
                        to exec.
                      items:
                        maxLength: 63
                        minLength: 1
                        type: string
                      maxItems: 256
                      type: array
                    ticket:
                      description: Where it was asked for and approved, such as OPS-142.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - justification
                  - name
                  - roles
                  - subjects
                  - subresources
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              narrowing:
                description: Replaces nodes/proxy in the selected roles. Omit it to
                  flag only.
                nullable: true
                properties:
                  allowGitOps:
                    description: Also narrows roles that Flux or Argo CD manage. It
                      needs the chart's narrowing.atAdmission, and Argo CD needs server-side
                      diff.
                    type: boolean
                  allowUnverified:
                    description: Applies grant although nothing shows that it is enough.
                    type: boolean
                  grant:
                    description: The subresources that replace nodes/proxy. The lists
                      of all policies unite. An empty list removes nodes/proxy and
                      adds nothing.
                    items:
                      description: A subresource of `nodes` that a kubelet asks the
                        API server about.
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
                    maxItems: 16
                    nullable: true
                    type: array
                    x-kubernetes-validations:
                    - message: proxy cannot replace itself
                      rule: '!(''proxy'' in self)'
                  mode:
                    description: DryRun (the default) shows the change in the report.
                      Apply makes it, and beats DryRun in another policy.
                    enum:
                    - DryRun
                    - Apply
                    - null
                    nullable: true
                    type: string
                  observeFor:
                    description: How long nodes/proxy must go unused before audit
                      evidence removes it, such as 168h (the default). The longest
                      of all policies holds.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration of at most 8760h, such as 30m or 168h
                      rule: '!self.matches(''[dwy]'') && duration(self) >= duration(''0s'')
                        && duration(self) <= duration(''8760h'')'
                  probation:
                    description: How long after a narrowing a failing holder undoes
                      it, such as 1h (the default). Kubelets cache an allowed request
                      for 5 minutes, so a shorter time may see nothing. The longest
                      of all policies holds.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration of at most 8760h, such as 30m or 168h
                      rule: '!self.matches(''[dwy]'') && duration(self) >= duration(''0s'')
                        && duration(self) <= duration(''8760h'')'
                  useConfiguration:
                    description: With no grant, takes a fully understood configuration
                      as proof enough, and does not wait for audit evidence.
                    type: boolean
                type: object
              programs:
                description: 'What programs of your own call on the kubelet, for the
                  holders of the selected roles. A description vouches for its images:
                  it counts as their configuration, fully understood.'
                items:
                  description: A program that is not built in, or whose calls cannot
                    be read from its configuration.
                  properties:
                    images:
                      description: How its images' repositories end, in whole segments
                        and with no tag, such as team/agent.
                      items:
                        maxLength: 255
                        pattern: ^[^@\s]*[^/:@\s]$
                        type: string
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-validations:
                      - message: give each repository without a tag
                        rule: self.all(image, !image.matches(':[^/]*$'))
                    name:
                      description: What reports call it.
                      maxLength: 63
                      minLength: 1
                      type: string
                    needs:
                      description: The subresources that it uses when it dials kubelets
                        directly, which may be none. List proxy if it goes through
                        the API server, or calls a path that only proxy opens.
                      items:
                        description: A subresource of `nodes` that a kubelet asks
                          the API server about.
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
                      maxItems: 16
                      type: array
                  required:
                  - images
                  - name
                  - needs
                  type: object
                maxItems: 64
                type: array
              roles:
                description: The roles that this policy applies to. Omit it to select
                  every role.
                nullable: true
                properties:
                  names:
                    description: Role names, in which * stands for any text and ?
                      for one character.
                    items:
                      minLength: 1
                      type: string
                    maxItems: 256
                    minItems: 1
                    nullable: true
                    type: array
                  selector:
                    description: Selects roles by their labels.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: A label selector requirement is a selector
                            that contains values, a key, and an operator that relates
                            the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: operator represents a key's relationship
                                to a set of values. Valid operators are In, NotIn,
                                Exists and DoesNotExist.
                              type: string
                            values:
                              description: values is an array of string values. If
                                the operator is In or NotIn, the values array must
                                be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced
                                during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: matchLabels is a map of {key,value} pairs. A
                          single {key,value} in the matchLabels map is equivalent
                          to an element of matchExpressions, whose key field is "key",
                          the operator is "In", and the values array contains only
                          "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: 'the selector is empty: omit roles to select every
                        role'
                      rule: (has(self.matchLabels) && size(self.matchLabels) > 0)
                        || (has(self.matchExpressions) && size(self.matchExpressions)
                        > 0)
                type: object
                x-kubernetes-validations:
                - message: give names or a selector, or omit roles to select every
                    role
                  rule: has(self.names) || has(self.selector)
              suspend:
                description: Stops changes to the selected roles. Reporting goes on.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: 'narrowing.grant needs roles: one replacement does not fit
                every role'
              rule: '!has(self.narrowing) || !has(self.narrowing.grant) || has(self.roles)'
          status:
            description: What the operator made of the policy.
            nullable: true
            properties:
              conditions:
                description: Ready is true once the reports reflect this generation.
                  Stalled is true while the policy cannot be used.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              counts:
                description: The reports on the roles that this policy selects, by
                  verdict.
                nullable: true
                properties:
                  compliant:
                    description: Roles that grant only what is allowed.
                    format: int64
                    type: integer
                  excepted:
                    description: Roles whose every such holder is excepted or stock.
                    format: int64
                    type: integer
                  inactive:
                    description: Roles that grant nobody anything.
                    format: int64
                    type: integer
                  system:
                    description: Stock roles with their stock subjects.
                    format: int64
                    type: integer
                  violation:
                    description: Roles through which somebody holds access that is
                      not allowed.
                    format: int64
                    type: integer
                required:
                - compliant
                - excepted
                - inactive
                - system
                - violation
                type: object
              expiredExceptions:
                description: The exceptions that have lapsed.
                items:
                  type: string
                type: array
              expiringExceptions:
                description: The exceptions that lapse within seven days.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation of the policy that this status describes.
                format: int64
                nullable: true
                type: integer
              unusedExceptions:
                description: The exceptions that have not lapsed and excuse nobody.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: KubeletAccessPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false
    helm.sh/resource-policy: keep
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
        description: The operator's proof that it wrote the narrowing record on a
          ClusterRole, whose UID is its name. Let nobody else write one.
        properties:
          spec:
            description: Which narrowing records on one ClusterRole the operator wrote.
            properties:
              digests:
                default: []
                description: SHA-256 digests of the record that is on the role, and
                  of any that is about to be written.
                items:
                  type: string
                type: array
              formerHolders:
                description: Digests of the subjects that lost nodes/proxy in the
                  latest narrowing. Anybody else who is bound while the role is narrowed
                  is a new holder.
                items:
                  type: string
                nullable: true
                type: array
              hasNewHolders:
                default: false
                description: Whether the role had a new holder when the operator last
                  looked.
                type: boolean
              observation:
                description: The latest observation of the role, for when an upgrade
                  brings nodes/proxy back.
                nullable: true
                properties:
                  grant:
                    default: []
                    description: What they were given in place of nodes/proxy.
                    items:
                      description: A subresource of `nodes` that a kubelet asks the
                        API server about.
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
                    description: A digest of the holders, their images and observeFor,
                      once grant has been shown to be enough.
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
                description: The role's resourceVersion just before the operator's
                  latest write to it.
                type: string
            type: object
        required:
        - spec
        title: KubeletAccessReceipt
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kubeletaccessreports.kubeletaccess.io
spec:
  group: kubeletaccess.io
  names:
    categories:
    - kubelet-access
    kind: KubeletAccessReport
    plural: kubeletaccessreports
    shortNames:
    - kar
    singular: kubeletaccessreport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.role.name
      name: Role
      type: string
    - jsonPath: .status.compliance
      name: Verdict
      type: string
    - jsonPath: .status.canExec
      name: Exec
      type: boolean
    - jsonPath: .status.subjectCount
      name: Holders
      type: integer
    - jsonPath: .status.severity
      name: Severity
      type: string
    - jsonPath: .status.recommendation.action
      name: Action
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.narrowing.phase
      name: Narrowing
      priority: 1
      type: string
    - jsonPath: .spec.role.kind
      name: Kind
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Compliant")].message
      name: Summary
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Says who can reach the kubelet through one role. The operator
          writes it and undoes edits.
        properties:
          spec:
            description: What the report is about.
            properties:
              role:
                description: The role that grants kubelet access, or names it in vain.
                properties:
                  kind:
                    description: ClusterRole or Role.
                    enum:
                    - ClusterRole
                    - Role
                    type: string
                  name:
                    description: The name of the role.
                    type: string
                  namespace:
                    description: The namespace of a Role.
                    nullable: true
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - role
            type: object
          status:
            description: What the role grants, to whom, and what policy makes of it.
              Stored lists are capped, worst first, beside their true counts.
            nullable: true
            properties:
              access:
                default: []
                description: 'What the rules grant: one entry for each subresource
                  and rule.'
                items:
                  description: One subresource, granted by one rule.
                  properties:
                    allowed:
                      description: Whether policy allows anyone to hold it.
                      type: boolean
                    resourceNameCount:
                      description: The true length of resourceNames.
                      format: int64
                      type: integer
                    resourceNames:
                      description: The nodes that the grant is limited to. Absent
                        for every node.
                      items:
                        type: string
                      type: array
                    rule:
                      description: The entries of the rule that make the grant.
                      properties:
                        apiGroups:
                          description: The API groups that match.
                          items:
                            type: string
                          type: array
                        index:
                          description: The position of the rule, from 0, in the source
                            role if there is one.
                          format: int64
                          type: integer
                        resources:
                          description: The resources that match.
                          items:
                            type: string
                          type: array
                        verbs:
                          description: The verbs that match.
                          items:
                            type: string
                          type: array
                      required:
                      - apiGroups
                      - index
                      - resources
                      - verbs
                      type: object
                    sourceRole:
                      description: The ClusterRole that the rule is aggregated from.
                        Edit that one.
                      nullable: true
                      type: string
                    subresource:
                      description: The subresource of nodes.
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
                    verbs:
                      description: The granted verbs that the kubelet serves on it.
                      items:
                        type: string
                      type: array
                  required:
                  - allowed
                  - rule
                  - subresource
                  - verbs
                  type: object
                type: array
              accessCount:
                description: The true length of access.
                format: int64
                type: integer
              canExec:
                description: Whether the rules allow exec through the kubelet, held
                  by anyone or not.
                type: boolean
              compliance:
                description: 'Violation: somebody holds access that policy does not
                  allow. Excepted: every such holder has a live exception or is stock.
                  System: a stock role with its stock subjects. Inactive: it would
                  violate, or names access in vain, but grants nobody anything. Compliant:
                  it grants only what is allowed.'
                enum:
                - Violation
                - Excepted
                - Inactive
                - Compliant
                - System
                type: string
              conditions:
                default: []
                description: Compliant is false while the verdict is Violation.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              findingCount:
                description: The true length of findings.
                format: int64
                type: integer
              findings:
                default: []
                description: What is worth knowing about the role.
                items:
                  description: One thing that is worth knowing about the role or its
                    holders.
                  properties:
                    code:
                      description: A stable name for the kind of finding.
                      enum:
                      - ExecViaGet
                      - ExecViaCreate
                      - ProxyWithoutExec
                      - BroadGroup
                      - CheckpointAccess
                      - LogAccess
                      - AccessNotAllowed
                      - WildcardAccess
                      - StockRoleWidened
                      - ExceptionExpired
                      - ExceptionVoid
                      - TokenLeak
                      - DefaultServiceAccount
                      - HolderMissing
                      - IndirectAccess
                      - MissingGrant
                      - GrantInVain
                      - RoleBindingInVain
                      type: string
                    message:
                      description: What was found, in plain words. The wording may
                        change.
                      type: string
                    severity:
                      description: How urgent it is here. Access that is excepted,
                        stock or held by nobody rates low.
                      enum:
                      - Info
                      - Low
                      - Medium
                      - High
                      - Critical
                      type: string
                  required:
                  - code
                  - message
                  - severity
                  type: object
                type: array
              narrowing:
                description: Where narrowing stands, if a policy asks for it or the
                  role has been narrowed.
                nullable: true
                properties:
                  automatic:
                    description: The operator undid or stopped the narrowing by itself.
                    type: boolean
                  message:
                    default: ""
                    description: What that means here.
                    type: string
                  newHolderCount:
                    description: How many of those there are.
                    format: int64
                    type: integer
                  newHolders:
                    description: The subjects that would get nodes/proxy from an undo
                      or from the role's source, although they did not lose it. While
                      there is one, the operator undoes nothing. A stored report lists
                      at most 10.
                    items:
                      description: A user, a group or a ServiceAccount.
                      properties:
                        kind:
                          description: User, Group or ServiceAccount.
                          enum:
                          - Group
                          - User
                          - ServiceAccount
                          type: string
                        name:
                          description: The exact name.
                          minLength: 1
                          type: string
                        namespace:
                          description: The namespace of a ServiceAccount.
                          minLength: 1
                          nullable: true
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  nextStepAt:
                    description: When the next step is due.
                    format: date-time
                    nullable: true
                    type: string
                  phase:
                    default: DryRun
                    description: DryRun, Refused, Suspended or Pending before the
                      role is touched. Observing while it has both grants. Probation,
                      then Narrowed, once nodes/proxy is gone. Restored or Stopped
                      while narrowing is paused for it. Unproven if no receipt bears
                      out a record that says Narrowed.
                    enum:
                    - DryRun
                    - Refused
                    - Suspended
                    - Pending
                    - Observing
                    - Probation
                    - Narrowed
                    - Restored
                    - Stopped
                    - Unproven
                    type: string
                  since:
                    description: When the role was written to enter this phase.
                    format: date-time
                    nullable: true
                    type: string
                  source:
                    description: In that case, the Helm release, HelmRelease, Kustomization
                      or Application, if the role names one.
                    nullable: true
                    type: string
                  sourceAsksForProxy:
                    description: The role is narrowed, but its chart or manifest still
                      asks for nodes/proxy, as far as the role shows.
                    type: boolean
                  undoWithheld:
                    description: A holder failed during probation, and the operator
                      did not undo the narrowing.
                    type: boolean
                  unproven:
                    description: No receipt shows that the operator wrote the role's
                      record, so it may be forged.
                    type: boolean
                  unverified:
                    description: 'The change rests on allowUnverified: nothing showed
                      that the grant is enough.'
                    type: boolean
                type: object
              policies:
                description: The policies that select the role.
                items:
                  type: string
                type: array
              policyCount:
                description: The true length of policies.
                format: int64
                type: integer
              reachedBy:
                description: Who holds no exec, and can become a holder or get the
                  role. Nearest first.
                items:
                  description: Somebody who does not hold exec, and can come to.
                  properties:
                    chain:
                      description: A shortest way from the subject to the role, step
                        by step.
                      items:
                        description: One step in the chain by which a subject could
                          obtain the role's access.
                        properties:
                          becomes:
                            description: Whom this step makes one act as. Absent where
                              it grants the role itself.
                            nullable: true
                            properties:
                              kind:
                                description: User, Group or ServiceAccount.
                                enum:
                                - Group
                                - User
                                - ServiceAccount
                                type: string
                              name:
                                description: The exact name.
                                minLength: 1
                                type: string
                              namespace:
                                description: The namespace of a ServiceAccount.
                                minLength: 1
                                nullable: true
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          binding:
                            description: The binding that opens the route.
                            type: string
                          route:
                            description: Impersonate, MintToken, ReadToken, RunAs,
                              EnterPod, GrantRole or SignCertificate.
                            enum:
                            - Impersonate
                            - MintToken
                            - ReadToken
                            - RunAs
                            - EnterPod
                            - GrantRole
                            - SignCertificate
                            type: string
                        required:
                        - binding
                        - route
                        type: object
                      type: array
                    subject:
                      description: Who it is.
                      properties:
                        kind:
                          description: User, Group or ServiceAccount.
                          enum:
                          - Group
                          - User
                          - ServiceAccount
                          type: string
                        name:
                          description: The exact name.
                          minLength: 1
                          type: string
                        namespace:
                          description: The namespace of a ServiceAccount.
                          minLength: 1
                          nullable: true
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                  required:
                  - chain
                  - subject
                  type: object
                type: array
              reachedByCount:
                description: The true length of reachedBy.
                format: int64
                type: integer
              recommendation:
                description: How to end a violation.
                nullable: true
                properties:
                  action:
                    description: 'The first thing to do: Narrow the role, Reconfigure
                      a holder, ExpandWildcard, Split the role, Unbind a holder, Except
                      it, or Investigate what it needs. `kubelet-access plan` has
                      the steps.'
                    enum:
                    - Narrow
                    - Reconfigure
                    - ExpandWildcard
                    - Split
                    - Unbind
                    - Except
                    - Investigate
                    - null
                    nullable: true
                    type: string
                  add:
                    description: The rules that come.
                    items:
                      description: An RBAC rule.
                      properties:
                        apiGroups:
                          default: []
                          description: Its API groups.
                          items:
                            type: string
                          type: array
                        resourceNames:
                          description: The nodes that it is limited to.
                          items:
                            type: string
                          type: array
                        resources:
                          default: []
                          description: Its resources.
                          items:
                            type: string
                          type: array
                        verbs:
                          default: []
                          description: Its verbs.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  advice:
                    default: ""
                    description: What to do, in plain words. The wording may change.
                    type: string
                  basis:
                    default: Nothing
                    description: 'What grant rests on: Declared in a policy, AuditEvidence,
                      a KnownAgent''s configuration, its Image alone, or Nothing.'
                    enum:
                    - Nothing
                    - Image
                    - KnownAgent
                    - AuditEvidence
                    - Declared
                    type: string
                  blockers:
                    description: What keeps the change from being made, and the way
                      forward.
                    items:
                      description: A reason why the role is not narrowed.
                      properties:
                        code:
                          description: A stable name for the kind of obstacle.
                          enum:
                          - StockRole
                          - WildcardRule
                          - NotEditable
                          - SharedWithException
                          - ProxyNeeded
                          - GrantNotAllowed
                          - GrantTooSmall
                          - KubeletTooOld
                          - KubeletVersionUnknown
                          - ManagedElsewhere
                          - Unverified
                          - NoEvidence
                          - KeepsComingBack
                          - NotEnabled
                          - Unrestrained
                          - PolicyInvalid
                          type: string
                        message:
                          description: The obstacle and the way forward. The wording
                            may change.
                          type: string
                      required:
                      - code
                      - message
                      type: object
                    type: array
                  caveats:
                    description: What to know about the holders before the change,
                      although it does not block that.
                    items:
                      type: string
                    type: array
                  chartValues:
                    description: The values of the role's Helm chart that narrow it,
                      or end a holder's need for nodes/proxy.
                    items:
                      type: string
                    type: array
                  grant:
                    description: The subresources that replace nodes/proxy. Absent
                      where nothing says which.
                    items:
                      description: A subresource of `nodes` that a kubelet asks the
                        API server about.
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
                    nullable: true
                    type: array
                  patch:
                    description: The exact change as a JSON patch, for kustomize or
                      kubectl. A stored report omits one that is over 8 KiB.
                    nullable: true
                    type: string
                  remove:
                    description: The parts of rules that go.
                    items:
                      description: An RBAC rule.
                      properties:
                        apiGroups:
                          default: []
                          description: Its API groups.
                          items:
                            type: string
                          type: array
                        resourceNames:
                          description: The nodes that it is limited to.
                          items:
                            type: string
                          type: array
                        resources:
                          default: []
                          description: Its resources.
                          items:
                            type: string
                          type: array
                        verbs:
                          default: []
                          description: Its verbs.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  sourceRoles:
                    description: For an aggregate, the roles to edit in its place.
                    items:
                      type: string
                    type: array
                  verified:
                    default: false
                    description: Whether configuration or audit evidence shows that
                      grant is enough for every holder.
                    type: boolean
                type: object
              severity:
                description: The severity of the worst finding.
                enum:
                - Info
                - Low
                - Medium
                - High
                - Critical
                type: string
              subjectCount:
                description: The true length of subjects.
                format: int64
                type: integer
              subjects:
                default: []
                description: Who holds the access cluster-wide, directly or through
                  an aggregate.
                items:
                  description: A subject that holds the role.
                  properties:
                    agents:
                      description: The known agents among its workloads.
                      items:
                        type: string
                      type: array
                    bindingCount:
                      description: The true length of bindings.
                      format: int64
                      type: integer
                    bindings:
                      description: The ClusterRoleBindings that name it.
                      items:
                        description: A ClusterRoleBinding through which the subject
                          holds the role.
                        properties:
                          aggregate:
                            description: The aggregate that it binds, where that is
                              not the report's role.
                            nullable: true
                            type: string
                          name:
                            description: The name of the ClusterRoleBinding.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    compliance:
                      description: 'The verdict on this holder: Violation, Excepted,
                        System or Compliant.'
                      enum:
                      - Violation
                      - Excepted
                      - Inactive
                      - Compliant
                      - System
                      type: string
                    controls:
                      description: How a violating or excepted holder fares under
                        each control. A stored report has this for its first ten holders.
                      items:
                        description: How a holder fares under one compensating control.
                        properties:
                          control:
                            description: NoOtherGrants, ShortLivedTokens, NodeScoped
                              or Audited.
                            enum:
                            - NoOtherGrants
                            - ShortLivedTokens
                            - NodeScoped
                            - Audited
                            type: string
                          message:
                            description: What was checked or found.
                            type: string
                          result:
                            description: Pass, Fail, or Unknown where it cannot be
                              checked.
                            enum:
                            - Pass
                            - Fail
                            - Unknown
                            type: string
                        required:
                        - control
                        - message
                        - result
                        type: object
                      type: array
                    exceptions:
                      description: The exceptions that excuse it, as POLICY/EXCEPTION.
                      items:
                        type: string
                      type: array
                    kind:
                      description: User, Group or ServiceAccount. A User named system:serviceaccount:NS:NAME
                        is shown as that ServiceAccount.
                      enum:
                      - Group
                      - User
                      - ServiceAccount
                      type: string
                    name:
                      description: The name of the subject.
                      type: string
                    namespace:
                      description: The namespace of a ServiceAccount.
                      nullable: true
                      type: string
                    purpose:
                      description: 'For a holder of nodes/proxy against policy, what
                        it uses the kubelet for: MetricsScraper, HealthChecker, PodLister,
                        LogShipper, NeedsExec or Unknown.'
                      enum:
                      - Unknown
                      - HealthChecker
                      - PodLister
                      - MetricsScraper
                      - LogShipper
                      - NeedsExec
                      - null
                      nullable: true
                      type: string
                    reasons:
                      description: What those exceptions say. A stored report has
                        the first two, and shortens a long justification.
                      items:
                        description: Why a holder may keep its access, as an exception
                          states it.
                        properties:
                          exception:
                            description: The exception, as POLICY/EXCEPTION.
                            type: string
                          expires:
                            description: When the exception lapses. Absent for never.
                            format: date-time
                            nullable: true
                            type: string
                          justification:
                            description: Why the access is needed.
                            type: string
                          owner:
                            description: Who answers for it.
                            nullable: true
                            type: string
                          subresources:
                            description: The subresources that it covers.
                            items:
                              description: A subresource of `nodes` that a kubelet
                                asks the API server about.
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
                          ticket:
                            description: Where it was approved.
                            nullable: true
                            type: string
                        required:
                        - exception
                        - justification
                        - subresources
                        type: object
                      type: array
                    stock:
                      description: The distribution in which it is a stock holder.
                      nullable: true
                      type: string
                    violates:
                      description: What it holds that nothing allows.
                      items:
                        description: A subresource of `nodes` that a kubelet asks
                          the API server about.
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
                    workloadCount:
                      description: The true length of workloads.
                      format: int64
                      type: integer
                    workloads:
                      description: What runs as it, or as a ServiceAccount in the
                        group.
                      items:
                        description: A workload whose pods run as the holder, or as
                          a ServiceAccount in its group.
                        properties:
                          kind:
                            description: The kind of the topmost controller, or Pod
                              where there is none.
                            type: string
                          name:
                            description: Its name. Pods with a generated name and
                              no controller are listed once, as PREFIX*.
                            type: string
                          namespace:
                            description: Its namespace.
                            type: string
                        required:
                        - kind
                        - name
                        - namespace
                        type: object
                      type: array
                  required:
                  - bindingCount
                  - bindings
                  - compliance
                  - kind
                  - name
                  - workloadCount
                  type: object
                type: array
              violatorCount:
                description: How many of the subjects violate policy.
                format: int64
                type: integer
              violatorDigest:
                description: Opaque. Lets the operator tell a new violator from a
                  known one after a restart.
                type: string
            required:
            - accessCount
            - canExec
            - compliance
            - findingCount
            - policyCount
            - severity
            - subjectCount
            - violatorCount
            type: object
        required:
        - spec
        title: KubeletAccessReport
        type: object
    selectableFields:
    - jsonPath: .spec.role.name
    - jsonPath: .status.compliance
    - jsonPath: .status.severity
    - jsonPath: .status.canExec
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-access
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings, roles, rolebindings]
    verbs: [list, watch]
  # To name what runs as a holder.
  - apiGroups: [""]
    resources: [pods, serviceaccounts]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
  # To know which subresources the kubelets ask about.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # To know which features are installed.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [kubelet-access-restraint, kubelet-access-warn, kubelet-access-deny, kubelet-access-paths]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies]
    resourceNames: [kubelet-access-narrowing]
    verbs: [get]
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccesspolicies]
    verbs: [list, watch]
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccessreports]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccesspolicies/status, kubeletaccessreports/status]
    verbs: [update]
  # To know which narrowing records are its own.
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccessreceipts]
    verbs: [list]
  # To end temporary access. An admission policy refuses the deletion of a grant that has not expired.
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccessgrants]
    verbs: [list, watch, delete]
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccessgrants/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-access-viewer
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccessgrants, kubeletaccesspolicies, kubeletaccessreceipts, kubeletaccessreports]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-access-editor
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccessgrants, kubeletaccesspolicies, kubeletaccessreceipts, kubeletaccessreports]
    verbs: [get, list, watch]
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccesspolicies]
    verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubelet-access
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubelet-access
subjects:
  - kind: ServiceAccount
    name: kubelet-access
    namespace: "kubelet-access"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubelet-access-lease
  namespace: "kubelet-access"
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kubelet-access]
    verbs: [get, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubelet-access-events
  namespace: "default"
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
rules:
  # Events about cluster-scoped objects live in the namespace default.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubelet-access-lease
  namespace: "kubelet-access"
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubelet-access-lease
subjects:
  - kind: ServiceAccount
    name: kubelet-access
    namespace: "kubelet-access"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubelet-access-events
  namespace: "default"
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubelet-access-events
subjects:
  - kind: ServiceAccount
    name: kubelet-access
    namespace: "kubelet-access"
---
apiVersion: v1
kind: Service
metadata:
  name: kubelet-access
  namespace: "kubelet-access"
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
spec:
  # A replica that is not ready is the one whose metrics matter.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubelet-access
  namespace: "kubelet-access"
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kubelet-access
      app.kubernetes.io/instance: "kubelet-access"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: kubelet-access
        app.kubernetes.io/name: kubelet-access
        app.kubernetes.io/version: 0.3.0
    spec:
      serviceAccountName: kubelet-access
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: operator
          image: "kubelet-access:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --listen=:8080
            - --log-format=text
            - --log-level=info
            - --narrowings-per-minute=10
          env:
            - {name: MALLOC_ARENA_MAX, value: "1"}
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 192Mi
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: token
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
      volumes:
        # The token that Kubernetes mounts by itself stays valid for up to a year.
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 600}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
---
# The operator ends temporary access by deleting the grant that owns its binding. This policy keeps the
# operator's token from ending it early, and from making it last by orphaning the binding.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubelet-access-grants
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kubeletaccess.io]
        apiVersions: ["*"]
        resources: [kubeletaccessgrants]
        operations: [DELETE]
  matchConditions:
    - name: the-operator
      expression: request.userInfo.username == 'system:serviceaccount:kubelet-access:kubelet-access'
  validations:
    # CEL has no clock. But the API server stamps each write to the status, and ignores a stamp sent with it.
    - message: the operator may delete a grant only after it has expired
      expression: >-
        oldObject.metadata.?managedFields.orValue([]).exists(entry, entry.?subresource.orValue('') == 'status' &&
          timestamp(entry.time) >= timestamp(oldObject.spec.expires))
    - message: the operator may delete a grant only together with its binding
      expression: request.options.?propagationPolicy.orValue('') == 'Background'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubelet-access-grants
  labels:
    app.kubernetes.io/name: kubelet-access
    app.kubernetes.io/instance: "kubelet-access"
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: kubelet-access-grants
  validationActions: [Deny]
