"""Read evals and suites into tasks, refusing whatever could not be run and graded as written."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.yamlfile import Node, suggest

from ..trials.player import Playback
from ..trials.tape import RecordedCall, Tape
from . import graders, registry
from .graders import claims, judge
from .graders.base import Grader, prose
from .graders.end_state import BUILT_IN_STATE, command_text, relative_path

KINDS = ("capability", "regression", "stress")
THRESHOLDS = {"regression": 0.95, "holdout": 0.9, "capability": 0.0, "stress": 0.0}  # unless a `gate` says otherwise
MAX_INPUT_BYTES = 100_000  # it is one argument of a command line

_SUFFIXES = (".yaml", ".yml", ".json")
_INHERITED = ("kind", "holdout", "deferred", "agent", "toolsets", "max_turns", "timeout_s")
_EVAL_KEYS = ("name", "description", "tasks", "gate", "model", *_INHERITED)
_SUITE_KEYS = ("name", "description", "evals", "gate", "kind", "model")
_TASK_KEYS = ["id", "description", "input", "expected", "grading", "files", "home_files", "final_state", "tape"]
_GRADING_KEYS = ("deterministic", "hard_failures", "llm_rubric", "check_claims")
_TRIALS_OWN = re.compile(r"\.hermes(/(config\.yaml|SOUL\.md|\.env|active_profile|state\.db.*|logs|profiles)(/.*)?)?/?")


@dataclass(frozen=True)
class Task:
    """One task. Only `input`, `files`, `home_files` and the tape ever reach the agent."""

    eval: str
    id: str
    place: str  # file:line
    sha256: str
    description: str = ""
    input: str = ""
    expected: list[str] = field(default_factory=list)
    kind: str = "regression"
    holdout: bool = False
    deferred: str | None = None
    agent: bool = True
    toolsets: list[str] = field(default_factory=lambda: ["file", "terminal", "cronjob"])
    names_toolsets: bool = False  # if not, it also gets those of a profile that is copied
    max_turns: int = 20
    timeout_s: float = 600
    files: dict[str, str] = field(default_factory=dict)
    home_files: dict[str, str] = field(default_factory=dict)
    final_state: dict[str, str] = field(default_factory=dict)  # name -> shell command
    playback: Playback | None = None  # if its tools are answered from a tape
    graders: list[Grader] = field(default_factory=list)
    model: str | None = None  # the one that its eval or suite pins

    @property
    def has_rubric(self) -> bool:
        """Tell whether the task needs a judge in order to pass."""
        return any(grader.rubric and not grader.may_abstain for grader in self.graders)

    @property
    def gate_group(self) -> str:
        return "holdout" if self.holdout else self.kind


@dataclass(frozen=True)
class Plan:
    """An eval, or all the evals of a suite."""

    name: str
    description: str
    tasks: list[Task]
    thresholds: dict[str, float]  # by kind, and for "holdout"; only those that the files set
    states: dict[str, registry.UserFunction]
    shares_name: bool = False  # whether it is an eval, and a suite with other evals is called the same


def load(evals_dir: Path, name: str, *, suite: bool) -> Plan:
    """Read the eval or suite of that name. Raises Error, with the file and line if the mistake is in a file."""
    if not evals_dir.is_dir():
        raise Error(f"no evals directory at {evals_dir}: pass --evals-dir DIR")
    path = _find(evals_dir / "suites" if suite else evals_dir, name, "suite" if suite else "eval")
    users = registry.load(evals_dir / "graders")
    if not suite:
        plan = _eval(path, users, {}, "")
        return replace(plan, shares_name=_is_name_of_another_suite(plan.name, path, evals_dir))
    fields = yamlfile.load(path).fields(_SUITE_KEYS, ["evals"])
    inherited = {"kind": fields["kind"]} if "kind" in fields else {}
    _settings(inherited)  # checked even if every eval overrides it
    plans: list[Plan] = []
    for node in fields["evals"].sequence():
        written = node.text()
        try:
            member = _find(evals_dir, written, "eval")
        except Error as error:
            raise node.error(str(error)) from None
        plan = _eval(member, users, inherited, _text(fields, "model"))
        if any(plan.name == other.name for other in plans):
            raise node.error(f"the suite already has an eval named {plan.name!r}")
        plans.append(plan)
    tasks = [task for plan in plans for task in plan.tasks]
    name, description = _text(fields, "name") or path.stem, _text(fields, "description")
    return Plan(name, description, tasks, _strictest(plans) | _thresholds(fields), users.states)


def _is_name_of_another_suite(name: str, eval_path: Path, evals_dir: Path) -> bool:
    """Tell whether a suite has the same name as this eval, and holds anything but this eval."""
    for path in (evals_dir / "suites").glob("*"):
        if path.suffix.lower() not in _SUFFIXES:
            continue
        try:
            fields = yamlfile.load(path).fields(_SUITE_KEYS, ["evals"])
            if (_text(fields, "name") or path.stem).lower() != name.lower():
                continue
            is_another = [_find(evals_dir, node.text(), "eval") for node in fields["evals"].sequence()] != [eval_path]
        except (OSError, Error):  # a broken suite does not stop an eval
            is_another = path.stem.lower() == name.lower()
        if is_another:
            return True
    return False


def _strictest(plans: list[Plan]) -> dict[str, float]:
    """Take the highest threshold that any eval sets for each group. An eval that sets none counts with the default."""
    strictest = dict(sorted(item for plan in plans for item in plan.thresholds.items()))  # the last of a key counts
    for plan in plans:
        groups = {task.gate_group for task in plan.tasks if not task.deferred}
        for group in groups & strictest.keys():
            strictest[group] = max(strictest[group], plan.thresholds.get(group, THRESHOLDS[group]))
    return strictest


def _find(folder: Path, name: str, what: str) -> Path:
    name = name.strip()
    beside = (folder / name).parent
    files = sorted(path for path in beside.glob("*") if path.suffix.lower() in _SUFFIXES and path.is_file())
    wanted = Path(name).name
    found = [path for path in files if wanted in (path.stem, path.name)]
    found = found or [path for path in files if wanted.lower() in (path.stem.lower(), path.name.lower())]
    if len(found) > 1:
        raise Error(f"the {what} {name!r} is in both {found[0]} and {found[1]}")
    if not found:
        hint = suggest(wanted, [path.stem for path in files]) if files else "it has no .yaml or .json file"
        raise Error(f"no {what} {name!r} in {folder}; {hint}")
    return found[0]


def _text(fields: dict[str, Node], key: str) -> str:
    return fields[key].text().strip() if key in fields and not fields[key].is_null else ""


def _thresholds(fields: dict[str, Node]) -> dict[str, float]:
    gate = fields["gate"].fields([*KINDS, "holdout"]) if "gate" in fields else {}
    return {group: node.number(0, 1) for group, node in gate.items()}


def _eval(path: Path, users: registry.Registry, inherited: dict[str, Node], suite_model: str) -> Plan:
    fields = yamlfile.load(path).fields(_EVAL_KEYS, ["tasks"])
    name = _text(fields, "name") or path.stem
    defaults = inherited | {key: fields[key] for key in _INHERITED if key in fields}
    _settings(defaults)  # checked even if every task overrides them
    model = _text(fields, "model") or suite_model
    if suite_model and model != suite_model:
        raise fields["model"].error(f"the suite pins another model, {suite_model!r}")
    tasks: dict[str, Task] = {}
    for node in fields["tasks"].sequence():
        task = _task(node, name, defaults, users)
        if task.id in tasks:
            raise node.error(f"duplicate id {task.id!r}, also at {tasks[task.id].place}")
        tasks[task.id] = replace(task, model=model or None)
    return Plan(name, _text(fields, "description"), list(tasks.values()), _thresholds(fields), users.states)


def _settings(fields: dict[str, Node]) -> dict[str, Any]:
    """Read the keys in `fields` that a task can inherit, and return them as arguments of Task."""
    readers: dict[str, Callable[[Node], object]] = {
        "kind": lambda node: node.choice(KINDS),
        "holdout": Node.boolean,
        "agent": Node.boolean,
        "deferred": _deferral,
        "toolsets": _toolsets,
        "max_turns": lambda node: node.integer(1, 10_000),
        "timeout_s": lambda node: node.number(0.1, 86_400),
    }
    return {key: read(fields[key]) for key, read in readers.items() if key in fields}


def _deferral(node: Node) -> str | None:
    if node.plain and str(node.value).lower() in ("false", "no", "off"):
        return None
    if not node.text().strip():
        raise node.error("expected the reason why the task is deferred")
    return node.text().strip()


def _toolsets(node: Node) -> list[str]:
    found = [name for item in node.sequence() for name in item.text().replace(",", " ").split()]
    if not found:
        raise node.error("expected at least one toolset")
    return found


def _task(node: Node, eval_name: str, defaults: dict[str, Node], users: registry.Registry) -> Task:
    fields = defaults | node.fields([*_TASK_KEYS, *_INHERITED], ["id"])
    absent = Node(node.file, node.line, node.key, "", True)
    if not _text(fields, "id"):
        raise fields["id"].error("expected a name for the task")
    prompt = _text(fields, "input")
    if len(prompt.encode()) > MAX_INPUT_BYTES or "\0" in prompt:
        raise fields["input"].error(f"must be text of at most {MAX_INPUT_BYTES} bytes; put long material in `files`")
    commands = {name: command_text(item) for name, item in fields.get("final_state", absent).mapping().items()}
    grading = fields.get("grading", absent).fields(_GRADING_KEYS)
    built: dict[Node, Grader] = {}
    for key in ("deterministic", "hard_failures"):
        for item in grading.get(key, absent).sequence():
            grader = graders.build(item, users, [*BUILT_IN_STATE, *users.states, *commands])
            built[item] = replace(grader, hard=grader.hard or key == "hard_failures")
    if prose(grading.get("llm_rubric", absent)):
        built[grading["llm_rubric"]] = replace(judge.llm_rubric(grading["llm_rubric"]), name="llm_rubric")
    settings = _settings(fields)
    # A grader without the trace cannot see a trial, so a task that has only those is a probe of the host.
    settings.setdefault("agent", any(grader.sees_trial for grader in built.values()))
    identity = {key: item.data() for key, item in fields.items() if key not in ("description", "expected", "kind")}
    task = Task(
        eval=eval_name,
        id=_text(fields, "id"),
        place=f"{node.file}:{node.line}",
        sha256=hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest(),
        description=_text(fields, "description"),
        input=prompt,
        expected=prose(fields.get("expected", absent)),
        files=_files(fields.get("files", absent), in_home=False),
        home_files=_files(fields.get("home_files", absent), in_home=True),
        final_state=commands,
        playback=_playback(fields.get("tape", absent)),
        graders=list(built.values()),
        names_toolsets="toolsets" in fields,
        **settings,
    )
    if not (task.deferred or built):
        raise fields.get("grading", node).error("the task has no grader, so it could never pass")
    if task.agent and not (prompt or task.deferred):
        raise node.error("the task has no `input`; if it needs no agent, say `agent: false`")
    needs_agent = [item for item, grader in built.items() if grader.needs_agent]
    if needs_agent and not task.agent:
        raise needs_agent[0].error("this grader needs an agent's run, but the task has `agent: false`")
    check_claims = "check_claims" not in grading or grading["check_claims"].boolean()
    if task.agent and check_claims and not any(grader.grade is claims.GRADER.grade for grader in task.graders):
        task.graders.append(replace(claims.GRADER, name="claims_supported"))
    task.graders.sort(key=lambda grader: grader.name == "llm_rubric")  # rubrics come last
    return task


def _playback(node: Node) -> Playback | None:
    """Read a task's `tape`, as `draft-task` writes it."""
    if node.is_null:
        return None
    folder_keys = ("cwd", "home", "hermes_home")
    fields = node.fields([*folder_keys, "allow", "calls"], [*folder_keys, "calls"])
    for key in folder_keys:
        if not fields[key].text().startswith("/"):
            raise fields[key].error("expected an absolute path")
    calls = []
    for item in fields["calls"].sequence():
        call = item.fields(["tool", "arguments", "result"], ["tool", "arguments", "result"])
        arguments = {name: value.data() for name, value in call["arguments"].mapping().items()}
        calls.append(RecordedCall(call["tool"].text(), arguments, call["result"].text()))
    allowed = []
    if "allow" in fields:
        allowed = [item.text() for item in fields["allow"].sequence()]
    cwd, home, hermes_home = (fields[key].text() for key in folder_keys)
    return Playback(Tape(cwd, home, hermes_home, calls), {}, tuple(allowed))


def _files(node: Node, *, in_home: bool) -> dict[str, str]:
    files: dict[str, str] = {}
    for written, content in node.mapping().items():
        name = relative_path(content, written)
        if written.endswith("/"):
            name += "/"
        if in_home and _TRIALS_OWN.fullmatch(name):
            raise content.error("each trial gets its own; see --soul and --hermes-config")
        files[name] = "" if content.is_null else content.text()
    for name, content in zip(files, node.mapping().values(), strict=False):
        folder = Path(os.path.dirname(name))
        if any(str(parent) in files for parent in (folder, *folder.parents)):
            raise content.error("a part of this path is also listed as a file")
    return files
