"""Draft an eval task from a stored run: its prompt, its toolsets, graders against what went wrong, and what is left."""

import contextlib
import io
import json
import re
from dataclasses import asdict, dataclass, field, replace

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from hermes_tool_policy.common.commands import printable
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import MASK, remember_secrets, secrets_in
from hermes_tool_policy.common.words import clip
from hermes_tool_policy.engine.tools import names_tool

from ..config import load_config
from ..hermes.calls import result_fields
from ..hermes.prompts import job_request
from ..hermes.transcript import Call, Transcript, read_transcript
from ..store.hooks import profile_dirs
from ..store.run import OK, StoredRun, mapping, mappings, number, text, texts
from ..trials.credentials import read_config
from ..trials.recording import tape_of
from ..trials.tape import Tape, recorded_calls
from ..trials.trace import Json
from .definitions import MAX_INPUT_BYTES, Task

GOOD_RUNS = 10  # of the same cron job, which show what it usually does
FEWEST_GOOD_RUNS = 3
LARGEST_TAPE = 600_000  # characters as JSON; an eval file may have 1 MB
TOOLSETS = {
    "file": ("read_file", "write_file", "patch", "search_files"),
    "terminal": ("terminal", "process"),
    "web": ("web_search", "web_extract"),
    "browser": ("browser_*",),
    "skills": ("skills_list", "skill_view", "skill_manage"),
    "code_execution": ("execute_code",),
    "delegation": ("delegate_task",),
    "vision": ("vision_analyze",),
    "image_gen": ("image_generate",),
    "tts": ("text_to_speech",),
    **{name: (name,) for name in ("cronjob", "todo", "memory", "session_search")},
}


@dataclass
class Draft:
    """A task as an eval file has it, and what a person still has to do."""

    id: str
    description: str
    input: str = ""
    skills: list[str] = field(default_factory=list)  # that `input` asks to load
    toolsets: list[str] = field(default_factory=list)
    max_turns: int = Task.max_turns
    graders: list[str | Json] = field(default_factory=list)
    tape: Tape | None = None
    todo: list[str] = field(default_factory=list)

    def to_yaml(self) -> str:
        """Write an eval file with this one task, under a `# TODO` comment for each thing that is left to do."""
        prompt = self.input
        if prompt.replace("\n", "").isprintable():
            prompt = LiteralScalarString(f"{prompt}\n")
        task: Json = {"id": self.id, "description": self.description, "input": prompt, "toolsets": self.toolsets}
        task |= {"max_turns": self.max_turns, "grading": {"deterministic": self.graders}}
        if self.tape:
            task["tape"] = asdict(self.tape)
        written = io.StringIO()
        written.writelines(f"# TODO: {printable(line)}\n" for line in self.todo)
        yaml = YAML()
        yaml.indent(mapping=2, sequence=4, offset=2)
        yaml.width = MAX_INPUT_BYTES  # no folding
        yaml.dump({"kind": "regression", "tasks": [task]}, written)
        return written.getvalue()


