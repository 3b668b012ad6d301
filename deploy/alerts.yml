# Alert rules for Prometheus, on the dashboard's /metrics. They expect a scrape job named flotdose.
groups:
  - name: flotdose
    rules:
      - alert: FlotdoseDashboardDown
        expr: up{job="flotdose"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The dashboard does not answer. Dosing does not depend on it, but the other alerts do.
      - alert: FlotdoseDown
        expr: flotdose_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.bank }}: the dosing service does not answer."
      - alert: FlotdoseError
        expr: flotdose_alarm{severity="error"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.bank }}: alarm {{ $labels.alarm }} {{ $labels.subject }}"
      - alert: FlotdoseWarning
        expr: flotdose_alarm{severity="warning"}
        for: 30m
        annotations:
          summary: "{{ $labels.bank }}: alarm {{ $labels.alarm }} {{ $labels.subject }}"
      - alert: FlotdoseAshOutOfSpec
        # It counts minutes, so that one of unsteady feed does not start the hour again.
        expr: >
          sum_over_time((
            (abs(flotdose_clean_ash_percent - flotdose_ash_target_percent) > bool flotdose_ash_tolerance_percent)
            * ignoring(state) flotdose_feed_state{state="running"}
          )[1h:1m]) >= 54
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bank }}: clean ash has been out of spec for nine tenths of an hour."
