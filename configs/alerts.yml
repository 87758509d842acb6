# Example rules for Prometheus. Scrape every node's /metrics in a job named wayahead, with a read token.
groups:
  - name: wayahead
    rules:
      - alert: WayaheadNodeDown
        expr: up{job="wayahead"} == 0 or wayahead_members_up < wayahead_members
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} is down, or sees a member down. Run `wayahead status`."
      - alert: WayaheadDiskFailed
        expr: wayahead_stepped_down == 1
        annotations:
          summary: "The disk of {{ $labels.instance }} takes no writes."
      - alert: WayaheadDiskFilling
        expr: wayahead_free_disk_bytes < 1.2 * wayahead_stored_bytes or wayahead_free_disk_bytes < 1e9
        for: 15m
        annotations:
          summary: "{{ $labels.instance }} lacks the room to rewrite its store after an erasure."
      - alert: WayaheadMemoryFilling
        expr: wayahead_resident_bytes > 0.8 * wayahead_memory_limit_bytes > 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} is near its memory_limit, at which it stops counting."
      - alert: WayaheadOutOfMemory
        expr: wayahead_out_of_memory == 1
        annotations:
          summary: "{{ $labels.instance }} has stopped counting. Add nodes or memory, or keep fewer days."
      - alert: WayaheadBehind
        expr: wayahead_partitions_behind > 0
        for: 15m
        annotations:
          summary: "{{ $labels.instance }} does not answer for all of its share."
      - alert: WayaheadLearningLags
        expr: wayahead_learning_lag_seconds > 600
        for: 5m
        annotations:
          summary: "Fixes wait over ten minutes to be learned on {{ $labels.instance }}."
      - alert: WayaheadRefusingRequests
        expr: rate(wayahead_refused_requests_total{code=~"busy|unavailable|storage"}[5m]) > 1
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} refuses requests as {{ $labels.code }}."
      - alert: WayaheadRejectingFixes
        expr: rate(wayahead_rejected_fixes_total[15m]) > 1
        for: 15m
        annotations:
          summary: "{{ $labels.instance }} rejects fixes: {{ $labels.cause }}."
      - alert: WayaheadSlowPredictions
        expr: histogram_quantile(0.99, rate(wayahead_http_request_duration_seconds_bucket{kind="predict"}[5m])) > 0.25
        for: 10m
        annotations:
          summary: "One prediction in a hundred takes over 250 ms on {{ $labels.instance }}."
