"""A home with one run, and a systemctl that records its calls."""

import json
import os

from tests.support.logs import Log
from tests.support.programs import run

SYSTEMCTL = """#!/bin/sh
echo "$@" >> "$0.calls"
case "$*" in
  *is-active*) echo "$TIMER"; [ "$TIMER" = active ];;
  *is-failed*) echo "$SERVICE";;
  *) [ -z "$BROKEN" ] || { echo "Failed to connect to bus" >&2; exit 1; };;
esac
"""


class Machine:
    def __init__(self, folder):
        self.home = folder / 'my "home" 100% $x\\y'
        self.log = self.home / "logs" / "agent.log"
        self.log.parent.mkdir(parents=True)
        self.log.write_text(Log().run("a").text)
        self.units = folder / "config" / "systemd" / "user"
        self.systemctl = folder / "bin" / "systemctl"
        self.systemctl.parent.mkdir()
        self.systemctl.write_text(SYSTEMCTL)
        self.systemctl.chmod(0o755)
        path = f"{self.systemctl.parent}:{os.environ['PATH']}"
        self.env = {"PATH": path, "XDG_CONFIG_HOME": str(folder / "config"), "TIMER": "active"}

    def __call__(self, command, *args, code=0, **env):
        return run("hermes-eval", command, "--home", self.home, *args, code=code, env=self.env | env)

    def configure(self, text):
        (self.home / "eval").mkdir(exist_ok=True)
        (self.home / "eval" / "config.yaml").write_text(text)

    def calls(self):
        path = self.systemctl.with_suffix(".calls")
        return path.read_text().splitlines() if path.exists() else []

    def findings(self, *args, code, **env):
        report = json.loads(self("doctor", "--json", *args, code=code, **env).stdout)
        return " | ".join(f"{f['level']} {f['topic']} {f['text']}" for f in report["findings"])
