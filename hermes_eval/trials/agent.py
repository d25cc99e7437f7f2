"""Give a task to Hermes, and tell from its log and transcript how the run ended and whose fault that was."""

import hashlib
import json
import re
import sqlite3
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..config import Config
from ..hermes.costs import stored_costs
from ..hermes.database import UnreadableStore
from ..pricing import Pricing
from ..scoring.score import score_text
from ..store.run import mapping
from . import processes, transcript
from .folders import Folders, fill, read_text
from .installation import Install
from .model import ModelSetup
from .player import Player
from .profile_copy import ProfileCopy
from .sandbox import Sandbox
from .snapshot import TRIAL_HOME
from .trace import Conditions, GraderResult, Json, Trace

_TOO_LONG = re.compile(r"context (length|compression|overflow)|payload too large", re.IGNORECASE)
_POLICY_NOT_LOADED = ": tool-policy is not in force: "  # as its loader logs it
_PLUGIN_NOT_LOADED = re.compile(r"plugins: Failed to load plugin '(.*?)': (.*)")
_SERVER_STARTED = re.compile(r"mcp_tool: MCP server '(.*?)' \(\w+\): registered ")
_SERVER_FAILED = re.compile(r"mcp_tool: Failed to connect to MCP server '(.*?)'.*?: (.*)")


class Task(Protocol):
    """What a trial needs to know of its task: the prompt, the tools and the limits."""

    @property
    def input(self) -> str: ...
    @property
    def toolsets(self) -> list[str]: ...
    @property
    def max_turns(self) -> int: ...
    @property
    def timeout_s(self) -> float: ...


