"""The commented manifests that `init` writes."""

_HEAD = """\
# The tool policy of this Hermes profile. An edit takes effect on the next tool call.
# After each edit, run `hermes-tool-policy check`. A policy is not a sandbox.

# describe: log each call and its class
# observe:  also log what would be denied
# enforce:  block what is denied
mode: {mode}

# What enforce does with a call that cannot be checked: allow or deny.
on_error: allow

# For tools with no action of their own. Unknown tools count as write.
defaults:
  read: allow
  write: {write}

# An exact name beats a glob; among globs a deny wins.
tools:
"""
_EXAMPLES = r"""  # read_file:
  #   paths: {never: [~/.ssh, "**/.env"]}
  # write_file:
  #   paths: {within: [~/site/docs]}
  # terminal:
  #   deny_args: {command: ['\bgit\s+push\b']}
  # cronjob: {action: deny, reason: This profile schedules nothing.}
  # "mcp__github__get_*": {access: read}
"""
_READ_ONLY = """\
  # The agent's own plan for the session.
  todo: {action: allow}
  # A kanban worker needs these to report on its card and finish it.
  kanban_complete: {action: allow}
  kanban_block: {action: allow}
  kanban_heartbeat: {action: allow}
  kanban_comment: {action: allow}
  # MCP and plugin tools count as write until you class them:
  # "mcp__github__get_*": {access: read}
"""
# Name: the mode to start in, the default for write tools, and the entries.
PRESETS = {"allow-all": ("describe", "allow", _EXAMPLES), "read-only": ("observe", "deny", _READ_ONLY)}


def preset_text(name: str, mode: str | None = None) -> str:
    """A preset's manifest, in its own mode unless one is given."""
    own_mode, write, entries = PRESETS[name]
    return _HEAD.format(mode=mode or own_mode, write=write) + entries
