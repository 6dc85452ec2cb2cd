# Prometheus rules for one cluster or many. They name no job, so any scrape configuration will do.
# The label `cluster` tells clusters apart, and need not exist. It comes first in every list of
# labels, which is how the chart finds it.
#
# A replica can count something before its first scrape, which increase() would miss. So each rule
# on a counter also looks for a series that is new and already above zero.
#
# A rule that names roles falls back on the plain count where no role is named. It looks back a
# minute longer than the count does, so that the count does not fire alone at the end.
groups:
  - name: kubelet-access
    rules:
      - alert: KubeletAccessNewViolation
        expr: |
          max by (cluster, role) (
            last_over_time(kubelet_access_role_event_timestamp_seconds{reason="ViolationFound"}[16m])
          ) > time() - 16 * 60
          or on (cluster) sum by (cluster) (
            increase(kubelet_access_events_total{reason="ViolationFound"}[15m]) > 0
            or kubelet_access_events_total{reason="ViolationFound"} > 0
              unless last_over_time(kubelet_access_events_total[1d] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Somebody has gained kubelet access that policy does not allow.
          description: >-
            {{ with $labels.role }}The role is {{ . }}. {{ end -}}
            The Events with reason ViolationFound in the namespace default say who.
          runbook_url: docs/runbooks.md#kubeletaccessnewviolation

      - alert: KubeletAccessExecSeen
        expr: |
          max by (cluster, alarm, role) (
            last_over_time(kubelet_access_role_exec_timestamp_seconds{alarm=~"Exec|BeyondException"}[16m])
          ) > time() - 16 * 60
          or on (cluster, alarm) sum by (cluster, alarm) (
            increase(kubelet_access_exec_calls_total{alarm=~"Exec|BeyondException"}[15m]) > 0
            or kubelet_access_exec_calls_total{alarm=~"Exec|BeyondException"} > 0
              unless last_over_time(kubelet_access_exec_calls_total[1d] offset 15m)
          )
        labels: {severity: critical}
        annotations:
          summary: Somebody used nodes/proxy to enter a pod, or beyond their exception.
          description: >-
            {{ with $labels.role }}The role is {{ . }}. {{ end -}}
            The operator's log names the caller, the node and the target.
          runbook_url: docs/runbooks.md#kubeletaccessexecseen

      - alert: KubeletAccessPossibleExec
        expr: |
          max by (cluster, role) (
            last_over_time(kubelet_access_role_exec_timestamp_seconds{alarm="PossibleExec"}[16m])
          ) > time() - 16 * 60
          or on (cluster) sum by (cluster) (
            increase(kubelet_access_exec_calls_total{alarm="PossibleExec"}[15m]) > 0
            or kubelet_access_exec_calls_total{alarm="PossibleExec"} > 0
              unless last_over_time(kubelet_access_exec_calls_total[1d] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Somebody called a kubelet directly, for an exec or for container logs.
          description: >-
            {{ with $labels.role }}The role is {{ . }}. {{ end -}}
            The operator's log names the caller and the node.
          runbook_url: docs/runbooks.md#kubeletaccesspossibleexec

      - alert: KubeletAccessMissingGrant
        # The range bridges a change of leader.
        expr: |
          max by (cluster, role) (max_over_time(kubelet_access_role_missing_grants[5m])) > 0
          or on (cluster) max by (cluster) (max_over_time(kubelet_access_missing_grants[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: An agent lacks kubelet access that it needs, so it is losing data.
          description: >-
            {{ with $labels.role }}The role is {{ . }}. {{ end -}}
            The Events with reason MissingGrant, and the findings of that code in the reports, say which.
          runbook_url: docs/runbooks.md#kubeletaccessmissinggrant

      - alert: KubeletAccessExceptionExpiring
        # The range bridges a change of leader.
        expr: max by (cluster) (max_over_time(kubelet_access_exceptions{state="expiring"}[5m])) > 0
        labels: {severity: info}
        annotations:
          summary: An exception expires within seven days.
          description: Each policy lists its own in status.expiringExceptions.
          runbook_url: docs/runbooks.md#kubeletaccessexceptionexpiring

      - alert: KubeletAccessNarrowingUndone
        expr: |
          max by (cluster, reason, role) (
            last_over_time(kubelet_access_role_event_timestamp_seconds{reason=~"RoleRestored|NarrowingStopped"}[16m])
          ) > time() - 16 * 60
          or on (cluster, reason) sum by (cluster, reason) (
            increase(kubelet_access_events_total{reason=~"RoleRestored|NarrowingStopped"}[15m]) > 0
            or kubelet_access_events_total{reason=~"RoleRestored|NarrowingStopped"} > 0
              unless last_over_time(kubelet_access_events_total[1d] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: A narrowed role has nodes/proxy again.
          description: >-
            {{ with $labels.role }}The role is {{ . }}. {{ end -}}
            The Events with reason {{ $labels.reason }} in the namespace default say why.
          runbook_url: docs/runbooks.md#kubeletaccessnarrowingundone

      - alert: KubeletAccessAuditFeedSilent
        # There is no series unless the feed is on, and it is 0 until the first event.
        expr: |
          time() - max by (cluster) (kubelet_access_audit_last_event_timestamp_seconds)
          > 180 + (
            max by (cluster) (kubelet_access_audit_allowed_delay_seconds)
            or 0 * max by (cluster) (kubelet_access_audit_last_event_timestamp_seconds)
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No audit events arrive, so an exec would go unseen.
          description: Check the API server's audit webhook, its token, and any NetworkPolicy.
          runbook_url: docs/runbooks.md#kubeletaccessauditfeedsilent

      - alert: KubeletAccessAuditEventsLost
        expr: |
          sum by (cluster, cause) (
            increase(kubelet_access_audit_losses_total[15m]) > 0
            or kubelet_access_audit_losses_total > 0
              unless last_over_time(kubelet_access_audit_losses_total[1d] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Audit events were lost, so an exec may have gone unseen.
          description: The Events with reason AuditEventsLost in the namespace default say why.
          runbook_url: docs/runbooks.md#kubeletaccessauditeventslost

      - alert: KubeletAccessAuditEventsDropped
        # What the API server never sends, only the API server can count.
        expr: |
          sum by (cluster) (increase(apiserver_audit_error_total{plugin=~"webhook|buffered|truncate"}[15m]) > 0)
          and on (cluster) kubelet_access_audit_last_event_timestamp_seconds
        labels: {severity: warning}
        annotations:
          summary: An API server has dropped audit events, so an exec may have gone unseen.
          description: The API server's log says why.
          runbook_url: docs/runbooks.md#kubeletaccessauditeventsdropped

      - alert: KubeletAccessGuardImpaired
        expr: max by (cluster, state) (kubelet_access_guards{state=~"inexact|down"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An admission guard is {{ $labels.state }}.
          description: The conditions Admission and GuardInexact of the policies say why.
          runbook_url: docs/runbooks.md#kubeletaccessguardimpaired

      - alert: KubeletAccessUndoWithheld
        expr: |
          max by (cluster, reason, role) (
            last_over_time(kubelet_access_role_event_timestamp_seconds{reason=~"UndoWithheld|Record.+"}[16m])
          ) > time() - 16 * 60
          or on (cluster, reason) sum by (cluster, reason) (
            increase(kubelet_access_events_total{reason=~"UndoWithheld|Record.+"}[15m]) > 0
            or kubelet_access_events_total{reason=~"UndoWithheld|Record.+"} > 0
              unless last_over_time(kubelet_access_events_total[1d] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: The operator will not undo a narrowing, even if a holder fails.
          description: >-
            {{ with $labels.role }}The role is {{ . }}. {{ end -}}
            The Events with reason {{ $labels.reason }} in the namespace default say why.
          runbook_url: docs/runbooks.md#kubeletaccessundowithheld

      - alert: KubeletAccessBoundWhileNarrowed
        expr: |
          max by (cluster, role) (
            last_over_time(kubelet_access_role_event_timestamp_seconds{reason="BoundWhileNarrowed"}[16m])
          ) > time() - 16 * 60
          or on (cluster) sum by (cluster) (
            increase(kubelet_access_events_total{reason="BoundWhileNarrowed"}[15m]) > 0
            or kubelet_access_events_total{reason="BoundWhileNarrowed"} > 0
              unless last_over_time(kubelet_access_events_total[1d] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Somebody was bound to a narrowed role, and would get exec from its next deployment.
          description: >-
            {{ with $labels.role }}The role is {{ . }}. {{ end -}}
            The Events with reason BoundWhileNarrowed in the namespace default say who.
          runbook_url: docs/runbooks.md#kubeletaccessboundwhilenarrowed

      - alert: KubeletAccessRbacNotEnforced
        # The range bridges a change of leader.
        expr: max by (cluster) (max_over_time(kubelet_access_api_server_faults{reason="RbacNotEnforced"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The API server does not enforce RBAC, so anyone who can log in may have exec.
          description: Reports do not show who has access until it does.
          runbook_url: docs/runbooks.md#kubeletaccessrbacnotenforced

      - alert: KubeletAccessAtAdmissionIgnored
        # The range bridges a change of leader.
        expr: max by (cluster) (max_over_time(kubelet_access_api_server_faults{reason="AtAdmissionIgnored"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Narrowing at admission is installed, and the API server ignores it.
          description: An upgrade brings nodes/proxy back to a narrowed role.
          runbook_url: docs/runbooks.md#kubeletaccessatadmissionignored

      - alert: KubeletAccessViewStale
        expr: kubelet_access_view_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot keep up its view of the cluster.
          description: The path /readyz on {{ $labels.instance }} says what it lacks.
          runbook_url: docs/runbooks.md#kubeletaccessviewstale

      - alert: KubeletAccessOperatorDown
        # Only its past series show that a cluster should have an operator.
        expr: |
          group by (cluster) (last_over_time(kubelet_access_leader[7d]))
            unless on (cluster) kubelet_access_leader == 1
          or on () absent(kubelet_access_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica leads, or none is scraped.
          description: Reports are not updated, and exceptions do not expire.
          runbook_url: docs/runbooks.md#kubeletaccessoperatordown

      - alert: KubeletAccessExpiryOverdue
        # The last word of a leader with a current view, which outlives that leader by a week.
        expr: |
          0 < last_over_time(
            max by (cluster) (
              kubelet_access_next_exception_expiry_timestamp_seconds
              and kubelet_access_leader == 1
              and kubelet_access_view_stale == 0
            )[7d:5m]
          ) < time()
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: An exception has expired, and the operator has not acted on it.
          description: Reports and the admission guard honour it until the operator works again.
          runbook_url: docs/runbooks.md#kubeletaccessexpiryoverdue
