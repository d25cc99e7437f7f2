"""Make everything ready for a run, so that a mistake shows before the first model call."""

import difflib
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_eval.config import load_config
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import private_dir
from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home
from hermes_tool_policy.common.masking import mask, remember_secrets
from hermes_tool_policy.common.yamlfile import suggest
from hermes_tool_policy.engine.tools import builtin_access, is_glob, names_tool

from ..grading.judge import Judge
from ..store.run import mapping
from ..trials import candidates, confinement, installation, model, sandbox
from ..trials.agent import Agent
from ..trials.profile_copy import ProfileCopy, copy_profile
from ..trials.snapshot import Snapshot
from . import definitions, history
from .attempt import RunContext
from .baseline import Baseline, read_baseline
from .definitions import Plan, Task
from .graders.base import first_few

LAST = Path("last")  # as the value of --baseline
TOOLSETS_WITHOUT_PROGRAMS = ("file", "web", "search", "todo", "memory", "skills", "vision", "clarify", "session_search")


@dataclass(frozen=True)
class Options:
    """The flags of `hermes-eval run`."""

    home: Home
    name: str
    is_suite: bool
    evals_dir: Path
    out: Path
    hermes: str | None
    model: str | None
    allow_other_model: bool
    base_url: str | None
    soul: Path | None
    like_profile: bool
    skills: tuple[Path, ...]
    policy: Path | None
    hermes_config: Path | None
    toolsets: str | None
    isolation: str
    expose: tuple[Path, ...]
    judge_url: str | None
    judge_model: str | None
    judge_json_schema: bool
    task_ids: tuple[str, ...]
    trials: int
    jobs: int
    retry: bool
    holdout: bool
    capture_traces: bool
    min_pass_rate: float | None
    min_holdout_rate: float | None
    baseline: Path | None
    junit: Path | None
    markdown: Path | None
    html: Path | None


@dataclass(frozen=True)
class Selection:
    """The tasks to run and what they must reach."""

    plan: Plan
    tasks: list[Task]
    held_out: int
    partial: bool  # --task left some out
    thresholds: dict[str, float]
    baseline: Baseline | None
    copy: ProfileCopy | None

    @property
    def live(self) -> list[Task]:
        return [task for task in self.tasks if not task.deferred]


def select(options: Options) -> Selection:
    """Load the tasks, thresholds and baseline that the options ask for. Raises Error for a mistake in them."""
    plan = definitions.load(options.evals_dir, options.name, suite=options.is_suite)
    tasks = [task for task in plan.tasks if options.holdout or not task.holdout]
    held_out = len(plan.tasks) - len(tasks)
    for wanted in set(options.task_ids) - {task.id for task in tasks}:
        is_held = any(task.id == wanted for task in plan.tasks)
        hint = "it runs only with --holdout" if is_held else suggest(wanted, [task.id for task in tasks])
        raise Error(f"--task {wanted}: no such task in this run; {hint}")
    if options.task_ids:
        tasks = [task for task in tasks if task.id in options.task_ids]
    partial = len(tasks) + held_out < len(plan.tasks)
    toolsets = (options.toolsets or "").replace(",", " ").split()
    copy = _copy(options)
    if toolsets:
        tasks = [replace(task, toolsets=toolsets) for task in tasks]
    elif copy:
        tasks = [_with_toolsets(task, copy.toolsets) for task in tasks]
    thresholds = definitions.THRESHOLDS | plan.thresholds
    if options.min_pass_rate is not None:
        thresholds |= dict.fromkeys(definitions.KINDS, options.min_pass_rate)
    if options.min_holdout_rate is not None:
        thresholds["holdout"] = options.min_holdout_rate
    baseline = None
    if options.baseline == LAST and not LAST.is_file():
        baseline = read_baseline(history.last_report(options.home, plan.name, shares_name=plan.shares_name))
    elif options.baseline:
        baseline = read_baseline(options.baseline)
    selection = Selection(plan, tasks, held_out, partial, thresholds, baseline, copy)
    if options.model:
        _check_pins(options, selection.live, options.model)
    return selection


