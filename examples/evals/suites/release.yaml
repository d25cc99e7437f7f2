# Needs a judge. Run it with --holdout.
name: release
description: Everything, before a change ships
evals: [starter, starter-extra]
gate: {regression: 0.95, holdout: 0.9}
