"""Real Hermes in a throw-away home, with a clean environment, no network and a scripted model."""

import json
import re
import subprocess

from .programs import BIN, ROOT
from .schedulers import CRONTAB, put_program

TIMEOUT_S = 600  # a step of the guide starts Hermes eight times


def executable(release):
    """Return where `make` installs a release."""
    return ROOT / ".cache" / "hermes" / release / "bin" / "hermes"


class Hermes:
    def __init__(self, release, user_home, network, model):
        self.release, self.network, self.model = release, network, model
        self.version = tuple(int(part) for part in release.split(".")[:2])
        self.executable = executable(release)
        self.home = user_home / ".hermes"
        self.cwd = user_home / "project"
        self.console = user_home / "console.txt"  # what background processes print
        self.env = {
            "PATH": f"{user_home}/bin:{self.executable.parent}:{BIN}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(user_home),
            "HERMES_HOME": str(self.home),
            "TMPDIR": str(user_home / "scratch"),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "TZ": "UTC",
        }
        for folder in (self.home / "logs", self.cwd, user_home / "scratch"):
            folder.mkdir(parents=True)
        self.crontab = put_program(user_home / "bin", "crontab", CRONTAB).with_suffix(".txt")
        (self.home / ".no-bundled-skills").touch()
        self.configure()

    def configure(self, model="qwen3-30b", home=None, **sections):
        """Write a config.yaml that points at the scripted model, plus the given top-level sections."""
        endpoint = {"provider": "custom", "base_url": self.model.url, "api_key": "x"}
        config = {
            "model": {"default": model, **endpoint, "context_length": 131072},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
            "model_catalog": {"enabled": False},
            "memory": {"nudge_interval": 0},
            "skills": {"creation_nudge_interval": 0},
            "auxiliary": {"title_generation": {"enabled": False}},
            **sections,
        }
        text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in config.items())
        ((home or self.home) / "config.yaml").write_text(text)

    def profile(self, name):
        """Create a named profile that uses the scripted model, and return its home."""
        self.command("profile", "create", name, "--no-alias")
        home = self.home / "profiles" / name
        self.configure(home=home)
        return home

    def write(self, name, text):
        """Put a file in the working directory."""
        path = self.cwd / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def _options(self):
        return {"cwd": self.cwd, "env": self.env, "stdin": subprocess.DEVNULL}

    def spawn(self, *command):
        """Start any program in the background, in Hermes' network and environment."""
        with self.console.open("ab") as console:
            return subprocess.Popen([*self.network.enter, *command], stdout=console, stderr=console, **self._options())

    def execute(self, *command):
        """Run any program to its end, in Hermes' network and environment."""
        command = [*self.network.enter, *command]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, **self._options())

    def start(self, *args):
        """Start `hermes ARGS` in the background."""
        return self.spawn(self.executable, *args)

    def command(self, *args):
        """Run `hermes ARGS` and return all that it printed."""
        done = self.execute(self.executable, *args)
        return done.stdout + done.stderr

    def chat(self, prompt, *args, profile=None):
        """Run one quiet single-query chat."""
        return self.command(*_profile(profile), "chat", "-q", prompt, "-Q", *args)

    def cron_job(self, name, prompt, profile=None):
        """Create a cron job and return its id."""
        printed = self.command(*_profile(profile), "cron", "create", "every 1h", prompt, "--name", name)
        return re.search(r"job: (\w+)", printed)[1]

    def fire(self, job, profile=None):
        """Run a cron job now."""
        if "next scheduler tick" in self.command(*_profile(profile), "cron", "run", job):
            self.command(*_profile(profile), "cron", "tick")

    def card(self, title, assignee, *options):
        """Create a kanban card and return its id. `hermes kanban dispatch` starts its worker."""
        return re.search(r"t_\w+", self.command("kanban", "create", title, "--assignee", assignee, *options))[0]

    def log(self, home=None):
        """Return the text of a profile's agent.log."""
        path = (home or self.home) / "logs" / "agent.log"
        return path.read_text("utf-8", "replace") if path.exists() else ""


def _profile(name):
    return ["-p", name] if name else []