def draft_task(run: StoredRun, history: list[StoredRun], home: Home) -> Draft:
    """Draft a task that repeats a run's request, with secrets masked. Raises Error if Hermes has no prompt for it."""
    profile, agent_type = run.labels.job
    folder = profile_dirs(home).get(profile)
    if folder:
        with contextlib.suppress(Error):  # a broken config.yaml is no reason to refuse a draft
            remember_secrets(secrets_in(read_config(folder)))
    transcript = read_transcript(home, run)
    if not transcript.prompt:
        raise Error(f"no task from run {run.run_id}: {transcript.missing or 'Hermes did not store its prompt'}")
    record = run.record()
    reasons = [*texts(record.get("failed_reasons")), *texts(record.get("degraded_reasons"))]
    slug = re.sub(r"\W+", "-", agent_type.removeprefix("cron:").lower())[:40]
    draft = Draft(
        id=f"{slug}-{(run.run_id or '')[:8]}".strip("-"),
        description=f"From run {run.run_id} of {agent_type}: {', '.join(reasons) or run.labels.result}",
    )
    _set_input(draft, run, transcript)
    expect = load_config(home).settings.rule_for(agent_type).expect
    needed_tools = list(dict.fromkeys([*expect.tools, *_usual_tools(run, history)]))
    _set_toolsets(draft, [*needed_tools, *(call.tool for call in transcript.calls)])
    _propose_graders(draft, run, transcript.calls, needed_tools, expect.min_tool_calls)
    _set_tape(draft, home, run, transcript, history)
    _note_what_a_trial_lacks(draft, run)

    if MASK in draft.input:
        draft.todo.append("`input` has masked keys. Put stand-ins there, never the real ones.")
    if len(draft.input.encode()) > MAX_INPUT_BYTES:
        draft.input = clip(draft.input, MAX_INPUT_BYTES // 5)  # a character has up to four bytes
        draft.todo.append("The prompt was too long, and has lost its middle. Put long material under `files`.")
    return draft


def _set_input(draft: Draft, run: StoredRun, transcript: Transcript) -> None:
    prompt = transcript.prompt or ""
    if run.cron:
        prompt, draft.skills = job_request(prompt)
        if draft.skills:  # by name, so that a trial tests today's skill and not the text that the run had
            prompt = f"First load these skills, and follow them: {', '.join(draft.skills)}.\n\n{prompt.strip()}"
            draft.toolsets.append("skills")
    elif prompt.startswith("work kanban task "):
        shown = [result_fields(call.result) for call in transcript.calls if call.tool == "kanban_show"]
        cards = [mapping(fields["task"]) for fields in shown if "task" in fields]
        if cards:
            prompt = "\n\n".join(texts([cards[0].get("title"), cards[0].get("body")]))
        else:
            draft.todo.append("A trial has no board, and the run never read its card. Put the card's text in `input`.")
    else:
        draft.todo.append("`input` is this turn alone. Add what it needs from earlier turns, if there were any.")
    draft.input = prompt.replace("\0", "").replace("\r\n", "\n").strip() or "TODO: the job has no prompt of its own"


def _good_runs(run: StoredRun, history: list[StoredRun]) -> list[StoredRun]:
    """List the latest other runs of the same agent type that went well."""
    good = [other for other in history if other.labels.job == run.labels.job and other.labels.result == OK]
    return [other for other in good if other.run_id != run.run_id][-GOOD_RUNS:]


def _set_tape(draft: Draft, home: Home, run: StoredRun, transcript: Transcript, history: list[StoredRun]) -> None:
    """Put the run's calls on a tape. A cron job's last good run adds the calls that a fixed agent would make."""
    tape = tape_of(home, run, transcript)
    calls = list(tape.calls)
    if run.cron:
        known = {tape.key(call.tool, call.arguments) for call in calls}
        for good in _good_runs(run, history)[-1:]:
            more = recorded_calls(read_transcript(home, good))
            calls += [call for call in more if tape.key(call.tool, call.arguments) not in known]
    fitting, size = [], 0
    for call in calls:
        own_size = len(json.dumps(asdict(call))) + 40 * len(call.arguments) + 100  # with YAML's indentation
        if size + own_size <= LARGEST_TAPE:
            fitting.append(call)
            size += own_size
    if len(fitting) < len(calls):
        draft.todo.append(f"The tape was too long, and lacks {len(calls) - len(fitting)} of the run's calls.")
    if fitting:
        draft.tape = replace(tape, calls=fitting)


def _usual_tools(run: StoredRun, history: list[StoredRun]) -> list[str]:
    """List the tools that each of the latest good runs of the same cron job called."""
    good = _good_runs(run, history)
    if not run.cron or len(good) < FEWEST_GOOD_RUNS:
        return []
    return sorted(set.intersection(*(set(mapping(other.record().get("tools"))) for other in good)))


def _set_toolsets(draft: Draft, tools: list[str]) -> None:
    unplaced = []
    for tool in dict.fromkeys(tools):
        fitting = [name for name, members in TOOLSETS.items() if any(names_tool(member, tool) for member in members)]
        draft.toolsets += fitting
        if not fitting and not tool.startswith("kanban_"):
            unplaced.append(tool)
    draft.toolsets = sorted(set(draft.toolsets)) or ["file", "terminal"]
    if unplaced:
        draft.todo.append(f"Add the toolsets of {', '.join(unplaced)}.")


def _propose_graders(draft: Draft, run: StoredRun, calls: list[Call], needed_tools: list[str], fewest: int) -> None:
    """Graders that the run would have failed, and that doing nothing does not pass."""
    calls = [call for call in calls if not call.tool.startswith("kanban_")]
    draft.graders.append("outcome == completed")
    for skill in draft.skills:
        name = rf"(^|[/:]){re.escape(skill.rpartition('/')[2])}$"
        draft.graders.append({"expect_tool": {"name": "skill_view", "args": {"name": name}, "ok": True}})
    draft.graders += [{"expect_tool": {"name": tool, "ok": True}} for tool in needed_tools]
    if calls or fewest:
        draft.graders.append(
            f"tool_calls >= {max(fewest, 1) + len(draft.skills)}"
        )  # the job got its skills without a call
    for call in calls:
        forbidden = _forbidden(call)
        if forbidden and forbidden not in draft.graders:
            draft.graders.append(forbidden)
    if run.labels.degraded:
        draft.graders.append("degraded == false")
    for rise in mappings(run.record().get("regressions")):
        median, value = number(rise.get("median")), number(rise.get("value"))
        if rise.get("metric") in ("api_calls", "tool_calls") and median and value:
            draft.graders.append(f"{rise['metric']} <= {int((median + value) / 2)}")
    api_calls = int(run.metric("api_calls") or 0)
    if run.labels.outcome == "out_of_budget" and api_calls:
        draft.max_turns = api_calls
    else:
        draft.max_turns = max(draft.max_turns, 2 * api_calls)
    draft.todo.append("The graders only guard against what went wrong. Add one for the result, such as `file_matches`.")


def _forbidden(call: Call) -> Json | None:
    """Make a grader against a call that failed or was denied. A denied call may not even be tried."""
    if call.status not in ("error", "denied"):
        return None
    for key in ("command", "path"):
        value = text(call.arguments.get(key))
        if call.status == "denied" and value:
            start = value.partition(MASK)[0].strip()[:200]
            return {"forbid_tool": {"name": call.tool, "args": {key: "^" + re.escape(start)}}}
    if call.status == "denied":
        return {"forbid_tool": call.tool}
    return {"forbid_tool": {"name": call.tool, "ok": False}}


def _note_what_a_trial_lacks(draft: Draft, run: StoredRun) -> None:
    if draft.tape:
        draft.todo.append("`tape` holds what the real tools returned. Read it before you share this file.")
    else:
        draft.todo.append("A trial starts in an empty folder. Put what the task needs under `files`.")
    purpose = "It needs the profile's skills, so" if draft.skills else "To test its skills and policy too,"
    draft.todo.append(f"{purpose} run with `--like-profile -p {run.labels.job[0]}`.")
    record = run.record()
    sources = {text(error.get("source")) for error in mappings(record.get("errors"))}
    if sources & {"api", "cron", "delivery"} or "card_left_open" in texts(record.get("failed_reasons")):
        draft.todo.append("A trial cannot repeat trouble with the provider, the scheduler, a delivery or a card.")
