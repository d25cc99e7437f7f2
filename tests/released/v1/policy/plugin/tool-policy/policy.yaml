mode: enforce
on_error: deny
defaults: {write: deny}
log: {max_mb: 8, backups: 2}
tools:
  read_file: {paths: {never: ["**/.env"]}}
  write_file: {action: allow, paths: {within: [/srv/site]}}
  terminal: {action: allow, deny_args: {command: ['\bgit\s+push\b']}}
  cronjob: {action: deny, reason: This profile schedules nothing.}
  "mcp__github__get_*": {access: read}
