# For `promtool test rules`. Each series has one sample a minute.
rule_files: [../../../charts/kubelet-access/files/alerts.yaml]

tests:
  - name: a new violation fires for a quarter of an hour
    interval: 1m
    input_series:
      - series: kubelet_access_events_total{instance="a", reason="ViolationFound"}
        values: 0x20 1x40
      - series: kubelet_access_events_total{instance="a", reason="ViolationResolved"}
        values: 0+1x60
    alert_rule_test:
      - {eval_time: 20m, alertname: KubeletAccessNewViolation, exp_alerts: []}
      - eval_time: 22m
        alertname: KubeletAccessNewViolation
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: &new-violation
              summary: Somebody has gained kubelet access that policy does not allow.
              description: The Events with reason ViolationFound in the namespace default say who.
              runbook_url: docs/runbooks.md#kubeletaccessnewviolation
      - {eval_time: 40m, alertname: KubeletAccessNewViolation, exp_alerts: []}

  - name: a violation counted before the first scrape fires too
    interval: 1m
    input_series:
      - series: kubelet_access_events_total{instance="a", reason="ViolationFound"}
        values: 0x20 stale
      - series: kubelet_access_events_total{instance="b", reason="ViolationFound"}
        values: _x22 1x40
    alert_rule_test:
      - {eval_time: 21m, alertname: KubeletAccessNewViolation, exp_alerts: []}
      - eval_time: 23m
        alertname: KubeletAccessNewViolation
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: *new-violation
      - {eval_time: 40m, alertname: KubeletAccessNewViolation, exp_alerts: []}

  - name: neither a gap in scraping nor a restart repeats a violation
    interval: 1m
    input_series:
      - series: kubelet_access_events_total{instance="a", reason="ViolationFound"}
        values: 1x20 _x30 1x5 0x20
    alert_rule_test:
      - {eval_time: 52m, alertname: KubeletAccessNewViolation, exp_alerts: []}
      - {eval_time: 60m, alertname: KubeletAccessNewViolation, exp_alerts: []}

  - name: an exec fires, unless it is excepted or denied
    interval: 1m
    input_series:
      - series: kubelet_access_exec_calls_total{instance="a", alarm="Exec"}
        values: 0x20 1x40
      - series: kubelet_access_exec_calls_total{instance="b", alarm="BeyondException"}
        values: _x40 1x20
      - series: kubelet_access_exec_calls_total{instance="a", alarm="Excepted"}
        values: 0+1x60
      - series: kubelet_access_exec_calls_total{instance="a", alarm="Denied"}
        values: 0+1x60
    alert_rule_test:
      - {eval_time: 20m, alertname: KubeletAccessExecSeen, exp_alerts: []}
      - eval_time: 22m
        alertname: KubeletAccessExecSeen
        exp_alerts:
          - exp_labels: {severity: critical, alarm: Exec}
            exp_annotations: &exec-seen
              summary: Somebody used nodes/proxy to enter a pod, or beyond their exception.
              description: The operator's log names the caller, the node and the target.
              runbook_url: docs/runbooks.md#kubeletaccessexecseen
      - eval_time: 42m
        alertname: KubeletAccessExecSeen
        exp_alerts:
          - exp_labels: {severity: critical, alarm: BeyondException}
            exp_annotations: *exec-seen
      - {eval_time: 58m, alertname: KubeletAccessExecSeen, exp_alerts: []}
      - {eval_time: 22m, alertname: KubeletAccessPossibleExec, exp_alerts: []}

  - name: a possible exec only warns
    interval: 1m
    input_series:
      - series: kubelet_access_exec_calls_total{instance="a", alarm="PossibleExec"}
        values: 0x20 1x40
    alert_rule_test:
      - {eval_time: 20m, alertname: KubeletAccessPossibleExec, exp_alerts: []}
      - eval_time: 22m
        alertname: KubeletAccessPossibleExec
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Somebody called a kubelet directly, for an exec or for container logs.
              description: The operator's log names the caller and the node.
              runbook_url: docs/runbooks.md#kubeletaccesspossibleexec
      - {eval_time: 22m, alertname: KubeletAccessExecSeen, exp_alerts: []}

  - name: an expiring exception fires across a change of leader
    interval: 1m
    input_series:
      - series: kubelet_access_exceptions{instance="a", state="expiring"}
        values: 0x10 1x9 stale
      - series: kubelet_access_exceptions{instance="b", state="expiring"}
        values: _x23 1x5 0x20
      - series: kubelet_access_exceptions{instance="a", state="unused"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 10m, alertname: KubeletAccessExceptionExpiring, exp_alerts: []}
      - eval_time: 22m
        alertname: KubeletAccessExceptionExpiring
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: An exception expires within seven days.
              description: Each policy lists its own in status.expiringExceptions.
              runbook_url: docs/runbooks.md#kubeletaccessexceptionexpiring
      - {eval_time: 40m, alertname: KubeletAccessExceptionExpiring, exp_alerts: []}

  - name: a narrowing that is undone fires, by whoever
    interval: 1m
    input_series:
      - series: kubelet_access_events_total{instance="a", reason="RoleNarrowed"}
        values: 0 1x60
      - series: kubelet_access_events_total{instance="a", reason="RoleRestored"}
        values: 0x10 1x50
      - series: kubelet_access_events_total{instance="a", reason="NarrowingStopped"}
        values: 0x40 1x20
    alert_rule_test:
      - {eval_time: 10m, alertname: KubeletAccessNarrowingUndone, exp_alerts: []}
      - eval_time: 12m
        alertname: KubeletAccessNarrowingUndone
        exp_alerts:
          - exp_labels: {severity: warning, reason: RoleRestored}
            exp_annotations:
              summary: A narrowed role has nodes/proxy again.
              description: The Events with reason RoleRestored in the namespace default say why.
              runbook_url: docs/runbooks.md#kubeletaccessnarrowingundone
      - eval_time: 42m
        alertname: KubeletAccessNarrowingUndone
        exp_alerts:
          - exp_labels: {severity: warning, reason: NarrowingStopped}
            exp_annotations:
              summary: A narrowed role has nodes/proxy again.
              description: The Events with reason NarrowingStopped in the namespace default say why.
              runbook_url: docs/runbooks.md#kubeletaccessnarrowingundone

  - name: the feed is silent once no replica hears it
    interval: 1m
    input_series:
      - series: kubelet_access_audit_last_event_timestamp_seconds{instance="a"}
        values: 0+60x20 1200x20
      - series: kubelet_access_audit_last_event_timestamp_seconds{instance="b"}
        values: 0x40
    alert_rule_test:
      - {eval_time: 25m, alertname: KubeletAccessAuditFeedSilent, exp_alerts: []}
      - eval_time: 30m
        alertname: KubeletAccessAuditFeedSilent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: &audit-feed-silent
              summary: No audit events arrive, so an exec would go unseen.
              description: Check the API server's audit webhook, its token, and any NetworkPolicy.
              runbook_url: docs/runbooks.md#kubeletaccessauditfeedsilent

  - name: a feed that is ten minutes late is silent only once it stops
    interval: 1m
    input_series:
      - series: kubelet_access_audit_last_event_timestamp_seconds{instance="a"}
        values: -600+60x30 1200x20
      - series: kubelet_access_audit_allowed_delay_seconds{instance="a"}
        values: 720x51
    alert_rule_test:
      - {eval_time: 30m, alertname: KubeletAccessAuditFeedSilent, exp_alerts: []}
      - {eval_time: 39m, alertname: KubeletAccessAuditFeedSilent, exp_alerts: []}
      - eval_time: 42m
        alertname: KubeletAccessAuditFeedSilent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: *audit-feed-silent

  - name: a feed that never began is silent
    interval: 1m
    input_series:
      - series: kubelet_access_audit_last_event_timestamp_seconds{instance="a"}
        values: 0x20
    alert_rule_test:
      - eval_time: 15m
        alertname: KubeletAccessAuditFeedSilent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: *audit-feed-silent

  - name: a view fires when it stays stale, and a feed that is off does not
    interval: 1m
    input_series:
      - series: kubelet_access_view_stale{instance="a"}
        values: 1x3 0x5 1x20
      - series: kubelet_access_view_stale{instance="b"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 3m, alertname: KubeletAccessViewStale, exp_alerts: []}
      - eval_time: 16m
        alertname: KubeletAccessViewStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A replica cannot keep up its view of the cluster.
              description: The path /readyz on a says what it lacks.
              runbook_url: docs/runbooks.md#kubeletaccessviewstale
      - {eval_time: 16m, alertname: KubeletAccessAuditFeedSilent, exp_alerts: []}

  - name: the operator is down while only a standby is left
    interval: 1m
    input_series:
      - series: kubelet_access_leader{instance="a"}
        values: 1x10 stale
      - series: kubelet_access_leader{instance="b"}
        values: 0x12 1x7 0x20
    alert_rule_test:
      - {eval_time: 12m, alertname: KubeletAccessOperatorDown, exp_alerts: []}
      - {eval_time: 20m, alertname: KubeletAccessOperatorDown, exp_alerts: []}
      - eval_time: 27m
        alertname: KubeletAccessOperatorDown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica leads, or none is scraped.
              description: Reports are not updated, and exceptions do not expire.
              runbook_url: docs/runbooks.md#kubeletaccessoperatordown

  - name: an expiry is overdue if it passes while the operator is down, until it is back
    interval: 1m
    input_series:
      - series: kubelet_access_next_exception_expiry_timestamp_seconds{instance="a"}
        values: 1800x10 stale
      - series: kubelet_access_leader{instance="a"}
        values: 1x10 stale
      - series: kubelet_access_view_stale{instance="a"}
        values: 0x10 stale
      - series: kubelet_access_next_exception_expiry_timestamp_seconds{instance="b"}
        values: _x50 0x20
      - series: kubelet_access_leader{instance="b"}
        values: _x50 1x20
      - series: kubelet_access_view_stale{instance="b"}
        values: _x50 0x20
    alert_rule_test:
      - {eval_time: 29m, alertname: KubeletAccessExpiryOverdue, exp_alerts: []}
      - eval_time: 43m
        alertname: KubeletAccessExpiryOverdue
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: &expiry-overdue
              summary: An exception has expired, and the operator has not acted on it.
              description: Reports and the admission guard honour it until the operator works again.
              runbook_url: docs/runbooks.md#kubeletaccessexpiryoverdue
      - {eval_time: 56m, alertname: KubeletAccessExpiryOverdue, exp_alerts: []}

  - name: a leader with a stale view does not settle an expiry
    interval: 1m
    input_series:
      - series: kubelet_access_next_exception_expiry_timestamp_seconds{instance="a"}
        values: 600x10 0x20
      - series: kubelet_access_leader{instance="a"}
        values: 1x30
      - series: kubelet_access_view_stale{instance="a"}
        values: 0x5 1x25
    alert_rule_test:
      - eval_time: 25m
        alertname: KubeletAccessExpiryOverdue
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: *expiry-overdue

  - name: an expiry that was acted on is not overdue, even in a later outage
    interval: 1m
    input_series:
      - series: kubelet_access_next_exception_expiry_timestamp_seconds{instance="a"}
        values: 600x10 0x10 stale
      - series: kubelet_access_leader{instance="a"}
        values: 1x21 stale
      - series: kubelet_access_view_stale{instance="a"}
        values: 0x21 stale
    alert_rule_test:
      - {eval_time: 22m, alertname: KubeletAccessExpiryOverdue, exp_alerts: []}
      - {eval_time: 40m, alertname: KubeletAccessExpiryOverdue, exp_alerts: []}

  - name: a loss of audit events fires, in the operator or in the API server
    interval: 1m
    input_series:
      - series: kubelet_access_audit_losses_total{instance="a", cause="oversized"}
        values: 0x20 1x40
      - series: apiserver_audit_error_total{instance="api", plugin="webhook"}
        values: 5x20 9x29 12x10
      - series: apiserver_audit_error_total{instance="api", plugin="log"}
        values: 0+1x60
      - series: kubelet_access_audit_last_event_timestamp_seconds{instance="a"}
        values: 0+60x45 stale
    alert_rule_test:
      - {eval_time: 20m, alertname: KubeletAccessAuditEventsLost, exp_alerts: []}
      - eval_time: 22m
        alertname: KubeletAccessAuditEventsLost
        exp_alerts:
          - exp_labels: {severity: warning, cause: oversized}
            exp_annotations:
              summary: Audit events were lost, so an exec may have gone unseen.
              description: The Events with reason AuditEventsLost in the namespace default say why.
              runbook_url: docs/runbooks.md#kubeletaccessauditeventslost
      - {eval_time: 20m, alertname: KubeletAccessAuditEventsDropped, exp_alerts: []}
      - eval_time: 22m
        alertname: KubeletAccessAuditEventsDropped
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An API server has dropped audit events, so an exec may have gone unseen.
              description: The API server's log says why.
              runbook_url: docs/runbooks.md#kubeletaccessauditeventsdropped
      # With the feed off, the webhook is somebody else's.
      - {eval_time: 55m, alertname: KubeletAccessAuditEventsDropped, exp_alerts: []}

  - name: a guard that stays inexact fires
    interval: 1m
    input_series:
      - series: kubelet_access_guards{instance="a", state="exact"}
        values: 1x20 0x20
      - series: kubelet_access_guards{instance="a", state="inexact"}
        values: 0x20 1x20
    alert_rule_test:
      - {eval_time: 23m, alertname: KubeletAccessGuardImpaired, exp_alerts: []}
      - eval_time: 27m
        alertname: KubeletAccessGuardImpaired
        exp_alerts:
          - exp_labels: {severity: warning, state: inexact}
            exp_annotations:
              summary: An admission guard is inexact.
              description: The conditions Admission and GuardInexact of the policies say why.
              runbook_url: docs/runbooks.md#kubeletaccessguardimpaired

  - name: an undo that is withheld fires
    interval: 1m
    input_series:
      - series: kubelet_access_events_total{instance="a", reason="UndoWithheld"}
        values: 0x20 1x40
      - series: kubelet_access_events_total{instance="a", reason="RoleNarrowed"}
        values: 0+1x60
    alert_rule_test:
      - {eval_time: 20m, alertname: KubeletAccessUndoWithheld, exp_alerts: []}
      - eval_time: 22m
        alertname: KubeletAccessUndoWithheld
        exp_alerts:
          - exp_labels: {severity: warning, reason: UndoWithheld}
            exp_annotations:
              summary: The operator will not undo a narrowing, even if a holder fails.
              description: The Events with reason UndoWithheld in the namespace default say why.
              runbook_url: docs/runbooks.md#kubeletaccessundowithheld

  - name: a missing grant fires until it is given, across a change of leader
    interval: 1m
    input_series:
      - series: kubelet_access_missing_grants{instance="a"}
        values: 0x10 1x10 stale
      - series: kubelet_access_missing_grants{instance="b"}
        values: _x24 1x6 0x20
    alert_rule_test:
      - {eval_time: 10m, alertname: KubeletAccessMissingGrant, exp_alerts: []}
      - eval_time: 23m
        alertname: KubeletAccessMissingGrant
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An agent lacks kubelet access that it needs, so it is losing data.
              description: The Events with reason MissingGrant, and the findings of that code in the reports, say which.
              runbook_url: docs/runbooks.md#kubeletaccessmissinggrant
      - {eval_time: 40m, alertname: KubeletAccessMissingGrant, exp_alerts: []}

  - name: a binding to a narrowed role fires
    interval: 1m
    input_series:
      - series: kubelet_access_events_total{instance="a", reason="BoundWhileNarrowed"}
        values: 0x20 1x40
    alert_rule_test:
      - {eval_time: 20m, alertname: KubeletAccessBoundWhileNarrowed, exp_alerts: []}
      - eval_time: 22m
        alertname: KubeletAccessBoundWhileNarrowed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Somebody was bound to a narrowed role, and would get exec from its next deployment.
              description: The Events with reason BoundWhileNarrowed in the namespace default say who.
              runbook_url: docs/runbooks.md#kubeletaccessboundwhilenarrowed

  - name: each fault of the API server fires for as long as it lasts
    interval: 1m
    input_series:
      - series: kubelet_access_api_server_faults{instance="a", reason="RbacNotEnforced"}
        values: 1x20 0x40
      - series: kubelet_access_api_server_faults{instance="a", reason="AtAdmissionIgnored"}
        values: 0x20 1x40
    alert_rule_test:
      - {eval_time: 20m, alertname: KubeletAccessAtAdmissionIgnored, exp_alerts: []}
      - eval_time: 20m
        alertname: KubeletAccessRbacNotEnforced
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The API server does not enforce RBAC, so anyone who can log in may have exec.
              description: Reports do not show who has access until it does.
              runbook_url: docs/runbooks.md#kubeletaccessrbacnotenforced
      - {eval_time: 50m, alertname: KubeletAccessRbacNotEnforced, exp_alerts: []}
      - eval_time: 50m
        alertname: KubeletAccessAtAdmissionIgnored
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Narrowing at admission is installed, and the API server ignores it.
              description: An upgrade brings nodes/proxy back to a narrowed role.
              runbook_url: docs/runbooks.md#kubeletaccessatadmissionignored
