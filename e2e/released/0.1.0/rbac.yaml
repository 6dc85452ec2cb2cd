apiVersion: v1
items:
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-25T12:35:25Z"
    labels:
      fixture: "true"
    name: narrowed
    namespace: default
    resourceVersion: "313"
    uid: 3d1698b1-826a-44e5-a483-804b9692f25f
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-25T12:35:25Z"
    labels:
      fixture: "true"
    name: observing
    namespace: default
    resourceVersion: "301"
    uid: 7321096c-3b7f-46a5-b86d-ab8de4961b8a
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-25T12:35:25Z"
    labels:
      fixture: "true"
    name: probation
    namespace: default
    resourceVersion: "307"
    uid: af05741e-253e-4be6-bb0f-6b19a92014e3
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    name: restored
    namespace: default
    resourceVersion: "319"
    uid: 75a841ca-57f1-415e-9ed6-fee231c1a404
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    name: stopped
    namespace: default
    resourceVersion: "331"
    uid: f290535d-2145-4b74-a19d-703a8f3d02c7
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    name: undone
    namespace: default
    resourceVersion: "325"
    uid: 23d8129b-db24-4f53-ab99-5ea09204209a
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    annotations:
      kubeletaccess.io/added-rules: |
        {"apiGroups":[""],"resources":["nodes/metrics"],"resourceNames":[],"verbs":["get"]}
      kubeletaccess.io/narrowing: Narrowed
      kubeletaccess.io/narrowing-details: '{"places":[{"resource":1,"rule":0}],"rounds":1,"since":"2026-12-25T12:35:32Z","unverified":true}'
      kubeletaccess.io/removed-rules: |
        {"apiGroups":[""],"resources":["nodes/proxy"],"resourceNames":[],"verbs":["get","list"]}
    creationTimestamp: "2026-12-25T12:35:25Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:26Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:kubeletaccess.io/added-rules: {}
            f:kubeletaccess.io/narrowing: {}
            f:kubeletaccess.io/narrowing-details: {}
            f:kubeletaccess.io/removed-rules: {}
      manager: kubelet-access
      operation: Update
      time: "2026-12-25T12:35:33Z"
    name: narrowed
    resourceVersion: "440"
    uid: 33e3ca1f-a157-4d39-b2bf-3f3f5f896723
  rules:
  - apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - get
    - list
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
  - apiGroups:
    - ""
    resources:
    - nodes/metrics
    verbs:
    - get
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    annotations:
      kubeletaccess.io/added-rules: |
        {"apiGroups":[""],"resources":["nodes/stats"],"resourceNames":[],"verbs":["get"]}
      kubeletaccess.io/narrowing: Observing
      kubeletaccess.io/narrowing-details: '{"holders":"347235a17231188a","rounds":1,"since":"2026-12-25T12:35:35Z"}'
    creationTimestamp: "2026-12-25T12:35:25Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:25Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:kubeletaccess.io/added-rules: {}
            f:kubeletaccess.io/narrowing: {}
            f:kubeletaccess.io/narrowing-details: {}
      manager: kubelet-access
      operation: Update
      time: "2026-12-25T12:35:35Z"
    name: observing
    resourceVersion: "453"
    uid: 6e106c2d-ee7b-45fd-b364-13001e2046d1
  rules:
  - apiGroups:
    - ""
    resources:
    - nodes
    - nodes/proxy
    verbs:
    - get
    - list
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
  - apiGroups:
    - ""
    resources:
    - nodes/stats
    verbs:
    - get
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    annotations:
      kubeletaccess.io/added-rules: |
        {"apiGroups":[""],"resources":["nodes/metrics"],"resourceNames":[],"verbs":["get"]}
      kubeletaccess.io/narrowing: Probation
      kubeletaccess.io/narrowing-details: '{"places":[{"resource":1,"rule":0}],"rounds":1,"since":"2026-12-25T12:35:32Z","until":"2026-12-25T13:35:32Z","unverified":true}'
      kubeletaccess.io/removed-rules: |
        {"apiGroups":[""],"resources":["nodes/proxy"],"resourceNames":[],"verbs":["get","list"]}
    creationTimestamp: "2026-12-25T12:35:25Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:25Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:kubeletaccess.io/added-rules: {}
            f:kubeletaccess.io/narrowing: {}
            f:kubeletaccess.io/narrowing-details: {}
            f:kubeletaccess.io/removed-rules: {}
      manager: kubelet-access
      operation: Update
      time: "2026-12-25T12:35:32Z"
    name: probation
    resourceVersion: "418"
    uid: fd2acfd2-ce1a-4390-8f34-10325dd5f78a
  rules:
  - apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - get
    - list
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
  - apiGroups:
    - ""
    resources:
    - nodes/metrics
    verbs:
    - get
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    annotations:
      kubeletaccess.io/narrowing: Paused
      kubeletaccess.io/narrowing-details: '{"pause":"byUser","rounds":0,"since":"2026-12-25T12:35:37Z"}'
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:26Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:kubeletaccess.io/narrowing: {}
            f:kubeletaccess.io/narrowing-details: {}
      manager: kubelet-access
      operation: Update
      time: "2026-12-25T12:35:37Z"
    name: restored
    resourceVersion: "457"
    uid: 27cbfeed-6c71-4204-9aa9-34c038049a87
  rules:
  - apiGroups:
    - ""
    resources:
    - nodes
    - nodes/proxy
    verbs:
    - get
    - list
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:fixture: {}
        f:rules: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T12:35:26Z"
    name: shell
    resourceVersion: "332"
    uid: b47cb751-4998-4fa5-94da-0f16864a52de
  rules:
  - apiGroups:
    - ""
    resources:
    - nodes/proxy
    verbs:
    - get
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    annotations:
      kubeletaccess.io/narrowing: Paused
      kubeletaccess.io/narrowing-details: '{"pause":"keptComingBack","rounds":0,"since":"2026-12-25T12:36:04Z"}'
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:26Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:rules: {}
      manager: kubectl-patch
      operation: Update
      time: "2026-12-25T12:36:04Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:kubeletaccess.io/narrowing: {}
            f:kubeletaccess.io/narrowing-details: {}
      manager: kubelet-access
      operation: Update
      time: "2026-12-25T12:36:04Z"
    name: stopped
    resourceVersion: "534"
    uid: af4dda77-b5e1-4d8d-b346-4fbdb0d2668a
  rules:
  - apiGroups:
    - ""
    resources:
    - nodes
    - nodes/proxy
    verbs:
    - get
    - list
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    annotations:
      kubeletaccess.io/narrowing: Paused
      kubeletaccess.io/narrowing-details: '{"pause":{"failing":"a pod of Pod default/undone
        is not ready"},"rounds":0,"since":"2026-12-25T12:35:47Z"}'
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:26Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:kubeletaccess.io/narrowing: {}
            f:kubeletaccess.io/narrowing-details: {}
      manager: kubelet-access
      operation: Update
      time: "2026-12-25T12:35:47Z"
    name: undone
    resourceVersion: "476"
    uid: 58de3da1-318f-4651-8279-eb42f701626c
  rules:
  - apiGroups:
    - ""
    resources:
    - nodes
    - nodes/proxy
    verbs:
    - get
    - list
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    creationTimestamp: "2026-12-25T12:35:25Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:roleRef: {}
        f:subjects: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T12:35:25Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:26Z"
    name: narrowed
    resourceVersion: "312"
    uid: 6b71da2f-8aeb-496c-bc8e-befe0130f874
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: narrowed
  subjects:
  - kind: ServiceAccount
    name: narrowed
    namespace: default
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    creationTimestamp: "2026-12-25T12:35:25Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:roleRef: {}
        f:subjects: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T12:35:25Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:25Z"
    name: observing
    resourceVersion: "300"
    uid: 1223cce9-6b5f-4956-8088-a07c37bcd5e9
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: observing
  subjects:
  - kind: ServiceAccount
    name: observing
    namespace: default
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    creationTimestamp: "2026-12-25T12:35:25Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:roleRef: {}
        f:subjects: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T12:35:25Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:25Z"
    name: probation
    resourceVersion: "306"
    uid: 41bc7e06-0d05-46d1-92b0-ab81c73d22b1
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: probation
  subjects:
  - kind: ServiceAccount
    name: probation
    namespace: default
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:roleRef: {}
        f:subjects: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T12:35:26Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:26Z"
    name: restored
    resourceVersion: "318"
    uid: 49bc3ab6-e12c-47d0-9236-8d57ca7d812a
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: restored
  subjects:
  - kind: ServiceAccount
    name: restored
    namespace: default
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:fixture: {}
        f:roleRef: {}
        f:subjects: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T12:35:26Z"
    name: shell
    resourceVersion: "333"
    uid: b069c2a8-1bd8-4566-a467-d2024e478271
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: shell
  subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: builder
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:roleRef: {}
        f:subjects: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T12:35:26Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:26Z"
    name: stopped
    resourceVersion: "330"
    uid: 042024bc-b881-4585-a3a9-1bfb23173e78
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: stopped
  subjects:
  - kind: ServiceAccount
    name: stopped
    namespace: default
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    creationTimestamp: "2026-12-25T12:35:26Z"
    labels:
      fixture: "true"
    managedFields:
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:roleRef: {}
        f:subjects: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T12:35:26Z"
    - apiVersion: rbac.authorization.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:fixture: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-25T12:35:26Z"
    name: undone
    resourceVersion: "324"
    uid: d4589a98-fe07-4206-ae95-4aa3c3add820
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: undone
  subjects:
  - kind: ServiceAccount
    name: undone
    namespace: default
kind: List
metadata:
  resourceVersion: ""
