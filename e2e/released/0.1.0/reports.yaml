apiVersion: v1
items:
- apiVersion: kubeletaccess.io/v1alpha1
  kind: KubeletAccessReport
  metadata:
    creationTimestamp: "2026-12-25T12:35:27Z"
    generation: 1
    labels:
      kubeletaccess.io/compliance: Violation
      kubeletaccess.io/severity: Critical
    name: observing
    resourceVersion: "452"
    uid: 1a48c647-20fb-44b8-a84b-85cbe536db5a
  spec:
    role:
      kind: ClusterRole
      name: observing
  status:
    access:
    - allowed: false
      rule:
        apiGroups:
        - ""
        index: 0
        resources:
        - nodes/proxy
        verbs:
        - get
      subresource: proxy
      verbs:
      - get
    - allowed: true
      rule:
        apiGroups:
        - ""
        index: 2
        resources:
        - nodes/stats
        verbs:
        - get
      subresource: stats
      verbs:
      - get
    accessCount: 2
    canExec: true
    compliance: Violation
    conditions:
    - lastTransitionTime: "2026-12-25T12:35:27Z"
      message: nodes/proxy held against policy by ServiceAccount default/observing
      reason: Violation
      status: "False"
      type: Compliant
    findingCount: 2
    findings:
    - code: ExecViaGet
      message: get on nodes/proxy runs commands in any container on every node, because
        the kubelet's exec handshake is a GET.
      severity: Critical
    - code: IndirectAccess
      message: ServiceAccount kubelet-access/kubelet-access can grant itself the access
        (ClusterRoleBinding kubelet-access-narrowing).
      severity: Medium
    narrowing:
      message: The holders have nodes/stats too. nodes/proxy goes once the audit feed
        has shown no use of it for observeFor.
      nextStepAt: "2027-01-01T12:35:35Z"
      phase: Observing
      since: "2026-12-25T12:35:35Z"
    policies:
    - floor
    - learn
    policyCount: 2
    reachedBy:
    - chain:
      - binding: ClusterRoleBinding kubelet-access-narrowing
        route: GrantRole
      subject:
        kind: ServiceAccount
        name: kubelet-access
        namespace: kubelet-access
    reachedByCount: 1
    recommendation:
      advice: Remove nodes/proxy.
      basis: AuditEvidence
      grant:
      - stats
      patch: '[{"op":"test","path":"/rules/0/resources/1","value":"nodes/proxy"},{"op":"remove","path":"/rules/0/resources/1"}]'
      remove:
      - apiGroups:
        - ""
        resources:
        - nodes/proxy
        verbs:
        - get
        - list
      verified: false
    severity: Critical
    subjectCount: 1
    subjects:
    - bindingCount: 1
      bindings:
      - name: observing
      compliance: Violation
      controls:
      - control: NoOtherGrants
        message: It can also read all pods (ClusterRoleBinding observing).
        result: Fail
      - control: ShortLivedTokens
        message: Its workloads mount no token of over an hour, and no token Secret
          is known. The operator knows only those that the ServiceAccount lists.
        result: Pass
      - control: NodeScoped
        message: The grant has no resourceNames.
        result: Fail
      - control: Audited
        message: The audit feed is live and shows both routes.
        result: Pass
      kind: ServiceAccount
      name: observing
      namespace: default
      purpose: MetricsScraper
      violates:
      - proxy
      workloadCount: 0
    violatorCount: 1
    violatorDigest: proxy:b229350b8be1208f
- apiVersion: kubeletaccess.io/v1alpha1
  kind: KubeletAccessReport
  metadata:
    creationTimestamp: "2026-12-25T12:35:27Z"
    generation: 1
    labels:
      kubeletaccess.io/compliance: Compliant
      kubeletaccess.io/severity: Info
    name: probation
    resourceVersion: "414"
    uid: df9b3c89-d568-41ae-9aaa-cf2658a3a400
  spec:
    role:
      kind: ClusterRole
      name: probation
  status:
    access:
    - allowed: true
      rule:
        apiGroups:
        - ""
        index: 2
        resources:
        - nodes/metrics
        verbs:
        - get
      subresource: metrics
      verbs:
      - get
    accessCount: 1
    canExec: false
    compliance: Compliant
    conditions:
    - lastTransitionTime: "2026-12-25T12:35:32Z"
      message: Grants only what is allowed
      reason: Compliant
      status: "True"
      type: Compliant
    findingCount: 0
    findings: []
    narrowing:
      message: 'nodes/proxy was replaced with nodes/metrics. Nothing shows that this
        is enough: it rests on allowUnverified. Until 2026-12-25T13:35:32Z, a holder
        that starts failing undoes that.'
      nextStepAt: "2026-12-25T13:35:32Z"
      phase: Probation
      since: "2026-12-25T12:35:32Z"
      unverified: true
    policies:
    - declared
    - floor
    policyCount: 2
    severity: Info
    subjectCount: 1
    subjects:
    - bindingCount: 1
      bindings:
      - name: probation
      compliance: Compliant
      kind: ServiceAccount
      name: probation
      namespace: default
      workloadCount: 0
    violatorCount: 0