def reasons_to_fail(options: Options, selection: Selection) -> list[str]:
    """List why the gate would fail however well the agent did. A dry run must not call such a run valid."""
    reasons = []
    if not selection.live:
        reasons.append("there is no task to run")
    elif options.holdout and not any(task.holdout for task in selection.live):
        reasons.append("--holdout was given, but there is no holdout task to run")
    with_rubric = [task.id for task in selection.live if task.has_rubric]
    if with_rubric and not (options.judge_url and options.judge_model):
        reasons.append(f"no judge for the rubric of {first_few(with_rubric)}: give --judge-url and --judge-model")
    if selection.baseline:
        known = selection.baseline.figures
        if not any((task.eval, task.id) in known or ("", task.id) in known for task in selection.live):
            reasons.append("no task to run is also in the baseline")
    return reasons


def _copy(options: Options) -> ProfileCopy | None:
    """Copy the profile and lay the candidate skills and manifest over it. Return None if trials get none of these."""
    if not (options.like_profile or options.skills or options.policy):
        return None
    home = options.home
    homes = [home.profile_dir(home.profile or DEFAULT_PROFILE), home.root]
    copy = ProfileCopy(Snapshot(homes, hidden=[options.evals_dir.absolute(), options.out]))
    if options.like_profile:
        copy_profile(home.one_profile()[1], copy)
    for skill in options.skills:
        candidates.add_skill(skill, copy)
    if options.policy:
        candidates.add_manifest(options.policy, copy)
    return copy


def _with_toolsets(task: Task, more: list[str]) -> Task:
    """Add toolsets to a task, unless it names its own."""
    if task.names_toolsets:
        return task
    return replace(task, toolsets=list(dict.fromkeys([*task.toolsets, *more])))


def notices(selection: Selection) -> list[str]:
    """List what a person should know about the copy of the profile before a trial starts."""
    copy = selection.copy
    if not copy:
        return []
    found = [f"can reach outside the trial: {what}" for what in dict.fromkeys(copy.outside)] + copy.warnings
    blind = [task.id for task in selection.live if task.agent and not {"skills", "all"} & {*task.toolsets}]
    if blind and any(name.endswith(candidates.SKILL_FILE) for name in copy.snapshot.files):
        found.append(f"without the toolset `skills`, these tasks see no skill: {first_few(blind)}")
    if copy.snapshot.left_out:
        found.append(f"not copied into the trial: {first_few(copy.snapshot.left_out)}")
    remember_secrets(copy.secrets)
    return [mask(notice, keep_ids=True) for notice in found]


def _check_pins(options: Options, tasks: list[Task], name: str) -> list[str]:
    """Refuse a model other than the one that the tasks pin. If that is allowed, return warnings instead."""
    others = {task.eval: task.model for task in tasks if task.model and task.model != name}
    found = [
        f"the eval {eval_name!r} is pinned to the model {pin!r}, not {name!r}" for eval_name, pin in others.items()
    ]
    if found and not options.allow_other_model:
        raise Error(f"{found[0]}: pass that one as --model, or --allow-other-model to run it anyway")
    return found


def experiment(options: Options, agent: Agent | None) -> list[str]:
    """Name the flags that make this run a test of something other than the live profile."""
    other_model = agent.setup.replaces_live_model if agent else options.model or options.base_url
    flags = {
        "model": other_model,
        "soul": options.soul,
        "skill": options.skills,
        "policy": options.policy,
        "toolsets": options.toolsets,
        "hermes-config": options.hermes_config,
    }
    return [name for name, given in flags.items() if given]


def prepare(options: Options, selection: Selection) -> RunContext:
    """Find Hermes, the model, the sandbox and the judge, as far as the tasks need them."""
    warnings = notices(selection)
    tasks = [task for task in selection.live if task.agent]
    agent = _agent(options, tasks, selection.copy, warnings) if tasks else None
    secrets = agent.setup.secrets if agent else []
    if selection.copy:
        secrets += selection.copy.secrets
    judge = None
    can_use_judge = any(grader.rubric for task in tasks for grader in task.graders)
    if can_use_judge and options.judge_url and options.judge_model:
        judge = Judge(options.judge_url, options.judge_model, json_schema=options.judge_json_schema)
        secrets.append(judge.key)
    elif any(task.has_rubric for task in tasks):
        warnings.append("there is no judge, so no task with an llm_rubric can pass: give --judge-url and --judge-model")
    elif can_use_judge and (options.judge_url or options.judge_model):
        warnings.append("there is no judge to check claims: give both --judge-url and --judge-model")
    remember_secrets(secrets)
    return RunContext(agent, judge, selection.plan.states, threading.Event(), warnings)


