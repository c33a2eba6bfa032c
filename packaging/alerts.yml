# Prometheus rules for a portal that is scraped as the job "purser".
groups:
  - name: purser
    rules:
      - alert: PurserDown
        expr: up{job="purser"} == 0 or purser_database_up == 0
        for: 2m
        annotations:
          summary: The portal or its database does not answer
      - alert: PurserFailsRequests
        # A route's first failure begins a new series, which has no increase.
        expr: >-
          increase(purser_http_requests_total{status="500"}[15m]) > 0
          or (purser_http_requests_total{status="500"}
            unless purser_http_requests_total{status="500"} offset 15m)
        for: 1m
        annotations:
          summary: Requests to {{ $labels.route }} fail; the log has the cause
      - alert: PurserAgentSilent
        expr: time() - max by (cluster) (purser_cluster_snapshot_timestamp_seconds) > 600
        for: 5m
        annotations:
          summary: The agent of {{ $labels.cluster }} sends nothing
      - alert: PurserSettlementLags
        expr: time() - max by (cluster) (purser_cluster_settled_timestamp_seconds) > 1800
        for: 5m
        annotations:
          summary: Ended jobs of {{ $labels.cluster }} still hold credit
      - alert: PurserUpkeepFails
        expr: time() - purser_upkeep_timestamp_seconds > 900
        for: 15m
        annotations:
          summary: Background work fails; the log has the cause
      - alert: PurserBackupOld
        expr: time() - max(purser_backup_timestamp_seconds) > 2 * 86400
        for: 1h
        annotations:
          summary: There has been no backup for two days
      - alert: PurserMailStuck
        expr: max(purser_mail_waiting) > 0
        for: 1h
        annotations:
          summary: Mail waits in the outbox
