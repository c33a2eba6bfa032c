# For `promtool test rules`: one portal at which all is well, and one at which nothing is.
rule_files: [../../packaging/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="purser"}', values: 1x90 }
      - { series: purser_database_up, values: 1x90 }
      - { series: 'purser_http_requests_total{route="/",status="200"}', values: 0+5x90 }
      - { series: 'purser_http_requests_total{route="/",status="500"}', values: 1x90 }
      - { series: 'purser_cluster_snapshot_timestamp_seconds{cluster="lab"}', values: 0+60x90 }
      - { series: 'purser_cluster_settled_timestamp_seconds{cluster="lab"}', values: 0+60x90 }
      - { series: purser_upkeep_timestamp_seconds, values: 0+60x90 }
      - { series: purser_backup_timestamp_seconds, values: 0x90 }
      - { series: purser_mail_waiting, values: 0x90 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 90m, exp_samples: [] }
  - interval: 1m
    input_series:
      - { series: purser_database_up, values: 0x90 }
      # A counter has no series until it first counts, so a first failure is no increase.
      - { series: 'purser_http_requests_total{route="/first",status="500"}', values: _x85 1x5 }
      - { series: 'purser_http_requests_total{route="/again",status="500"}', values: 1x84 2x5 }
      - { series: 'purser_cluster_snapshot_timestamp_seconds{cluster="lab"}', values: 0x90 }
      - { series: 'purser_cluster_settled_timestamp_seconds{cluster="lab"}', values: 0x90 }
      - { series: purser_upkeep_timestamp_seconds, values: 0x90 }
      - { series: purser_backup_timestamp_seconds, values: -200000+0x90 }
      - { series: purser_mail_waiting, values: 3x90 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="PurserDown"}', value: 1 }
          - { labels: '{alertname="PurserFailsRequests"}', value: 2 }
          - { labels: '{alertname="PurserAgentSilent"}', value: 1 }
          - { labels: '{alertname="PurserSettlementLags"}', value: 1 }
          - { labels: '{alertname="PurserUpkeepFails"}', value: 1 }
          - { labels: '{alertname="PurserBackupOld"}', value: 1 }
          - { labels: '{alertname="PurserMailStuck"}', value: 1 }
