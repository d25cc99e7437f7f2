"""Write evals, and run them through the installed program."""

import json
import textwrap
from pathlib import Path

from tests.support.programs import BIN, run
from tests.support.schemas import validate


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(content) if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def task(name, *graders, **keys):
    """Return a task for the script of the same name."""
    grading = {"deterministic": list(graders), **keys.pop("grading", {})}
    return {"id": name, "input": f"Do it. [[{name}]]", "grading": grading, **keys}


def probe(name, command="true", **keys):
    """Return a task that needs no agent."""
    return {"id": name, "agent": False, "grading": {"deterministic": [{"check": command}]}, **keys}


def run_eval(folder, *flags, code=0, **options):
    """Run the eval `e` of a folder, with the home beside it."""
    (folder / "home").mkdir(exist_ok=True)
    places = ["--evals-dir", folder / "evals", "--home", folder / "home"]
    return run("hermes-eval", "run", "--eval", "e", *places, *flags, code=code, **options)


def report_of(folder, tasks, *flags, code=0, **keys):
    write(folder, "evals/e.json", {"tasks": tasks, **keys})
    return checked(run_eval(folder, "--json", *flags, code=code).stdout)


def command(hermes, evals, *flags):
    """Return the command line for real Hermes."""
    return [BIN / "hermes-eval", "run", "--evals-dir", evals, "--hermes", hermes.executable, *map(str, flags)]


def direct(hermes):
    return ["--model", "pinned-model", "--base-url", hermes.model.url]


def checked(text):
    """Return a report, once it and each of its traces fit their schemas."""
    report = json.loads(text)
    validate("suite-report", report)
    for result in report["results"]:
        for trace in traces(result):
            validate("trace", trace)
    return report


def traces(result):
    paths = [attempt["trace"] for trial in result["trials"] for attempt in trial["attempts"]]
    return [json.loads(Path(path).read_text()) for path in paths if path]


def statuses(report):
    return {result["task_id"]: result["status"] for result in report["results"]}


def by_id(report):
    return {result["task_id"]: result for result in report["results"]}
