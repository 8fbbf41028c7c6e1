# Prometheus rules. docs/runbook.md gives the response to each alert.
groups:
  - name: cj-plugin
    rules:
      - alert: CjNoService
        expr: absent(cj_update_seconds_count)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the service is being scraped.
      - alert: CjNotReady
        expr: cj_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A process is out of its group, or still loading.
      - alert: CjInputLost
        # The second term finds a loss that a new process counted before its first scrape.
        expr: >-
          increase(cj_input_losses_total[1h]) > 0
          or (cj_input_losses_total > 0 unless cj_input_losses_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: Events or scoring requests were deleted or corrupted before they were read.
      - alert: CjLagging
        expr: cj_lag_records > 5000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Input arrives faster than it is consumed.
      - alert: CjRecovering
        expr: increase(cj_recoveries_total[15m]) > 5
        labels: {severity: critical}
        annotations:
          summary: Transactions keep failing.
      - alert: CjUpdatesFailing
        expr: increase(cj_updates_total{outcome="failed"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: An assignment gets no estimates.
      - alert: CjUpdatesSlow
        expr: >-
          histogram_quantile(0.95, sum by (le) (rate(cj_update_seconds_bucket{size="class"}[10m]))) > 1
          or min_over_time(cj_updates_waiting[10m]) > 50
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Classes wait long for their estimates.
      - alert: CjSamplerUnhealthy
        expr: >-
          rate(cj_unconverged_updates_total[30m])
          > 0.1 * sum without (outcome) (rate(cj_updates_total[30m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Many updates fail their diagnostics, which blocks stop recommendations.
      - alert: CjRejections
        expr: increase(cj_rejections_total[15m]) > 100
        labels: {severity: warning}
        annotations:
          summary: The platform sends many events that cannot be used.
      - alert: CjStranded
        expr: cj_stranded_assignments > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Events wait for an assignment that was not created on their partition.
      - alert: CjScoringStalled
        expr: >-
          sum(increase(cj_texts_requested_total[30m] offset 15m)) > 0
          and sum(increase(cj_replies_total[45m])) == 0
        labels: {severity: warning}
        annotations:
          summary: Texts were sent to the worker, and no replies arrived.
      - alert: CjScoringQueue
        expr: min_over_time(cj_scoring_queue_texts[30m]) > 1000
        labels: {severity: warning}
        annotations:
          summary: Texts wait long for the scorer.
      - alert: CjScoringFailing
        expr: >-
          increase(cj_texts_total{outcome="failed"}[15m]) > 0
          or (cj_texts_total{outcome="failed"} > 0 unless cj_texts_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: Some texts could not be scored.
      - alert: CjTextsNotPurged
        expr: increase(cj_purge_failures_total[30m]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Scored texts or deleted state stay on the brokers.
      - alert: CjHookFailing
        expr: >-
          increase(cj_hook_failures_total[15m]) > 0
          or (cj_hook_failures_total unless cj_hook_failures_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: A plugin fails.