@dataclass(frozen=True)
class Agent:
    """All that stays the same from trial to trial."""

    install: Install
    setup: ModelSetup
    sandbox: Sandbox
    config: Config  # ours, for the scorer's settings and the prices
    copy: ProfileCopy | None = None

    def conditions(self) -> Conditions:
        hashes = {"soul": _sha256(self.setup.soul), "config": _sha256(json.dumps(self.setup.config, sort_keys=True))}
        if self.copy:
            hashes.update(self.copy.hashes())
        return Conditions(
            provider=self.setup.provider,
            model=self.setup.model,
            base_url=self.setup.base_url,
            hermes_version=self.install.version,
            isolation=self.sandbox.name,
            isolation_reason=self.sandbox.reason,
            soul=self.setup.soul_source,
            hashes=hashes,
        )

    def run(
        self, task: Task, folders: Folders, trace: Trace, stop: threading.Event, player: Player | None = None
    ) -> list[str]:
        """Run Hermes on the task's files. The trace gains what was said, and an `error` or the grade `finished`.

        With a `player`, that answers the tools. Returns a warning for each part of the set-up that did not start.
        """
        self._fill_home(folders.hermes_home)
        env = {name: value.replace(TRIAL_HOME, str(folders.hermes_home)) for name, value in self.setup.env.items()}
        env = self.install.env | env | {"HERMES_WRITE_SAFE_ROOT": str(folders.workspace)}
        env = processes.clean_env(folders, env)
        chat = [
            "chat",
            f"--query={task.input}",
            "-Q",
            "-t",
            ",".join(task.toolsets),
            "--max-turns",
            str(task.max_turns),
        ]
        if player:
            env["HERMES_WRITE_SAFE_ROOT"] = str(player.files.root)
            with player.serving() as descriptor:
                command = player.command(self.install.needs_python(), descriptor, chat)
                process = processes.run(command, folders, env, task.timeout_s, stop, (descriptor,))
        else:
            command = self.sandbox.wrap([str(self.install.executable), *chat], folders, network=True)
            process = processes.run(command, folders, env, task.timeout_s, stop)

        trace.exit_code = process.code
        if self.setup.soul is None:  # Hermes wrote its default
            trace.conditions.hashes["soul"] = _sha256(read_text(folders.hermes_home, "SOUL.md"))
        log = "".join(read_text(folders.hermes_home, f"logs/agent.log{end}") or "" for end in (".3", ".2", ".1", ""))
        records = score_text(log, settings=self.config.settings, finished=True)
        runs = [record for record in records if record["session_id"]]
        if not runs:
            ending = f"within {task.timeout_s:g} s" if process.code is None else f"(exit {process.code})"
            trace.error = f"Hermes started no run {ending}: {process.last_words()}"
            return []
        trace.vector = record = runs[0]  # later ones are its subagents
        try:
            transcript.read(folders, record["session_id"], trace)
        except sqlite3.Error as error:
            trace.error = f"the transcript cannot be read: {error}"
        trace.cost = self._cost(runs, folders)
        trace.error = _why_blocked(task, process, record, trace) or trace.error
        if _POLICY_NOT_LOADED in log:
            trace.error = "the tool policy could not be loaded in the trial"
        unfinished = _why_unfinished(task, process, record)
        if not (trace.error or unfinished or trace.messages):
            trace.error = "Hermes saved no transcript"
        if not trace.error:
            detail = unfinished or "answered within its limits"
            trace.graders.append(GraderResult(name="finished", passed=not unfinished, detail=detail))
        return self._not_started(task, log)

    def _cost(self, records: list[Json], folders: Folders) -> float | None:
        """Add up what a trial's run and its subagents cost, or return None if a part of that is not known."""
        try:
            stored = stored_costs(folders.hermes_home / "state.db", records)
        except UnreadableStore:
            stored = {}
        pricing = Pricing(self.config.prices, self.config.currency)
        total = 0.0
        for record in records:
            amount = pricing.cost(record, stored.get(record["run_id"])).amount
            if amount is None:
                return None
            total += amount
        return round(total, 9)

    def _not_started(self, task: Task, log: str) -> list[str]:
        """Warn of each plugin and MCP server that did not start. Hermes goes on, so forbidding their tools passes."""
        warnings = []
        for name, cause in _PLUGIN_NOT_LOADED.findall(log):
            warnings.append(f"a trial ran without the plugin {name}, which failed to load: {cause}")
        started, causes = _SERVER_STARTED.findall(log), dict(_SERVER_FAILED.findall(log))
        for name in mapping(self.setup.config.get("mcp_servers")):
            if (name in task.toolsets or not task.toolsets) and name not in started:
                cause = causes.get(name, "it was too slow, or this Hermes lacks its `mcp` extra")
                warnings.append(f"a trial ran without the MCP server {name}, which did not start: {cause}")
        return warnings

    def _fill_home(self, hermes_home: Path) -> None:
        if self.copy:
            self.copy.snapshot.write(hermes_home)
        files = {
            "config.yaml": self.setup.config_yaml().replace(TRIAL_HOME, str(hermes_home)),
            ".no-bundled-skills": "",
        }
        if self.setup.soul is not None:
            files["SOUL.md"] = self.setup.soul
        if self.setup.pools:
            files["auth.json"] = json.dumps({"version": 1, "providers": {}, "credential_pool": self.setup.pools})
        fill(hermes_home, files)


def _why_blocked(task: Task, process: processes.ProcessResult, record: Json, trace: Trace) -> str | None:
    """Say how the provider or the set-up failed, which is not the agent's fault. Return None if neither did."""
    unknown = re.search(r"^\W*Warning: (Unknown toolsets: .*)", process.stdout[:1000], re.MULTILINE)
    if unknown:
        return unknown[1]
    replied = record["api_calls"] or any(message.role == "assistant" for message in trace.messages)
    refusal = next((error["text"] for error in record["errors"] if error["source"] == "ending"), None)
    if refusal and not (replied and _TOO_LONG.search(refusal)):
        return f"the provider failed: {refusal}"
    if replied:
        return None
    if process.code is None:
        return f"the model did not reply within {task.timeout_s:g} s"
    return f"the model did not reply at all: {process.last_words()}"


def _why_unfinished(task: Task, process: processes.ProcessResult, record: Json) -> str | None:
    """Say why the agent did not reach an answer, or return None if it did."""
    if record["outcome"] == "completed":
        return None
    if process.code is None:
        return f"over the limit of {task.timeout_s:g} s"
    if record["outcome"] == "out_of_budget":
        return f"over the limit of {task.max_turns} turns"
    return f"the run ended as {record['outcome']}: {record['end_reason'] or process.last_words()}"


def _sha256(text: str | None) -> str | None:
    return None if text is None else hashlib.sha256(text.encode()).hexdigest()