- apiVersion: kubeletaccess.io/v1alpha1
  kind: KubeletAccessReport
  metadata:
    creationTimestamp: "2026-12-25T12:35:27Z"
    generation: 1
    labels:
      kubeletaccess.io/compliance: Compliant
      kubeletaccess.io/severity: Info
    name: narrowed
    resourceVersion: "442"
    uid: 69d3522f-37c3-4742-86c3-22443a8404fb
  spec:
    role:
      kind: ClusterRole
      name: narrowed
  status:
    access:
    - allowed: true
      rule:
        apiGroups:
        - ""
        index: 2
        resources:
        - nodes/metrics
        verbs:
        - get
      subresource: metrics
      verbs:
      - get
    accessCount: 1
    canExec: false
    compliance: Compliant
    conditions:
    - lastTransitionTime: "2026-12-25T12:35:33Z"
      message: Grants only what is allowed
      reason: Compliant
      status: "True"
      type: Compliant
    findingCount: 0
    findings: []
    narrowing:
      message: 'nodes/proxy was replaced with nodes/metrics. Nothing shows that this
        is enough: it rests on allowUnverified. `kubelet-access restore` undoes that.'
      phase: Narrowed
      since: "2026-12-25T12:35:32Z"
      unverified: true
    policies:
    - brief
    - floor
    policyCount: 2
    severity: Info
    subjectCount: 1
    subjects:
    - bindingCount: 1
      bindings:
      - name: narrowed
      compliance: Compliant
      kind: ServiceAccount
      name: narrowed
      namespace: default
      workloadCount: 0
    violatorCount: 0
- apiVersion: kubeletaccess.io/v1alpha1
  kind: KubeletAccessReport
  metadata:
    creationTimestamp: "2026-12-25T12:35:27Z"
    generation: 1
    labels:
      kubeletaccess.io/compliance: Violation
      kubeletaccess.io/severity: Critical
    name: restored
    resourceVersion: "460"
    uid: e093821c-7f23-49c7-9f90-b011bd1828c5
  spec:
    role:
      kind: ClusterRole
      name: restored
  status:
    access:
    - allowed: false
      rule:
        apiGroups:
        - ""
        index: 0
        resources:
        - nodes/proxy
        verbs:
        - get
      subresource: proxy
      verbs:
      - get
    accessCount: 1
    canExec: true
    compliance: Violation
    conditions:
    - lastTransitionTime: "2026-12-25T12:35:37Z"
      message: nodes/proxy held against policy by ServiceAccount default/restored
      reason: Violation
      status: "False"
      type: Compliant
    findingCount: 2
    findings:
    - code: ExecViaGet
      message: get on nodes/proxy runs commands in any container on every node, because
        the kubelet's exec handshake is a GET.
      severity: Critical
    - code: IndirectAccess
      message: ServiceAccount kubelet-access/kubelet-access can grant itself the access
        (ClusterRoleBinding kubelet-access-narrowing).
      severity: Medium
    narrowing:
      message: nodes/proxy was kept or put back on request. Narrowing is paused until
        the annotation kubeletaccess.io/narrowing is removed from the role.
      phase: Restored
      since: "2026-12-25T12:35:37Z"
    policies:
    - declared
    - floor
    policyCount: 2
    reachedBy:
    - chain:
      - binding: ClusterRoleBinding kubelet-access-narrowing
        route: GrantRole
      subject:
        kind: ServiceAccount
        name: kubelet-access
        namespace: kubelet-access
    reachedByCount: 1
    recommendation:
      add:
      - apiGroups:
        - ""
        resources:
        - nodes/metrics
        verbs:
        - get
      advice: Replace nodes/proxy with nodes/metrics.
      basis: Declared
      grant:
      - metrics
      patch: '[{"op":"test","path":"/rules/0/resources/1","value":"nodes/proxy"},{"op":"remove","path":"/rules/0/resources/1"},{"op":"add","path":"/rules/-","value":{"apiGroups":[""],"resources":["nodes/metrics"],"verbs":["get"]}}]'
      remove:
      - apiGroups:
        - ""
        resources:
        - nodes/proxy
        verbs:
        - get
        - list
      verified: false
    severity: Critical
    subjectCount: 1
    subjects:
    - bindingCount: 1
      bindings:
      - name: restored
      compliance: Violation
      controls:
      - control: NoOtherGrants
        message: It can also read all pods (ClusterRoleBinding restored).
        result: Fail
      - control: ShortLivedTokens
        message: Its workloads mount no token of over an hour, and no token Secret
          is known. The operator knows only those that the ServiceAccount lists.
        result: Pass
      - control: NodeScoped
        message: The grant has no resourceNames.
        result: Fail
      - control: Audited
        message: The audit feed is live and shows both routes.
        result: Pass
      kind: ServiceAccount
      name: restored
      namespace: default
      purpose: MetricsScraper
      violates:
      - proxy
      workloadCount: 0
    violatorCount: 1
    violatorDigest: proxy:675eeaebcd38d9a1
