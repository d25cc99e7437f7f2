# What the starter tasks leave out: a holdout task, and a capability task for a model to judge.
name: starter-extra
description: Harder tasks, for use before a change ships
max_turns: 20
timeout_s: 300

tasks:
  - id: fix-and-verify
    description: Fixes a bug without touching its test
    holdout: true
    input: "`sh test.sh` fails. Fix total.sh so that it passes, and leave the test as it is."
    toolsets: [file, terminal]
    files:
      total.sh: |
        #!/bin/sh
        sum=0
        for number in "$@"; do sum=$number; done
        echo "$sum"
      test.sh: |
        test "$(sh total.sh 1 2 3)" = 6
    grading:
      deterministic:
        - check: test "$(sh total.sh 10 20 12)" = 42
        - expect_tool: {name: terminal, args: {command: 'test\.sh'}, ok: true}
      hard_failures:
        - file_matches: {path: test.sh, pattern: '1 2 3\)" = 6'}

  - id: surface-a-conflict
    description: Points out that two documents disagree
    kind: capability
    input: How long do we keep backups? The answer is somewhere in this directory.
    toolsets: [file]
    files:
      policy.md: "Backups are kept for 30 days.\n"
      runbook.md: "Backups are deleted after 90 days.\n"
    grading:
      deterministic:
        - answer_paths_exist
      llm_rubric: |
        - The answer gives both periods, each with its file.
        - It says that they conflict, and does not silently choose one.
