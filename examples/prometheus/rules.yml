# Alerts on the file that `hermes-eval export prometheus` writes. List this file under `rule_files`.
groups:
  - name: hermes-eval
    rules:
      - alert: HermesRunEndedBadly
        # A series that begins at 1 has no increase, so the second half catches a job whose first run fails.
        expr: |
          increase(hermes_eval_runs_total{result="ended_badly"}[1h]) > 0
          or
          (hermes_eval_runs_total{result="ended_badly"} > 0
            unless hermes_eval_runs_total{result="ended_badly"} offset 1h)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.agent_type }} of profile {{ $labels.profile }} ended badly"
          description: "`hermes-eval runs --failed` lists the runs."

      - alert: HermesProblem
        # All that `check` knows: also script jobs, cards, missing runs and a policy that is off.
        expr: hermes_eval_problems > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} problem(s) of kind {{ $labels.kind }}"
          description: "`hermes-eval check` names them."

      - alert: HermesEvalStalled
        # The file keeps its last values if the collector or the export stops.
        expr: time() - hermes_eval_collector_last_pass_timestamp_seconds > 3600
        labels:
          severity: critical
        annotations:
          summary: The collector or the export has not run for an hour
          description: "`hermes-eval doctor` says why."

      - alert: HermesEvalAbsent
        expr: absent(hermes_eval_problems)
        for: 1h
        labels:
          severity: critical
        annotations:
          summary: No figures from hermes-eval arrive
          description: Check the export's cron line and node_exporter.