- apiVersion: kubeletaccess.io/v1alpha1
  kind: KubeletAccessReport
  metadata:
    creationTimestamp: "2026-12-25T12:35:27Z"
    generation: 1
    labels:
      kubeletaccess.io/compliance: Violation
      kubeletaccess.io/severity: Critical
    name: undone
    resourceVersion: "475"
    uid: 8bb18c50-e7e1-4d9b-a769-24190007206a
  spec:
    role:
      kind: ClusterRole
      name: undone
  status:
    access:
    - allowed: false
      rule:
        apiGroups:
        - ""
        index: 0
        resources:
        - nodes/proxy
        verbs:
        - get
      subresource: proxy
      verbs:
      - get
    accessCount: 1
    canExec: true
    compliance: Violation
    conditions:
    - lastTransitionTime: "2026-12-25T12:35:47Z"
      message: nodes/proxy held against policy by ServiceAccount default/undone
      reason: Violation
      status: "False"
      type: Compliant
    findingCount: 2
    findings:
    - code: ExecViaGet
      message: get on nodes/proxy runs commands in any container on every node, because
        the kubelet's exec handshake is a GET.
      severity: Critical
    - code: IndirectAccess
      message: ServiceAccount kubelet-access/kubelet-access can grant itself the access
        (ClusterRoleBinding kubelet-access-narrowing).
      severity: Medium
    narrowing:
      automatic: true
      message: nodes/proxy was put back, because a pod of Pod default/undone is not
        ready. Narrowing is paused until the annotation kubeletaccess.io/narrowing
        is removed from the role.
      phase: Restored
      since: "2026-12-25T12:35:47Z"
    policies:
    - declared
    - floor
    policyCount: 2
    reachedBy:
    - chain:
      - binding: ClusterRoleBinding kubelet-access-narrowing
        route: GrantRole
      subject:
        kind: ServiceAccount
        name: kubelet-access
        namespace: kubelet-access
    reachedByCount: 1
    recommendation:
      add:
      - apiGroups:
        - ""
        resources:
        - nodes/metrics
        verbs:
        - get
      advice: Replace nodes/proxy with nodes/metrics.
      basis: Declared
      grant:
      - metrics
      patch: '[{"op":"test","path":"/rules/0/resources/1","value":"nodes/proxy"},{"op":"remove","path":"/rules/0/resources/1"},{"op":"add","path":"/rules/-","value":{"apiGroups":[""],"resources":["nodes/metrics"],"verbs":["get"]}}]'
      remove:
      - apiGroups:
        - ""
        resources:
        - nodes/proxy
        verbs:
        - get
        - list
      verified: false
    severity: Critical
    subjectCount: 1
    subjects:
    - bindingCount: 1
      bindings:
      - name: undone
      compliance: Violation
      controls:
      - control: NoOtherGrants
        message: It can also read all pods (ClusterRoleBinding undone).
        result: Fail
      - control: ShortLivedTokens
        message: Pod default/undone mounts the default token, or one of over an hour.
          Turn off automountServiceAccountToken, and project a token with expirationSeconds.
        result: Fail
      - control: NodeScoped
        message: The grant has no resourceNames.
        result: Fail
      - control: Audited
        message: The audit feed is live and shows both routes.
        result: Pass
      kind: ServiceAccount
      name: undone
      namespace: default
      purpose: MetricsScraper
      violates:
      - proxy
      workloadCount: 1
      workloads:
      - kind: Pod
        name: undone
        namespace: default
    violatorCount: 1
    violatorDigest: proxy:ac47d91d22db45e2
