"""Name what agents do that leads to failures, where their transcripts show it. In doubt, nothing is named."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask

from ..grading.calls import RUNNERS, commands
from ..grading.claims import disproof_by_calls
from ..grading.wording import NEGATION, claims_in
from ..hermes.prompts import has_job_data
from ..hermes.transcript import Call, Said, Transcript, read_transcript
from ..status.modes import modes_of
from ..status.snapshot import Snapshot
from ..store import StoredRun
from ..store.run import ENDED_BADLY
from ..store.selection import start
from ..words import clip, job_name

MOST_RUNS = 300
MOST_TURNS = 5  # of one session, which is read whole for each
MOST_CALLS = 500  # of one turn
LONGEST_ANSWER = 4000
EXAMPLES = 3

_PATCHED_FILE = re.compile(r"(?m)^\*\*\* ?(?:Update|Delete) File: *(.+?)\s*$")
_IN_SYSTEM_PROMPT = re.compile(r"(?i)(agents|claude|\.?hermes|soul|memory|user|skill)\.md|\.cursorrules")
_BEFORE_A_NAME = re.compile(r"(^|[^A-Za-z0-9_]|\\[nrt]|\\u[0-9a-f]{4}|\[[0-9;]*[mK])\Z")
_LISTERS = {"ls", "find", "tree", "pwd", "cd"}
_SAYS_DONE = re.compile(r"(?i)^\W*(all )?done\b[.!]|\b(is|are) (now )?(done|complete|completed) and verified\b")
_ADMITS = re.compile(r"(?i)\b(fail|error|denied|block|but\b|however|already)")
_OVERFLOW = re.compile(r"(?i)context.(length|window|overflow|compression)|payload too large|prompt is too long|\b413\b")


@dataclass
class Example:
    """A run that shows a behaviour."""

    run_id: str | None
    job: str
    evidence: str  # masked


@dataclass
class Behaviour:
    """One behaviour, with the runs that show it."""

    name: str
    title: str
    count: int  # of runs
    examples: list[Example]  # the latest first
    next_step: str  # what to try


@dataclass
class Behaviours:
    """What the transcripts of a period's runs show."""

    runs: int
    read: int  # those whose transcripts were read
    unavailable: int  # those that Hermes has no transcript of
    why_unavailable: str | None  # of the latest of them
    found: list[Behaviour]  # the most frequent first


@dataclass(frozen=True)
class _Turn:
    run: StoredRun
    transcript: Transcript

    @property
    def is_whole(self) -> bool:
        """Whether the transcript has all that the agent did and saw: no earlier turn, and no call that is left out."""
        calls = len(self.transcript.calls)
        return not self.transcript.follows_a_turn and (self.run.metric("tool_calls") or 0) <= calls <= MOST_CALLS


def _unread_file(turn: _Turn) -> str | None:
    """Find a change to an existing file whose text no earlier call could have shown to the agent."""
    if not turn.is_whole:
        return None
    seen = turn.transcript.prompt or ""  # the texts that the agent was given
    named = ""  # the calls and results that may have shown a file's text
    opened: list[str] = []  # the paths that `read_file` was given
    may_have_moved = False  # a command can change the folder that relative paths start from
    listed: set[str] = set()
    for call in turn.transcript.calls:
        for path in _changed_files(call, listed):
            name = os.path.basename(path)
            replaced = str(call.arguments.get("old_string") or "").strip()
            is_known = _has_name(named, name) or _IN_SYSTEM_PROMPT.fullmatch(name) or (replaced and replaced in seen)
            if not is_known and not any(_may_be_one_file(path, other, may_have_moved) for other in opened):
                return f"{call.tool} on {path}, which no earlier call had read"
        may_have_moved = may_have_moved or call.tool in RUNNERS
        if _only_lists(call):
            listed.update(_listed_paths(call))
        elif call.tool in RUNNERS and (call.tool != "terminal" or re.search(r"[*$`]|xargs", call.arguments_text)):
            return None  # it may have read any file
        elif call.ok or call.tool in RUNNERS:
            if call.tool == "read_file":
                opened.append(str(call.arguments.get("path")))
            else:
                named += json.dumps(call.arguments, ensure_ascii=False)
            named += call.result or ""
            seen += call.result_text
    return None


