"""The `run` command."""

import contextlib
import math
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from hermes_tool_policy.common.commands import SectionedCommand, echo_json, home_options, json_option, say
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..store import Selection
from ..suites import preparation
from ..suites.outputs import markdown
from ..suites.results import Report
from ..suites.runner import Runner
from . import suite_text
from .outfile import write_output

_PATH = click.Path(path_type=Path)
_FILE = click.Path(path_type=Path, dir_okay=False, readable=False, writable=True)


def _refuse_nan(_context: click.Context, _option: click.Parameter, rate: float | None) -> float | None:
    """click takes `nan` to be in any range, and no pass rate would be under it."""
    if rate is not None and math.isnan(rate):
        raise click.BadParameter("expected a number from 0 to 1")
    return rate


_RATE: dict[str, Any] = {"type": click.FloatRange(0, 1), "metavar": "RATE", "callback": _refuse_nan}
_HELP_SECTIONS = {
    "What to run": "--suite --eval --evals-dir --task --holdout --dry-run",
    "The agent": "--home --profile --like-profile --hermes --model --base-url --allow-other-model",
    "A change to try": "--soul --skill --policy --toolsets --hermes-config",
    "Trials": "--trials --jobs --no-retry --isolation --expose",
    "The judge": "--judge-url --judge-model --judge-json-schema",
    "The gate": "--min-pass-rate --min-holdout-rate --baseline",
    "Output": "--out --html --markdown --junit --json --capture-traces --standalone",
}


@click.command(cls=SectionedCommand, sections=_HELP_SECTIONS)
@click.option("--eval", "eval_name", metavar="NAME", help="Run EVALS/NAME.yaml.")
@click.option("--suite", metavar="NAME", help="Run EVALS/suites/NAME.yaml. Wins over --eval.")
@click.option("--evals-dir", type=_PATH, metavar="DIR", help="[default: ./evals, else HOME/evals]")
@click.option("--task", "task_ids", metavar="ID", multiple=True, help="Only this task. Repeatable.")
@click.option("--hermes", metavar="PATH", help="The Hermes program.  [default: hermes on PATH]")
@click.option("--model", metavar="NAME", help="[default: the profile's]")
@click.option("--allow-other-model", is_flag=True, help="Run even if the eval or suite pins another model.")
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible endpoint; key in $HERMES_EVAL_API_KEY.")
@click.option("--soul", type=_PATH, metavar="FILE", help="The SOUL.md of every trial.")
@click.option("--like-profile", is_flag=True, help="Copy the profile's skills, memories, policy, plugins and more.")
@click.option("--skill", "skills", type=_PATH, multiple=True, metavar="DIR", help="A skill to try. Repeatable.")
@click.option("--policy", type=_PATH, metavar="FILE", help="A tool policy manifest to try.")
@click.option("--toolsets", metavar="A,B", help="Use these in place of each task's toolsets.")
@click.option("--hermes-config", type=_PATH, metavar="FILE", help="Further config.yaml settings for every trial.")
@click.option("--trials", type=click.IntRange(1, 100), default=1, metavar="K", help="Trials of each task.")
@click.option("--jobs", type=click.IntRange(1, 64), default=1, metavar="N", help="Trials at a time.")
@click.option("--no-retry", "retry", flag_value=False, default=True, help="Do not try a failed trial again.")
@click.option("--holdout", is_flag=True, help="Also run the holdout tasks, with their own gate.")
@click.option("--judge-url", metavar="URL", envvar="HERMES_EVAL_JUDGE_URL", help="The endpoint for llm_rubric.")
@click.option("--judge-model", metavar="NAME", envvar="HERMES_EVAL_JUDGE_MODEL", help="Its model.")
@click.option("--judge-json-schema", is_flag=True, help="Make the judge's server enforce the reply's form.")
@click.option("--min-pass-rate", **_RATE, help="For all but holdout tasks.  [default: 0.95 for regression]")
@click.option("--min-holdout-rate", **_RATE, help="[default: 0.9]")
@click.option("--baseline", type=_PATH, metavar="REPORT", help="Fail on a drop from this report, or `last`.")
@click.option(
    "--isolation",
    type=click.Choice(["auto", "bubblewrap", "none"], case_sensitive=False),
    default="auto",
    help="auto: bubblewrap, or refuse to run programs.",
)
@click.option(
    "--expose",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    help="Show this path read-only in the sandbox. Repeatable.",
)
@click.option("--capture-traces", is_flag=True, help="Keep the traces of passing attempts too.")
@click.option("--out", type=_PATH, metavar="DIR", help="For reports and traces.  [default: HOME/eval/reports]")
@click.option("--junit", type=_FILE, metavar="FILE", help="Also write the results as JUnit XML.")
@click.option("--markdown", type=_FILE, metavar="FILE", help="Also write the summary as Markdown.")
@click.option("--html", type=_FILE, metavar="FILE", help="Also write one page with every transcript.")
@click.option("--standalone", is_flag=True, help="A scheduled run: silent if the gate passes, an alert if not.")
@click.option("--dry-run", is_flag=True, help="Check the files and list the tasks; run and write nothing.")
@json_option
@home_options
def run(
    home: Home, eval_name: str | None, suite: str | None, standalone: bool, dry_run: bool, as_json: bool, **flags: Any
) -> None:
    """Run eval tasks against real Hermes, and gate on their grades.

    Exit 0: the gate passed; 1: it failed; 2: a mistake in the files or flags; 130: stopped.

    \b
    Examples:
      hermes-eval run --suite regression -p docs
      hermes-eval run --eval starter --model qwen3 --base-url http://localhost:8000/v1 --trials 5 --jobs 4
      hermes-eval run --suite regression -p docs --like-profile --skill drafts/release-notes --html run.html
      hermes-eval run --suite regression --soul new-soul.md --baseline last
    """
    name = suite or eval_name
    if not name:
        raise Error("say what to run: --eval NAME or --suite NAME")
    evals_dir = Path("evals")
    if not evals_dir.is_dir() and (home.root / "evals").is_dir():
        evals_dir = home.root / "evals"
    flags.update(evals_dir=flags["evals_dir"] or evals_dir, out=flags["out"] or home.eval_dir / "reports")
    flags = {key: value.expanduser() if isinstance(value, Path) else value for key, value in flags.items()}
    options = preparation.Options(home=home, name=name, is_suite=bool(suite), **flags)
    _check_result_files(options)
    with _stdout_to_stderr():
        selection = preparation.select(options)
    if dry_run:
        for notice in preparation.notices(selection):
            say(f"warning: {notice}")
        reasons = preparation.reasons_to_fail(options, selection)
        if reasons:
            raise Error(f"this run could not pass: {'; '.join(reasons)}")
        suite_text.print_plan(selection, options.trials, as_json)
        return

    context = preparation.prepare(options, selection)
    early_warnings = [] if standalone else context.warnings.copy()
    for warning in early_warnings:
        say(f"warning: {warning}")
    stop_on_signals(context.stop)
    is_scheduled = standalone or os.environ.get("TRIGGER_UNIT", "").endswith(".timer")  # systemd sets it
    with _stdout_to_stderr():
        report = Runner(options, selection, context, None if standalone else say).run(is_scheduled=is_scheduled)
    quiet = standalone and report.gate.passed
    if not quiet:
        for warning in report.warnings[len(early_warnings) :]:
            say(f"warning: {warning}")
    if as_json:
        echo_json(report.to_json())
    elif not quiet:
        suite_text.print_report(report)
    _write_result_files(options, report)
    if not report.gate.passed:
        sys.exit(130 if report.interrupted else 1)


