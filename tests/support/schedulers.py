"""Stand-ins for systemctl, launchctl and crontab, so that no test touches the timers of whoever runs it."""

SYSTEMCTL = """#!/bin/sh
echo "$@" >> "$0.calls"
[ -z "$NO_SYSTEMD" ] || { echo "Failed to connect to bus" >&2; exit 1; }
case "$*" in
  *is-active*) echo "$TIMER"; [ "$TIMER" = active ];;
  *is-failed*) echo "$SERVICE";;
  "--user enable --now "*)
    shift 3; units=$XDG_CONFIG_HOME/systemd/user; mkdir -p "$units/timers.target.wants"
    for timer; do ln -sf "$units/$timer" "$units/timers.target.wants"; done;;
esac
"""
CRONTAB = """#!/bin/sh
[ -z "$NO_CRON" ] || { echo "You are not allowed to use this program" >&2; exit 1; }
case $1 in
  -l) cat "$0.txt" 2>/dev/null || { echo "no crontab for you" >&2; exit 1; };;
  -) cat > "$0.txt";;
  *) exit 2;;
esac
"""
LAUNCHCTL = """#!/bin/sh
echo "$@" >> "$0.calls"
case $1 in
  bootstrap) [ -z "$NO_SCREEN" ] || { echo "Bootstrap failed: 125" >&2; exit 125; }
    touch "$0.$(basename "$3" .plist)";;
  bootout) rm "$0.$(basename "$2")";;
  print) [ -e "$0.$(basename "$2")" ];;
esac
"""


def put_program(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(script)
    (folder / name).chmod(0o755)
    return folder / name
