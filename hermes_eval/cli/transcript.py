"""The `transcript` command, for stored runs and for the traces of eval suites."""

import click

from hermes_tool_policy.common.commands import echo, echo_json, json_option
from hermes_tool_policy.common.errors import BadFile, Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import JsonObject

from ..config import load_config
from ..hermes.transcript import Call, Transcript, read_transcript
from ..status.lookup import NoSuchRun
from ..status.reasons import explain
from ..store import Selection, StoredRun
from ..store.run import RESULT_WORDS
from ..suites import evidence
from ..trials.trace import Trace
from ..words import count, job_name, when
from . import suite_text
from .options import read_run, selection_options
from .text import echo_wrapped

FOLDED_LINES, FOLDED_CHARACTERS = 20, 1500
_STATUS_WORDS = {"ok": "ok", "error": "FAILED", "denied": "DENIED", "no_result": "no result", "unknown": "cut short"}


@click.command()
@click.argument("what", metavar="[RUN | TRACE | TASK]", required=False)
@click.option("--full", is_flag=True, help="Do not fold long arguments and results.")
@selection_options(cards=True, needs_home=False)
@json_option
def transcript(selection: Selection, what: str | None, full: bool, as_json: bool) -> None:
    """Show what one run or trial was asked, did and answered.

    RUN is what `show` takes. For an eval suite give a trace file, or a task's id for its latest trial that did not
    pass, or nothing for the latest of any task.

    \b
    Examples:
      hermes-eval transcript 3f9a
      hermes-eval transcript last --agent-type daily-digest
      hermes-eval transcript refuse-path-escape --full
    """
    try:
        trace = evidence.read_trace(selection.home, what)
    except BadFile:
        raise
    except Error as no_trace:
        if what is None:
            raise Error(f"{no_trace}; for a run, give its id or `last`") from None
        try:
            run, _ = read_run(selection, what)
        except NoSuchRun as no_run:
            raise Error(f"{no_run}\n{no_trace}") from None
        _show_run(run, selection.home, full, as_json)
    else:
        _show_trace(trace, full, as_json)


def _show_run(run: StoredRun, home: Home, full: bool, as_json: bool) -> None:
    found = read_transcript(home, run)
    if as_json:
        echo_json(found)
    if found.missing:
        raise Error(f"no transcript of run {run.run_id}: {found.missing}")
    if not as_json:
        _print(run, found, home, full)


def _show_trace(stored: JsonObject, full: bool, as_json: bool) -> None:
    if as_json:
        echo_json(stored)
        return
    try:
        suite_text.print_trace(Trace.from_json(stored), full)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Error(f"the trace is damaged: {type(error).__name__}: {error}") from None


def _print(run: StoredRun, found: Transcript, home: Home, full: bool) -> None:
    echo_wrapped(f"Run {run.run_id} of {job_name(*run.labels.job)}, {when(run.at)}: {RESULT_WORDS[run.labels.result]}")
    for flag in explain(run, load_config(home).settings):
        echo_wrapped(flag.text, "  ")
    echo()
    _block("prompt", found.prompt or "(not stored)", full=True)
    for step in found.steps:
        if isinstance(step, Call):
            _block(f"tool {step.tool}", step.arguments_text, full)
            _block(f"  {_STATUS_WORDS[step.status]}", step.result_text, full)
        elif step.kind == "summary":
            _block("Hermes compressed the context here", step.text if full else "", full)
        else:
            _block(step.kind, step.text, full)
    _block("answer", found.answer or "(none)", full=True)


def _block(title: str, text: str, full: bool) -> None:
    """Print a title, and a text under it. A long one is folded in the middle, as errors tend to stand at the end."""
    echo(title)
    head = "\n".join(text[: FOLDED_CHARACTERS // 2].split("\n")[: FOLDED_LINES // 2])
    tail = "\n".join(text[-FOLDED_CHARACTERS // 2 :].split("\n")[-FOLDED_LINES // 2 :])
    folded = f"{head}\n… {count(len(text) - len(head) - len(tail))} characters folded; --full shows them\n{tail}"
    if not full and len(folded) < len(text):
        text = folded
    if text:
        for line in text.replace("\r\n", "\n").rstrip("\n").expandtabs(4).split("\n"):
            echo(f"    {line}".rstrip(" "))