def _check_result_files(options: preparation.Options) -> None:
    inputs = (options.baseline, options.soul, options.policy, options.hermes_config, *options.skills)
    check_result_files({"--junit": options.junit, "--markdown": options.markdown, "--html": options.html}, inputs)


def check_result_files(results: dict[str, Path | None], inputs: tuple[Path | None, ...]) -> None:
    """Refuse now a result file that could otherwise fail, or overwrite something, only after the last trial."""
    taken = [path.resolve() for path in inputs if path]
    for flag, path in results.items():
        if not path:
            continue
        if path.is_dir():  # an empty name, as from a variable that is not set
            raise Error(f"{flag}: expected the name of a file")
        if path.resolve() in taken or path.suffix == ".jsonl":
            raise Error(f"{flag} {path}: that file is used for something else; choose another")
        taken.append(path.resolve())
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not path.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise Error(f"{flag} {path}: cannot create a file in {folder}")


def _write_result_files(options: preparation.Options, report: Report) -> None:
    texts = {}
    if options.junit:
        from ..suites.outputs import junit  # only this needs the XML library

        texts[options.junit] = junit.render(report)
    if options.markdown:
        texts[options.markdown] = markdown.render(report)
    if options.html:
        from ..suites.outputs import page  # Jinja is slow to import

        texts[options.html] = page.render(report)
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_output(text.encode(), str(path), Selection(options.home), mode=None)


def stop_on_signals(stop: threading.Event) -> None:
    """Set `stop` on Ctrl-C, SIGTERM and SIGHUP, so that a run can end with what it has."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: stop.set())


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Send what users' graders and their programs print to stderr, so that stdout has only the result."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