- apiVersion: kubeletaccess.io/v1alpha1
  kind: KubeletAccessReport
  metadata:
    creationTimestamp: "2026-12-25T12:35:27Z"
    generation: 1
    labels:
      kubeletaccess.io/compliance: Violation
      kubeletaccess.io/severity: Critical
    name: stopped
    resourceVersion: "539"
    uid: 69aa9b3c-8cd6-4f3d-86ee-e9a71d68b4ef
  spec:
    role:
      kind: ClusterRole
      name: stopped
  status:
    access:
    - allowed: false
      rule:
        apiGroups:
        - ""
        index: 0
        resources:
        - nodes/proxy
        verbs:
        - get
      subresource: proxy
      verbs:
      - get
    accessCount: 1
    canExec: true
    compliance: Violation
    conditions:
    - lastTransitionTime: "2026-12-25T12:36:04Z"
      message: nodes/proxy held against policy by ServiceAccount default/stopped
      reason: Violation
      status: "False"
      type: Compliant
    findingCount: 2
    findings:
    - code: ExecViaGet
      message: get on nodes/proxy runs commands in any container on every node, because
        the kubelet's exec handshake is a GET.
      severity: Critical
    - code: IndirectAccess
      message: ServiceAccount kubelet-access/kubelet-access can grant itself the access
        (ClusterRoleBinding kubelet-access-narrowing).
      severity: Medium
    narrowing:
      automatic: true
      message: nodes/proxy came back after each of 3 narrowings. Change it in the
        role's source. Narrowing is paused until the annotation kubeletaccess.io/narrowing
        is removed from the role.
      phase: Stopped
      since: "2026-12-25T12:36:04Z"
    policies:
    - declared
    - floor
    policyCount: 2
    reachedBy:
    - chain:
      - binding: ClusterRoleBinding kubelet-access-narrowing
        route: GrantRole
      subject:
        kind: ServiceAccount
        name: kubelet-access
        namespace: kubelet-access
    reachedByCount: 1
    recommendation:
      add:
      - apiGroups:
        - ""
        resources:
        - nodes/metrics
        verbs:
        - get
      advice: Replace nodes/proxy with nodes/metrics.
      basis: Declared
      grant:
      - metrics
      patch: '[{"op":"test","path":"/rules/0/resources/1","value":"nodes/proxy"},{"op":"remove","path":"/rules/0/resources/1"},{"op":"add","path":"/rules/-","value":{"apiGroups":[""],"resources":["nodes/metrics"],"verbs":["get"]}}]'
      remove:
      - apiGroups:
        - ""
        resources:
        - nodes/proxy
        verbs:
        - get
        - list
      verified: false
    severity: Critical
    subjectCount: 1
    subjects:
    - bindingCount: 1
      bindings:
      - name: stopped
      compliance: Violation
      controls:
      - control: NoOtherGrants
        message: It can also read all pods (ClusterRoleBinding stopped).
        result: Fail
      - control: ShortLivedTokens
        message: Its workloads mount no token of over an hour, and no token Secret
          is known. The operator knows only those that the ServiceAccount lists.
        result: Pass
      - control: NodeScoped
        message: The grant has no resourceNames.
        result: Fail
      - control: Audited
        message: The audit feed is live and shows both routes.
        result: Pass
      kind: ServiceAccount
      name: stopped
      namespace: default
      purpose: MetricsScraper
      violates:
      - proxy
      workloadCount: 0
    violatorCount: 1
    violatorDigest: proxy:70f985aa7cc6c63
kind: List
metadata:
  resourceVersion: ""
