"""A home with one run, on a machine whose schedulers and Hermes are stand-ins that record their calls."""

import json
import os

from tests.support.logs import Log
from tests.support.programs import run
from tests.support.schedulers import CRONTAB, LAUNCHCTL, SYSTEMCTL, put_program

HERMES = """#!/bin/sh
[ -z "$CHANNEL_DOWN" ] || { echo "HTTP 503"; exit 1; }
echo "$@" "$(cat)" >> "$0.sent"
"""


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / 'my "home" 100% $x\\y'
        self.log = self.home / "logs" / "agent.log"
        self.log.parent.mkdir(parents=True)
        self.log.write_text(Log().run("a").text)
        self.units = folder / "config" / "systemd" / "user"
        self.bin = folder / "bin"
        self.crontab = self.bin / "crontab.txt"
        for name, script in (("systemctl", SYSTEMCTL), ("crontab", CRONTAB), ("hermes", HERMES)):
            put_program(self.bin, name, script)
        self.env = {"PATH": f"{self.bin}:{os.environ['PATH']}", "TIMER": "active", "USER": "operator", "LOGNAME": ""}
        self.env |= {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder / "config")}

    def __call__(self, command, *args, code=0, **env):
        words = [*command.split(), "--home", self.home, *args]
        return run("hermes-eval", *words, code=code, env=self.env | env, input="")

    def become_a_mac(self):
        put_program(self.bin, "launchctl", LAUNCHCTL)
        self.env["NO_SYSTEMD"] = "1"

    def profile(self, name, env="", config=None):
        """Create a profile with this .env and config.yaml, and return its folder."""
        folder = self.home if name == "default" else self.home / "profiles" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".env").write_text(env)
        if config is not None:
            (folder / "config.yaml").write_text(config)
        return folder

    def configure(self, text):
        (self.home / "eval").mkdir(exist_ok=True)
        (self.home / "eval" / "config.yaml").write_text(text)

    def config(self):
        return (self.home / "eval" / "config.yaml").read_text()

    def calls(self, program="systemctl"):
        path = self.bin / f"{program}.calls"
        return path.read_text().splitlines() if path.exists() else []

    def sent(self):
        """Return what Hermes was asked to send: the arguments of each call, and then its text."""
        path = self.bin / "hermes.sent"
        return path.read_text() if path.exists() else ""

    def unit_files(self):
        return sorted(path for path in self.units.glob("*") if path.is_file())

    def findings(self, *args, code, **env):
        report = json.loads(self("doctor", "--json", *args, code=code, **env).stdout)
        return " | ".join(f"{f['level']} {f['topic']} {f['text']}" for f in report["findings"])
