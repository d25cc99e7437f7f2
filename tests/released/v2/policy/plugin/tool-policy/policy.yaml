mode: enforce
limits: {tokens_per_day: 5000}
tools: {cronjob: deny}