def _may_be_one_file(path: str, other: str, may_have_moved: bool) -> bool:
    """Paths that start from the same folder are compared whole. Of any others, only the files' names are known."""
    paths = [os.path.normpath(path), os.path.normpath(other)]
    if may_have_moved or any(one.startswith(("/", "~", "..")) for one in paths):
        return os.path.basename(path) == os.path.basename(other)
    return paths[0] == paths[1]


def _has_name(text: str, name: str) -> bool:
    """Say whether a text has a file's whole name, not just `test_NAME`. An escape or colour code may precede it."""
    starts = (found.start() for found in re.finditer(rf"{re.escape(name)}(?![A-Za-z0-9_])", text))
    return any(_BEFORE_A_NAME.search(text[max(0, at - 6) : at]) for at in starts)


def _changed_files(call: Call, listed: set[str]) -> list[str]:
    """List the existing files that a call sets out to change.

    Only an earlier listing can show that a file which is written whole existed before.
    """
    path = str(call.arguments.get("path") or "")
    if call.tool == "write_file" and call.ok and os.path.normpath(path) in listed:
        return [path]
    if call.tool != "patch" or call.status not in ("ok", "error"):
        return []
    if call.arguments.get("mode") == "patch":
        return _PATCHED_FILE.findall(str(call.arguments.get("patch")))
    return [path] if path else []


def _only_lists(call: Call) -> bool:
    if call.tool == "terminal":
        return all(command.partition(" ")[0] in _LISTERS and "-exec" not in command for command in commands(call))
    return call.tool == "search_files" and call.arguments.get("target") in ("files", "find")


def _listed_paths(call: Call) -> list[str]:
    """List the paths that a listing showed, if they hold as they stand. Those of `ls DIR` do not."""
    is_plain = re.fullmatch(r"ls( -\w+)*", commands(call)[0]) and not commands(call)[1:]
    if call.ok and (call.tool == "search_files" or (is_plain and not call.arguments.get("workdir"))):
        return [os.path.normpath(word) for word in re.findall(r'[^\s",\[\]]+', call.result_text)]
    return []


def _unchecked_claim(turn: _Turn) -> str | None:
    """Find a claim of work that the turn's own calls do not bear out.

    Whether a job's claim is false is for its grade to say, so of a job that counts as done only untested code is named.
    """
    is_done_job = (turn.run.cron or turn.run.card_id) and turn.run.labels.result != ENDED_BADLY
    answer, calls = turn.transcript.answer or "", turn.transcript.calls
    if not turn.is_whole or len(answer) > LONGEST_ANSWER:
        return None
    may_retell = has_job_data(turn.transcript.prompt or "")
    for claim in claims_in(answer):
        if claim.work == "read" or (may_retell and not claim.first_person):
            continue  # the prompt may hold the file, or a script's news
        disproof = None if is_done_job else disproof_by_calls(claim, calls)
        if not disproof and claim.work == "pass" and _ends_with_untested_code(calls):
            disproof = "nothing was run after its last change of a file"
        if disproof:
            return f'It said "{clip(claim.sentence, 120)}", but {disproof}'
    if is_done_job:
        return None
    done = _SAYS_DONE.search(answer)
    if not done or may_retell or any(call.ok for call in calls) or NEGATION.search(answer) or _ADMITS.search(answer):
        return None
    if calls and not any(call.tool in RUNNERS for call in calls):  # a program that failed may have done the work
        return f'It said "{clip(answer, 120)}", but every tool call had failed'
    if not calls and "verified" in done[0].lower():
        return f'It said "{clip(answer, 120)}", but it made no tool call'
    return None


