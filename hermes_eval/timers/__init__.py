"""Run our commands on time, under systemd, launchd or cron, and read back what is installed."""
