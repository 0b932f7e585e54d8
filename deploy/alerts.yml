# Alert rules for Prometheus. Each has a section in docs/operations/runbook.md.
#
# Every target reports the whole installation, so the rules take the `max` of targets, never the sum.
groups:
  - name: paidonce
    rules:
      - alert: PaidOnceUnreachable
        expr: up{job="paidonce"} == 0 or absent(up{job="paidonce"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape PaidOnce.
          runbook: docs/operations/runbook.md#paidonceunreachable

      - alert: PaidOnceDatabaseDown
        expr: max by (job) (paidonce_database_up == 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: PostgreSQL is away, stalled or read-only, so the gate stores nothing.
          runbook: docs/operations/runbook.md#paidoncedatabasedown

      - alert: PaidOnceGateFailing
        expr: |
          max by (job) (increase(paidonce_gate_errors_total{status=~"5.."}[5m])) > 0
          or max by (job) (paidonce_gate_unsaved_503s) > 0
        labels: {severity: critical}
        annotations:
          summary: The gate has answered providers with a server error.
          runbook: docs/operations/runbook.md#paidoncegatefailing

      - alert: PaidOnceGateSlow
        expr: |
          max by (job) (histogram_quantile(0.99, sum by (job, instance, le) (
            rate(paidonce_gate_answer_seconds_bucket{verdict=~"accepted|duplicate"}[5m])
          ))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one answer in a hundred takes over a second.
          runbook: docs/operations/runbook.md#paidoncegateslow

      - alert: PaidOnceNotificationsRefused
        expr: |
          max by (job, verdict) (increase(
            paidonce_gate_attempts_total{verdict=~"bad_signature|stale|malformed", drill="false"}[15m]
          )) > 20
        labels: {severity: warning}
        annotations:
          summary: The gate keeps refusing notifications as {{ $labels.verdict }}.
          runbook: docs/operations/runbook.md#paidoncenotificationsrefused

      - alert: PaidOnceEventsUnsettled
        expr: max by (job) (paidonce_oldest_unsettled_event_age_seconds) > 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: An event has been unsettled for {{ $value | humanizeDuration }}.
          runbook: docs/operations/runbook.md#paidonceeventsunsettled

      - alert: PaidOnceEventsFailed
        expr: max by (job) (paidonce_events_failed) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Events have used up their tries, and wait for a re-push.
          runbook: docs/operations/runbook.md#paidonceeventsfailed

      - alert: PaidOncePauseHoldsEvents
        expr: max by (job) (paidonce_events_paused) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Events are waiting on a paused connection.
          runbook: docs/operations/runbook.md#paidoncepauseholdsevents

      - alert: PaidOnceDispatchStalled
        expr: max by (job) (paidonce_oldest_outbox_row_age_seconds{destination="timeline"}) > 120
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No worker is emptying the outbox.
          runbook: docs/operations/runbook.md#paidoncedispatchstalled

      - alert: PaidOnceOutboxBacklog
        expr: |
          max by (job) (paidonce_oldest_outbox_row_age_seconds{destination="crm"}) > 3600
          or max by (job) (paidonce_outbox_backlog{destination="crm"}) > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A tenant's CRM is far behind.
          runbook: docs/operations/runbook.md#paidonceoutboxbacklog

      - alert: PaidOnceMailStuck
        expr: max by (job) (paidonce_oldest_unsent_mail_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A mail has been unsent for {{ $value | humanizeDuration }}.
          runbook: docs/operations/runbook.md#paidoncemailstuck

      - alert: PaidOnceIncidentsOpen
        expr: max by (job, kind) (paidonce_incidents_open) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Incidents of the kind {{ $labels.kind }} have been open for an hour.
          runbook: docs/operations/runbook.md#paidonceincidentsopen

      - alert: PaidOnceAuditFindings
        expr: max by (job) (paidonce_audit_findings) > 0
        labels: {severity: critical}
        annotations:
          summary: The audit has found a fault in a tenant's books.
          runbook: docs/operations/runbook.md#paidonceauditfindings

      - alert: PaidOnceAuditOverdue
        expr: |
          time() - max by (job) (paidonce_audit_last_run_timestamp_seconds > 0) > 600
          or max by (job) (paidonce_oldest_full_audit_age_seconds) > 26 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The audit has stopped running, or a tenant has had no full one for over a day.
          runbook: docs/operations/runbook.md#paidonceauditoverdue

      - alert: PaidOnceOnHold
        expr: max by (job) (paidonce_on_hold) > 0
        labels: {severity: critical}
        annotations:
          summary: The installation was restored, and sells nothing until it is released.
          runbook: docs/operations/runbook.md#paidonceonhold