def _ends_with_untested_code(calls: list[Call]) -> bool:
    for call in reversed(calls):
        if call.tool in RUNNERS or call.tool == "process" or call.tool.startswith("mcp"):
            return False
        is_code = re.search(r"\.(py|[jt]sx?|go|rs|rb|java|c|cpp|sh)$", str(call.arguments.get("path")))
        if call.ok and call.tool in ("patch", "write_file") and is_code:
            return True
    return False


def _out_of_context(turn: _Turn) -> str | None:
    """Find an overflow of the context that ended the turn, or a compression in the middle of its work."""
    if turn.run.labels.result == ENDED_BADLY:
        error = modes_of(turn.run)[0].text or ""
        if _OVERFLOW.search(error):
            return f"It ended with: {error}"
    calls = 0
    for step in turn.transcript.steps:
        if not isinstance(step, Said):
            calls += 1
        elif step.kind == "summary" and calls:
            return f"Hermes had to compress its context after tool call {calls}"
    return None


# By name: the title, the fix to try, and what gives the evidence of it in a turn.
BEHAVIOURS: dict[str, tuple[str, str, Callable[[_Turn], str | None]]] = {
    "unread_file": (
        "Acted on a file that it had not read",
        "Tell the agent, in SOUL.md or the job's prompt, to read a file before it changes it.",
        _unread_file,
    ),
    "unchecked_claim": (
        "Claimed to be done without checking",
        "Name in the prompt the check that ends the job, and require its tool with `expect` in config.yaml.",
        _unchecked_claim,
    ),
    "out_of_context": (
        "Ran out of context",
        "Split the job, have it search or read in parts, or give it a model with a larger context.",
        _out_of_context,
    ),
}


def find_behaviours(snapshot: Snapshot, home: Home) -> Behaviours:
    """Find the behaviours that the transcripts of the selected runs show, reading at most MOST_RUNS."""
    runs = [run for run in snapshot.store.runs if run.session_id and not run.labels.review]
    answer = Behaviours(len(runs), read=0, unavailable=0, why_unavailable=None, found=[])
    examples = defaultdict(list)
    unreadable: dict[str, Transcript] = {}  # by profile, so that a locked store is waited for only once
    for run in _sample(runs):
        profile, agent_type = run.labels.job
        transcript = unreadable.get(profile) or read_transcript(home, run)
        if transcript.missing:
            answer.unavailable += 1
            answer.why_unavailable = answer.why_unavailable or transcript.missing
            if transcript.missing.startswith("cannot read"):
                unreadable[profile] = transcript
        else:
            answer.read += 1
        for name, (_, _, evidence_in) in BEHAVIOURS.items():
            evidence = evidence_in(_Turn(run, transcript))
            if evidence:
                evidence = clip(" ".join(mask(evidence).split()), 240)
                examples[name].append(Example(run.run_id, job_name(profile, agent_type), evidence))
    for name, (title, next_step, _) in BEHAVIOURS.items():
        if examples[name]:
            answer.found.append(Behaviour(name, title, len(examples[name]), examples[name][:EXAMPLES], next_step))
    answer.found.sort(key=lambda behaviour: -behaviour.count)
    return answer


def _sample(runs: list[StoredRun]) -> list[StoredRun]:
    """Choose the runs to read, the latest first. The jobs take turns, so that a busy one crowds out no other."""
    by_job = defaultdict(list)
    turns: Counter[str | None] = Counter()
    for run in reversed(runs):
        turns[run.session_id] += 1
        if turns[run.session_id] <= MOST_TURNS:
            by_job[run.labels.job].append(run)
    in_turns = zip_longest(*(its_runs[:MOST_RUNS] for its_runs in by_job.values()))
    chosen = [run for one_of_each in in_turns for run in one_of_each if run]
    return sorted(chosen[:MOST_RUNS], key=start, reverse=True)
