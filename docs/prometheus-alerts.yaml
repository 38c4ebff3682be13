# Example alerts on the metrics of `aortc dashboard`. Name this file under `rule_files`.
groups:
  - name: aortc
    rules:
      - alert: AortcDashboardDown
        expr: up{job="aortc"} == 0
        for: 30s
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer, so its loops are not watched"}

      - alert: AortcSilent
        expr: aortc_up == 0
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "No telemetry from {{ $labels.loop }}"}

      - alert: AortcFault
        # The counter also tells of one that was cleared between two scrapes.
        expr: sum without (state) (aortc_state{state="fault"}) == 1 or increase(aortc_faults_total[2m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.loop }} is in fault, or has just been"}

      - alert: AortcMirrorPositionUnknown
        expr: aortc_mirror_position_known == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.loop }} does not know where {{ $labels.mirror }} is: aortc ctl CONFIG flatten --from SHAPE"

      - alert: AortcOffloadPositionUnknown
        expr: aortc_offload_position_known == 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.loop }} has suspended {{ $labels.offload }}, whose position is unknown"}

      - alert: AortcDiverging
        expr: aortc_diverging == 1
        labels: {severity: warning}
        annotations: {summary: "The residual or the stroke in use of {{ $labels.loop }} has grown several times over"}

      - alert: AortcSilentActuator
        expr: aortc_silent_actuators > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.mirror }} of {{ $labels.loop }} has actuators that no longer respond: {{ $value }}"}

      - alert: AortcHolding
        expr: aortc_state{state="hold"} == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.loop }} is not correcting"}

      - alert: AortcNoFrames
        expr: rate(aortc_frames_total{outcome="processed"}[1m]) == 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.loop }} gets no frames from {{ $labels.sensor }}"}

      - alert: AortcFrameRateOffNominal
        expr: aortc_frame_rate_off_nominal == 1
        for: 30s
        labels: {severity: warning}
        annotations: {summary: "The frame rate of {{ $labels.loop }} is over 10% from its rate_hz"}

      - alert: AortcLateFrames
        expr: rate(aortc_late_frames_total[1m]) / rate(aortc_latency_seconds_count[1m]) > 0.001
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of the frames of {{ $labels.loop }} are late"}

      - alert: AortcFramesUnused
        expr: >-
          sum without (outcome) (rate(aortc_frames_total{outcome!="processed"}[1m]))
          / sum without (outcome) (rate(aortc_frames_total[1m])) > 0.01
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.loop }} skips, loses or rejects {{ $value | humanizePercentage }} of {{ $labels.sensor }}"

      - alert: AortcGpuShared
        expr: aortc_gpu_neighbours > 0
        labels: {severity: warning}
        annotations: {summary: "Another process is on the GPU of {{ $labels.loop }}"}
