apiVersion: v1
items:
- apiVersion: kubeletaccess.io/v1alpha1
  kind: KubeletAccessPolicy
  metadata:
    creationTimestamp: "2026-12-25T12:35:27Z"
    generation: 1
    name: brief
    resourceVersion: "444"
    uid: bde66c87-7c99-48f9-8b82-143327e43b50
  spec:
    narrowing:
      allowUnverified: true
      grant:
      - metrics
      mode: Apply
      probation: 1s
    roles:
      names:
      - narrowed
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T12:35:30Z"
      message: Applies to 1 role with kubelet access
      observedGeneration: 1
      reason: Evaluated
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-25T12:35:30Z"
      message: The operator may edit roles
      observedGeneration: 1
      reason: Enabled
      status: "True"
      type: Narrowing
    counts:
      compliant: 1
      excepted: 0
      inactive: 0
      system: 0
      violation: 0
    observedGeneration: 1
- apiVersion: kubeletaccess.io/v1alpha1
  kind: KubeletAccessPolicy
  metadata:
    creationTimestamp: "2026-12-25T12:35:27Z"
    generation: 1
    name: declared
    resourceVersion: "536"
    uid: 2e7c1b23-72f2-470d-86fb-091f15f88ea9
  spec:
    narrowing:
      allowUnverified: true
      grant:
      - metrics
      mode: Apply
    roles:
      names:
      - probation
      - restored
      - undone
      - stopped
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T12:35:27Z"
      message: Applies to 4 roles with kubelet access
      observedGeneration: 1
      reason: Evaluated
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-25T12:35:27Z"
      message: The operator may edit roles
      observedGeneration: 1
      reason: Enabled
      status: "True"
      type: Narrowing
    counts:
      compliant: 1
      excepted: 0
      inactive: 0
      system: 0
      violation: 3
    observedGeneration: 1
- apiVersion: kubeletaccess.io/v1alpha1
  kind: KubeletAccessPolicy
  metadata:
    creationTimestamp: "2026-12-25T12:35:27Z"
    generation: 1
    name: floor
    resourceVersion: "537"
    uid: c95a381e-81b3-4188-a034-3feab3316ccc
  spec:
    admission: Warn
    exceptions:
    - expires: "2126-01-01T00:00:00Z"
      justification: For a test
      name: shell
      paths:
      - /metrics/cadvisor
      roles:
      - shell
      subjects:
      - kind: User
        name: builder
      subresources:
      - proxy
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T12:35:30Z"
      message: Applies to 12 roles with kubelet access
      observedGeneration: 1
      reason: Evaluated
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-25T12:35:30Z"
      message: The guard is in force. Despite paths, the direct route to port 10250
        stays open unless the network closes it
      observedGeneration: 1
      reason: InForce
      status: "True"
      type: Admission
    counts:
      compliant: 2
      excepted: 1
      inactive: 0
      system: 5
      violation: 4
    observedGeneration: 1
- apiVersion: kubeletaccess.io/v1alpha1
  kind: KubeletAccessPolicy
  metadata:
    creationTimestamp: "2026-12-25T12:35:27Z"
    generation: 1
    name: learn
    resourceVersion: "399"
    uid: 4e2a0286-3389-497b-afc7-7d84a60c4598
  spec:
    narrowing:
      mode: Apply
    roles:
      names:
      - observing
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T12:35:30Z"
      message: Applies to 1 role with kubelet access
      observedGeneration: 1
      reason: Evaluated
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-25T12:35:30Z"
      message: The operator may edit roles
      observedGeneration: 1
      reason: Enabled
      status: "True"
      type: Narrowing
    counts:
      compliant: 0
      excepted: 0
      inactive: 0
      system: 0
      violation: 1
    observedGeneration: 1
kind: List
metadata:
  resourceVersion: ""
