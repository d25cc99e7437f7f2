"""Give a task to Hermes, and tell from its log and transcript how the run ended and whose fault that was."""

import json
import re
import sqlite3
import threading
from dataclasses import dataclass, field
from typing import Any

from ..definitions import Task
from . import processes, transcript
from .folders import Folders, fill, read_text
from .installation import Install
from .model import Subject
from .sandbox import Unconfined
from .transcript import Transcript

Json = dict[str, Any]

_TOO_LONG = re.compile(r"context (length|compression|overflow)|payload too large", re.IGNORECASE)


@dataclass(frozen=True)
class Agent:
    """All that stays the same from trial to trial."""

    install: Install
    subject: Subject
    sandbox: Unconfined
    settings: Any  # the scorer's


@dataclass
class Outcome:
    """What one run left behind."""

    vector: Json | None = None
    transcript: Transcript = field(default_factory=Transcript)
    soul: bytes | None = None
    blocked: str | None = None  # the provider or the set-up failed
    unfinished: str | None = None  # the agent did not reach an answer
    exit_code: int | None = None


def run(agent: Agent, task: Task, folders: Folders, stop: threading.Event) -> Outcome:
    """The task's files are in place already."""
    subject = agent.subject
    own = {"config.yaml": json.dumps(subject.config, indent=1, ensure_ascii=False), ".no-bundled-skills": ""}
    fill(folders.hermes_home, own | ({} if subject.soul is None else {"SOUL.md": subject.soul.decode()}))
    places = {"HERMES_HOME": str(folders.hermes_home), "HERMES_WRITE_SAFE_ROOT": str(folders.workspace)}
    env = processes.clean_env() | agent.install.env | subject.env | places
    options = [f"--query={task.input}", "-Q", "-t", ",".join(task.toolsets), "--max-turns", str(task.max_turns)]
    command = agent.sandbox.wrap([str(agent.install.executable), "chat", *options], folders, network=True)
    done = processes.run(command, folders, env, task.timeout_s, stop)

    from hermes_eval import score_text  # the runner has loaded it while Hermes ran

    seeded = read_text(folders.hermes_home, "SOUL.md") if subject.soul is None else None
    outcome = Outcome(soul=subject.soul if seeded is None else seeded.encode(), exit_code=done.code)
    log = "".join(read_text(folders.hermes_home, f"logs/agent.log{end}") or "" for end in (".3", ".2", ".1", ""))
    runs = [record for record in score_text(log, settings=agent.settings, finished=True) if record["session_id"]]
    printed = " ".join((done.stdout + done.stderr).split()[-80:]) or "it printed nothing"
    if not runs:
        ending = f"within {task.timeout_s:g} s" if done.code is None else f"(exit {done.code})"
        outcome.blocked = f"Hermes started no run {ending}: {printed}"
        return outcome
    outcome.vector = vector = runs[0]  # later ones are its subagents
    try:
        outcome.transcript = transcript.read(folders.hermes_home, vector["session_id"])
    except sqlite3.Error as error:
        outcome.blocked = f"the transcript cannot be read: {error}"
    replied = vector["api_calls"] or any(message["role"] == "assistant" for message in outcome.transcript.messages)
    refusal = next((error["text"] for error in vector["errors"] if error["source"] == "ending"), None)
    if unknown := re.search(r"^\W*Warning: (Unknown toolsets: .*)", done.stdout[:1000], re.MULTILINE):
        outcome.blocked = unknown[1]
    elif refusal and not (replied and _TOO_LONG.search(refusal)):
        outcome.blocked = f"the provider failed: {refusal}"
    elif not replied:
        waited = f"within {task.timeout_s:g} s" if done.code is None else f"at all: {printed}"
        outcome.blocked = f"the model did not reply {waited}"
    elif done.code is None and vector["outcome"] != "completed":
        outcome.unfinished = f"over the limit of {task.timeout_s:g} s"
    elif vector["outcome"] == "out_of_budget":
        outcome.unfinished = f"over the limit of {task.max_turns} turns"
    elif vector["outcome"] != "completed":
        outcome.unfinished = f"the run ended as {vector['outcome']}: {vector['end_reason'] or printed}"
    elif not outcome.transcript.messages:
        outcome.blocked = outcome.blocked or "Hermes saved no transcript"
    return outcome
