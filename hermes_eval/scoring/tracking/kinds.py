"""Tell what kind of run a start line begins, and which agent type config.yaml gives it."""

import re

from ..run import Run
from ..settings import Settings
from ..shapes import CRON_SESSION, KANBAN_PROMPT, REVIEW_PROMPT

_CRON_SESSION, _KANBAN_PROMPT = re.compile(CRON_SESSION), re.compile(KANBAN_PROMPT)
_REPR = re.compile(r"""(['"])((?:\\.|(?!\1)[^\\])*)""")
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[\\'nrt])")


def is_review(quoted_prompt: str) -> bool:
    """Whether a start line is that of a background review. `quoted_prompt` is what follows `msg=`."""
    return quoted_prompt.startswith(REVIEW_PROMPT, 1) or quoted_prompt.endswith(" origin=background_review")


def classify(run: Run, quoted_prompt: str = "") -> None:
    """Set the kind, unless it is known to be a review, and the job or card id."""
    if run.kind:
        return
    if run.platform in ("subagent", "curator"):
        run.kind = run.platform
    elif run.session and (found := _CRON_SESSION.fullmatch(run.session)):
        run.kind, run.job_id, run.platform = "cron", found[1], run.platform or "cron"
    elif found := _KANBAN_PROMPT.match(quoted_prompt, 1):
        run.kind, run.card_id = "kanban", found[1]


def apply_rules(run: Run, settings: Settings, profile: str | None, quoted_prompt: str = "") -> None:
    """Give the run the first agent type that fits. This happens at its start, so that no prompt is kept."""
    prompt = None
    if found := _REPR.match(quoted_prompt):
        prompt = _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), found[2])
    facts = {
        "profile": profile,
        "platform": run.platform,
        "kind": run.kind or run.platform,
        "prompt": prompt,
        "job": run.job_name,
        "model": run.models[0] if run.models else None,
        "session": run.session,
    }
    run.rule = next((rule.name for rule in settings.agent_types if rule.fits(facts)), None)
