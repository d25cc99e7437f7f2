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
  #   commands: {deny: [rm -rf, systemctl stop]}
  #   deny_args: {command: ['\bgit\s+push\b']}
  # cronjob: {action: deny, reason: This profile schedules nothing.}
  # "mcp__github__get_*": {access: read}
  # web_extract:
  #   domains: {allow: [example.org, "*.python.org"]}

# In enforce mode a run that reaches a limit is stopped.
# limits: {tool_calls: 200, api_calls: 60, tokens_per_day: 20000000}
"""
_READ_ONLY = """\
  # The agent's own plan for the session.
  todo: {action: allow}
  # A kanban worker needs these to report on its card and finish it.
  kanban_complete: {action: allow}
  kanban_block: {action: allow}
  kanban_request_review: {action: allow}
  kanban_request_changes: {action: allow}
  kanban_heartbeat: {action: allow}
  kanban_comment: {action: allow}
  # MCP and plugin tools count as write until you class them:
  # "mcp__github__get_*": {access: read}
"""
_READ_ONLY_TERMINAL = """\
  terminal:
    action: allow
    # With no `paths`, no redirection may write. Add `paths: {within: [~/reports]}` to give it a place.
    commands:
      allow: [
        cd, pwd, ls, cat, head, tail, wc, grep, rg, sort, uniq, cut, tr, nl, tac, column, comm, diff, cmp, jq,
        stat, du, df, basename, dirname, realpath, readlink, sha256sum, md5sum, which,
        echo, printf, read, test, "[", "true", "false", seq, sleep, exit, break, continue,
        ":", set, type, command -v, date, uname, whoami, id, uptime, free, ps, pgrep,
        systemctl status, systemctl is-active, systemctl --user status, systemctl --user is-active,
        git status, git log, git show, git diff, git blame, git grep, git ls-files, git rev-parse,
        git branch --show-current, git --no-pager log, git --no-pager show, git --no-pager diff,
      ]
      # These options write or run something. Listed here, they are also refused where a variable or a glob could
      # stand for one: `sort "$file"` is, and `sort -- "$file"` is not.
      deny: [
        git --output, git --ext-diff, git grep -O, git grep --open-files-in-pager, git branch --no-show-current,
        sort -o, sort --output, sort -T, sort --temporary-directory, sort --compress-program,
        rg --pre, rg --hostname-bin, date -s, date --set, systemctl -H, systemctl --host,
      ]
"""
# Name: the mode to start in, the default for write tools, and the entries.
PRESETS = {
    "allow-all": ("describe", "allow", _EXAMPLES),
    "read-only": ("observe", "deny", _READ_ONLY),
    "read-only-terminal": ("observe", "deny", _READ_ONLY_TERMINAL + _READ_ONLY),
}


def preset_text(name: str, mode: str | None = None) -> str:
    """A preset's manifest, in its own mode unless one is given."""
    own_mode, write, entries = PRESETS[name]
    return _HEAD.format(mode=mode or own_mode, write=write) + entries
