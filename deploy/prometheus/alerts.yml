# For a scrape job named wardwatch. Add this file to rule_files in prometheus.yml.
groups:
  - name: wardwatch
    rules:
      - alert: WardwatchDown
        expr: up{job="wardwatch"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: WardwatchLinkSilent
        expr: wardwatch_link_silent == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} sees no packets: check the cable and the mirror port"}
      - alert: WardwatchEventsLost
        expr: increase(wardwatch_events_lost_total[15m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} lost events that an output should have had"}
      - alert: WardwatchOutputFailing
        expr: wardwatch_output_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot deliver to {{ $labels.output }}"}
      - alert: WardwatchDroppingPackets
        expr: rate(wardwatch_kernel_drops_total[5m]) > 0.001 * rate(wardwatch_packets_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} misses more than one packet in a thousand"}
      - alert: WardwatchBehind
        expr: wardwatch_lag_seconds > 10
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind its link"}
      - alert: WardwatchMirrorImpaired
        expr: wardwatch_mirror_impaired == 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The mirror port of {{ $labels.instance }} hides traffic: its heartbeat says what"}
