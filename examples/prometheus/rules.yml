# Alerts on the file that `hermes-eval export prometheus` writes. List this file under `rule_files`.
groups:
  - name: hermes-eval
    rules:
      - alert: HermesRunEndedBadly
        # A series that begins at 1 has no increase, nor has one that rose while it was not scraped. The second half
        # sets it against the last value known an hour ago, or else against 0.
        expr: |
          increase(hermes_eval_runs_total{result="ended_badly"}[1h]) > 0
          or
          hermes_eval_runs_total{result="ended_badly"} > (
            last_over_time(hermes_eval_runs_total{result="ended_badly"}[7d] offset 1h)
            or 0 * hermes_eval_runs_total{result="ended_badly"}
          )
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
