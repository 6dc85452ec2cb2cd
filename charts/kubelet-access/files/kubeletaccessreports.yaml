# Generated from crates/api by `make generate`.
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
        description: >-
          Says who can reach the kubelet through one role. The operator writes it and
          undoes edits.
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
            description: >-
              What the role grants, to whom, and what policy makes of it. Stored lists are
              capped, worst first, beside their true counts.
            nullable: true
            properties:
              access:
                default: []
                description: "What the rules grant: one entry for each subresource and rule."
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
                      description: The nodes that the grant is limited to. Absent for every node.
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
                          description: The position of the rule, from 0, in the source role if there is one.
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
                      description: The ClusterRole that the rule is aggregated from. Edit that one.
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
                description: Whether the rules allow exec through the kubelet, held by anyone or not.
                type: boolean
              compliance:
                description: "Violation: somebody holds access that policy does not allow. Excepted: every such holder has a live exception or is stock. System: a stock role with its stock subjects. Inactive: it would violate, or names access in vain, but grants nobody anything. Compliant: it grants only what is allowed."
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
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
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
                  description: One thing that is worth knowing about the role or its holders.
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
                      description: What was found, in plain words. The wording may change.
                      type: string
                    severity:
                      description: >-
                        How urgent it is here. Access that is excepted, stock or held by nobody rates
                        low.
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
                description: Where narrowing stands, if a policy asks for it or the role has been narrowed.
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
                    description: >-
                      The subjects that would get nodes/proxy from an undo or from the role's source,
                      although they did not lose it. While there is one, the operator undoes nothing.
                      A stored report lists at most 10.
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
                    description: >-
                      DryRun, Refused, Suspended or Pending before the role is touched. Observing
                      while it has both grants. Probation, then Narrowed, once nodes/proxy is gone.
                      Restored or Stopped while narrowing is paused for it. Unproven if no receipt bears out
                      a record that says Narrowed.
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
                    description: >-
                      In that case, the Helm release, HelmRelease, Kustomization or Application, if
                      the role names one.
                    nullable: true
                    type: string
                  sourceAsksForProxy:
                    description: >-
                      The role is narrowed, but its chart or manifest still asks for nodes/proxy, as
                      far as the role shows.
                    type: boolean
                  undoWithheld:
                    description: A holder failed during probation, and the operator did not undo the narrowing.
                    type: boolean
                  unproven:
                    description: No receipt shows that the operator wrote the role's record, so it may be forged.
                    type: boolean
                  unverified:
                    description: "The change rests on allowUnverified: nothing showed that the grant is enough."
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
                description: Who holds no exec, and can become a holder or get the role. Nearest first.
                items:
                  description: Somebody who does not hold exec, and can come to.
                  properties:
                    chain:
                      description: A shortest way from the subject to the role, step by step.
                      items:
                        description: One step in the chain by which a subject could obtain the role's access.
                        properties:
                          becomes:
                            description: Whom this step makes one act as. Absent where it grants the role itself.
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
                            description: >-
                              Impersonate, MintToken, ReadToken, RunAs, EnterPod, GrantRole or
                              SignCertificate.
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
                    description: "The first thing to do: Narrow the role, Reconfigure a holder, ExpandWildcard, Split the role, Unbind a holder, Except it, or Investigate what it needs. `kubelet-access plan` has the steps."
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
                    description: "What grant rests on: Declared in a policy, AuditEvidence, a KnownAgent's configuration, its Image alone, or Nothing."
                    enum:
                    - Nothing
                    - Image
                    - KnownAgent
                    - AuditEvidence
                    - Declared
                    type: string
                  blockers:
                    description: What keeps the change from being made, and the way forward.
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
                          description: The obstacle and the way forward. The wording may change.
                          type: string
                      required:
                      - code
                      - message
                      type: object
                    type: array
                  caveats:
                    description: >-
                      What to know about the holders before the change, although it does not block
                      that.
                    items:
                      type: string
                    type: array
                  chartValues:
                    description: >-
                      The values of the role's Helm chart that narrow it, or end a holder's need for
                      nodes/proxy.
                    items:
                      type: string
                    type: array
                  grant:
                    description: The subresources that replace nodes/proxy. Absent where nothing says which.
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
                    nullable: true
                    type: array
                  patch:
                    description: >-
                      The exact change as a JSON patch, for kustomize or kubectl. A stored report
                      omits one that is over 8 KiB.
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
                    description: >-
                      Whether configuration or audit evidence shows that grant is enough for every
                      holder.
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
                description: Who holds the access cluster-wide, directly or through an aggregate.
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
                        description: A ClusterRoleBinding through which the subject holds the role.
                        properties:
                          aggregate:
                            description: The aggregate that it binds, where that is not the report's role.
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
                      description: "The verdict on this holder: Violation, Excepted, System or Compliant."
                      enum:
                      - Violation
                      - Excepted
                      - Inactive
                      - Compliant
                      - System
                      type: string
                    controls:
                      description: >-
                        How a violating or excepted holder fares under each control. A stored report
                        has this for its first ten holders.
                      items:
                        description: How a holder fares under one compensating control.
                        properties:
                          control:
                            description: NoOtherGrants, ShortLivedTokens, NodeScoped or Audited.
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
                            description: Pass, Fail, or Unknown where it cannot be checked.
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
                      description: >-
                        User, Group or ServiceAccount. A User named system:serviceaccount:NS:NAME is
                        shown as that ServiceAccount.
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
                      description: "For a holder of nodes/proxy against policy, what it uses the kubelet for: MetricsScraper, HealthChecker, PodLister, LogShipper, NeedsExec or Unknown."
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
                      description: >-
                        What those exceptions say. A stored report has the first two, and shortens a
                        long justification.
                      items:
                        description: Why a holder may keep its access, as an exception states it.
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
                    workloadCount:
                      description: The true length of workloads.
                      format: int64
                      type: integer
                    workloads:
                      description: What runs as it, or as a ServiceAccount in the group.
                      items:
                        description: A workload whose pods run as the holder, or as a ServiceAccount in its group.
                        properties:
                          kind:
                            description: The kind of the topmost controller, or Pod where there is none.
                            type: string
                          name:
                            description: >-
                              Its name. Pods with a generated name and no controller are listed once, as
                              PREFIX*.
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
                description: Opaque. Lets the operator tell a new violator from a known one after a restart.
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
