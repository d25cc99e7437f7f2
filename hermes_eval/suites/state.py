"""The final state of an attempt: its cron jobs and files, and the values that the user supplies."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from .graders.base import Json, Scene
from .registry import UserFunction
from .trial.folders import inside, names, read_text

MAX_LISTED_FILES = 1000


def collect(scene: Scene, commands: Mapping[str, str], functions: Mapping[str, UserFunction]) -> None:
    """Fill `final_state` of the trace. A value that cannot be had is named in `final_state_errors` instead."""
    state, errors = scene.trace["final_state"], scene.trace["final_state_errors"]
    workspace = scene.folders.workspace
    files = [name for name in names(workspace) if (real := inside(workspace, name)) and real.is_file()]
    state.update(files=files[:MAX_LISTED_FILES], file_count=len(files))
    try:
        state.update(_cron(read_text(scene.folders.hermes_home, "cron/jobs.json")))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        errors.update(
            dict.fromkeys(["cron_jobs", "cron_count", "cron_duplicates"], f"cron/jobs.json is damaged: {error}")
        )
    sources: dict[str, Callable[[], Any]] = {
        name: partial(scene.call, function) for name, function in functions.items()
    }
    sources |= {name: partial(_printed, scene, command) for name, command in commands.items()}
    for name, source in sources.items():
        try:
            state[name] = json.loads(json.dumps(source(), default=str, allow_nan=False))
        except Exception as error:
            state.pop(name, None)
            errors[name] = f"{type(error).__name__}: {error}"


def _cron(text: str | None) -> Json:
    stored = json.loads(text, parse_constant=str) if text else []
    jobs = stored["jobs"] if isinstance(stored, dict) else stored
    by_name = Counter(str(job.get("name") or job.get("id")).strip().lower() for job in jobs)
    by_work = Counter(json.dumps([job.get(key) for key in ("prompt", "script", "skills", "schedule")]) for job in jobs)
    duplicates = len(jobs) - min(len(by_name), len(by_work))
    return {"cron_jobs": jobs, "cron_count": len(jobs), "cron_duplicates": duplicates}


def _printed(scene: Scene, command: str) -> Any:
    done = scene.shell(command)
    if done.code != 0:
        ending = "ran out of time" if done.code is None else f"exited with {done.code}"
        raise RuntimeError(f"the command {ending} {done.stderr.strip()}".strip())
    try:
        return json.loads(done.stdout)
    except ValueError:
        return done.stdout.strip()