def _agent(options: Options, tasks: list[Task], copy: ProfileCopy | None, warnings: list[str]) -> Agent:
    home = options.home
    if options.like_profile:  # also if the flags name the model
        home = Home(home.root, home.one_profile()[0])
    setup = model.resolve(
        home, options.model, options.base_url, options.soul, options.hermes_config, copy, options.hermes
    )
    warnings += _check_pins(options, tasks, setup.model)
    hermes = installation.find(options.hermes)
    if hermes.toolsets:
        is_extended = bool(setup.config.keys() & {"plugins", "mcp_servers"})  # these add toolsets and tools
        if not is_extended:
            _check_toolsets(tasks, hermes.toolsets, options.toolsets and "--toolsets")
        warnings += _unknown_tools(tasks, hermes.toolsets, is_extended)
    box = _sandbox(options, hermes, copy.programs if copy else [])
    if box.reason and options.isolation == "bubblewrap":
        raise Error(f"--isolation bubblewrap: {box.reason}")
    if box.reason and options.isolation == "auto":
        how = _how_programs_can_run(tasks, setup)
        if how:
            raise confinement.no_sandbox_error(box, how)
        warnings.append(f"trials run unconfined, with your rights and able to read the evals: {box.reason}")
    return Agent(hermes, setup, box, load_config(options.home), copy)


def _check_toolsets(tasks: list[Task], toolsets: dict[str, list[str]], flag: str | None) -> None:
    for task in tasks:
        for name in set(task.toolsets) - {*toolsets, "all"}:
            raise Error(f"{flag or task.place}: this Hermes has no toolset {name!r}; {suggest(name, toolsets)}")


def _unknown_tools(tasks: list[Task], toolsets: dict[str, list[str]], is_extended: bool) -> list[str]:
    """Warn of each tool that a grader names and Hermes lacks, since forbidding such a tool always passes.

    Where plugins or servers add tools, only a toolset's name or one close to a built-in tool's is taken for a slip.
    """
    every = sorted({tool for tools in toolsets.values() for tool in tools})
    warnings = []
    for task in tasks:
        for name in {name for grader in task.graders for name in grader.tools}:
            if is_glob(name) or builtin_access(name) or any(names_tool(name, tool) for tool in every):
                continue
            if not is_extended or name in toolsets or difflib.get_close_matches(name, every, cutoff=0.8):
                warnings.append(f"{task.place}: this Hermes has no tool {name!r}; {suggest(name, every)[:80]}")
    return warnings


def _sandbox(options: Options, hermes: installation.Install, programs: list[Path]) -> sandbox.Sandbox:
    private_dir(options.out.absolute())  # only what exists can be hidden
    hide = [options.evals_dir, options.out]
    if options.baseline:
        hide.append(options.baseline)
    return confinement.sandbox_for(hermes, options.home, [*programs, *options.expose], hide, options.isolation)


def _how_programs_can_run(tasks: list[Task], setup: model.ModelSetup) -> str | None:
    """Say how a trial of these tasks could run a program, or return None if none could."""
    for task in tasks:
        for toolset in task.toolsets:
            if toolset not in TOOLSETS_WITHOUT_PROGRAMS:
                return f"the task {task.id} can run programs through the toolset {toolset!r}"
        if task.final_state or any(grader.name.startswith("check:") for grader in task.graders):
            return f"the task {task.id} has a command that may run what the agent wrote"
    if mapping(setup.config.get("skills")).get("inline_shell"):
        return "skills can run programs, because skills.inline_shell is on"
    for section in ("mcp_servers", "hooks", "custom_toolsets"):
        if setup.config.get(section):
            return f"trials can run programs through `{section}`"
    return None
