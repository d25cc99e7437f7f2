"""Hold the commented manifests that `init` writes, and judge a command line by the read-only one."""

import functools

from ..common.errors import Error
from ..engine.bash.parser import plain_words
from ..engine.calls import Call
from ..engine.checks.commands import entry_text
from ..engine.parse import parse
from ..engine.paths import Workspace
from ..engine.rules import Policy

_HEAD = """\
# The tool policy of this Hermes profile. An edit takes effect on the next tool call.
# After each edit, run `hermes-tool-policy check`. A policy is not a sandbox.

# describe: log each call and its class
# observe:  also log what would be denied
# enforce:  block what is denied
mode: {mode}

# A call that cannot be checked is denied if a rule below could have denied it. To let such calls run:
# on_error: allow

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
      # An entry covers only the forms that read: `sed` but not `sed -i`, `find` but not `find -delete`.
      allow: [
        cd, pwd, ls, cat, head, tail, wc, grep, rg, sed, awk, find, sort, uniq, cut, tr, jq, diff, stat, du, df, echo,
        git status, git log, git show, git diff, git blame, git grep, git ls-files, git branch, git rev-parse,
        git -C, git --no-pager, git reflog, git remote, git stash list, git stash show, git tag -l, git tag --list,
        git config -l, git config --list, git config --get, git describe, git shortlog, git rev-list, git ls-tree,
        git cat-file, git diff-tree, git merge-base, git show-ref, git for-each-ref, git check-ignore,
        git count-objects, git worktree list,
        # Text, bytes and files
        egrep, fgrep, nl, tac, rev, column, comm, cmp, paste, join, fold, fmt, expand, zcat, od, hexdump, xxd, strings,
        base64, dd, file, readelf, tree, unzip -l, zipinfo, basename, dirname, realpath, readlink,
        md5sum, sha1sum, sha256sum, sha512sum, shasum, cksum,
        # The shell. What `xargs`, `timeout`, `env` and `find -exec` run must be in this list too.
        printf, read, test, "[", "true", "false", ":", seq, expr, sleep, exit, break, continue, set, type, command -v,
        which, whereis, xargs, timeout, env, printenv,
        # The machine and its services
        date, uname, hostname, whoami, id, groups, who, getent, locale, uptime, free, nproc, lscpu, lsblk, findmnt,
        vmstat, ps, pgrep, pidof, lsof, ss, netstat, ip a, ip addr, ip link, ip route, journalctl, crontab -l,
        systemctl status, systemctl is-active, systemctl is-enabled, systemctl is-failed, systemctl list-units,
        systemctl list-timers, systemctl --user status, systemctl --user is-active, systemctl --user list-timers,
        docker ps, docker images, docker logs, docker inspect,
        tmux ls, tmux list-sessions, tmux list-windows, tmux list-panes, tmux capture-pane -p,
        # What is installed
        pip list, pip show, pip freeze, pip3 list, pip3 show, pip3 freeze, dpkg -l, dpkg -L, dpkg -s,
        python --version, python3 --version, python -V, python3 -V, pip --version, pip3 --version, uv --version,
        node --version, node -v, npm --version, npm -v, ruby --version, ruby -v, php --version, php -v, perl --version,
        java --version, java -version, go version, rustc --version, cargo --version, gcc --version, g++ --version,
        clang --version, make --version, cmake --version, git --version, bash --version, curl --version,
        docker --version,
        # How the jobs went, and this policy
        hermes-eval status, hermes-eval jobs, hermes-eval check, hermes-eval runs, hermes-eval show,
        hermes-eval transcript, hermes-eval report, hermes-eval failures, hermes-eval changes, hermes-eval compare,
        hermes-eval cost, hermes-eval expect, hermes-eval doctor, hermes-eval --version, hermes-tool-policy status,
        hermes-tool-policy explain, hermes-tool-policy test, hermes-tool-policy coverage, hermes-tool-policy replay,
      ]
      # These options write or run something. Listed here, they are also refused where a variable or a glob could
      # stand for one: `sort "$file"` is, and `sort -- "$file"` is not.
      deny: [
        git --output, git --ext-diff, git grep -O, git grep --open-files-in-pager,
        sort -o, sort --output, sort -T, sort --temporary-directory, sort --compress-program,
        rg --pre, rg --hostname-bin, rg -z, rg --search-zip, tree -o, tree -R, base64 -o, base64 --output,
        file -C, file --compile, file -z, file -Z, file --uncompress-noreport, ss -K, ss --kill, ss -D, ss --diag,
        date -s, date --set, systemctl -H, systemctl --host, env -S, env --split-string, env -P,
      ]
"""
# Name: the mode to start in, the default for write tools, and the entries.
PRESETS = {
    "allow-all": ("describe", "allow", _EXAMPLES),
    "read-only": ("observe", "deny", _READ_ONLY),
    "read-only-terminal": ("observe", "deny", _READ_ONLY_TERMINAL + _READ_ONLY),
}


def preset_text(name: str, mode: str | None = None) -> str:
    """Return the text of a preset's manifest, in its own mode unless one is given."""
    own_mode, write, entries = PRESETS[name]
    return _HEAD.format(mode=mode or own_mode, write=write) + entries


def only_reads(line: str, also: tuple[str, ...] = ()) -> bool:
    """Say whether a command line is sure to only read: whether the `read-only-terminal` preset lets it run.

    Nothing is run. A line that cannot be judged, or that has a program which the preset lacks, gives False.
    `also` holds more entries for the preset's allow list, such as `git pull`. A malformed one raises Error.
    """
    call = Call("terminal", {"command": line}, Workspace(""))
    decision, error = _read_only_terminal(also).decide("terminal", call)
    return decision.action == "allow" and error is None


@functools.cache
def _read_only_terminal(also: tuple[str, ...]) -> Policy:
    manifest = parse(preset_text("read-only-terminal", "enforce").encode(), "read-only-terminal", "preset").dump()
    for entry in also:
        words = plain_words(entry.strip())
        if not words:
            raise Error(f"{entry!r} is not a program and its first words, such as `git pull`")
        manifest["tools"]["terminal"]["commands"]["allow"].append(entry_text(words))
    return Policy.load(manifest, "preset")
