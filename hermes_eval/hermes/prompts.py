"""Reduce the prompts that Hermes stores to what an operator wrote or set. The patterns follow Hermes' wording."""

import re
from typing import NamedTuple


def _at_line_start(*patterns: str) -> re.Pattern[str]:
    """Compile a pattern that finds any of these at the start of a line.

    It includes the line break before them, which is searched for much faster than `^`.
    """
    return re.compile(rf"\n(?:{'|'.join(patterns)})")


_DATE_LINE = "Conversation started: "
# What differs from run to run although nobody changed anything.
_UNSTEADY = _at_line_start(
    rf"═+\n(?:MEMORY|USER PROFILE) \((?s:.*(?=\n{_DATE_LINE})|.*)",  # the agent's own notes
    rf"{_DATE_LINE}.*(?:\n(?:Today's date|Session ID|Model|Provider|Platform)\b.*)*",
    r"Workspace \(snapshot at session start.*(?:\n.+)*",
    r"(?:Current working|  Working|Scratch) directory: .*",
    r"(?:Active Hermes profile|Python toolchain): .*",
)
# What Hermes adds for some models.
_BY_MODEL = _at_line_start(
    r"# (?:Tool-use enforcement|Google model operational directives)(?:\n.+)*",
    r"# Execution discipline(?:\n+<(\w+)>\n(?s:.*?)</\1>)+",
    r"(?:You are powered by the model named|- Edit format: ).*",
)
# What Hermes adds in some working directories: its coding brief, and files such as AGENTS.md.
_BY_DIRECTORY = _at_line_start(
    r"You are a coding agent pairing with(?s:.*?)\nRespect the user's repo.*(?:\n.+)*",
    rf"# Project Context\n(?s:.*?)(?=\n(?:Workspace \(snapshot|## Skills\n.*skills below|═+\n|{_DATE_LINE})|\Z)",
)
_DIRECTORY = _at_line_start(r"(?:Current working|  Working) directory: (.*)")
_MODEL = _at_line_start(rf"{_DATE_LINE}.*\n(?:.+\n)*?Model: (.*)")

_CRON_HINT = re.compile(
    r"(?:The user has provided the following instruction alongside the skill invocation: )?"
    r"\[IMPORTANT: You are running as a scheduled cron job\..*\]$",
    re.MULTILINE,
)
# What the scheduler puts around a job's prompt: the agent's notepad, the output of scripts and jobs, a run's context.
_JOB_DATA = re.compile(
    r"\A\s*(?:## Job notepad .*\n(?:.+\n)+\n(?:.+\n)+\n)?"
    r"(?:## (?:Script Output|Script Error|Output from job|Your previous run's output)(?s:.*)\n```\n\n)?"
    r"|\n## (?:Run Context|Monitor Baseline|MONITOR CHANGE)(?s:.*)"
)
_JOB_DATA_HEADING = re.compile("(?m)^## (?:Job notepad|Script |Output from job|Your previous run|Run Context|MONITOR)")
_SKILL_HEADING = re.compile(r'^\[IMPORTANT: The user has invoked the "(.*?)" skill.*', re.MULTILINE)
_SKILL_NAMES = re.compile(  # of one skill, of a bundle's, or of those that were not found
    r'^\[IMPORTANT: The user has invoked the "(.*?)" skill(?! bundle)'
    r"|^Skills (?:loaded|missing \(skipped\)): (.*)"
    r"|^\[IMPORTANT: The following skill.* were skipped: (.*?)\. Start ",
    re.MULTILINE,
)


class JobPrompt(NamedTuple):
    """The two parts of what a cron job sends."""

    prompt: str
    skills: str  # their names and texts


def job_prompt(first_message: str) -> JobPrompt:
    """Split the first message of a cron run."""
    *skills, prompt = _CRON_HINT.split(first_message, maxsplit=1)
    return JobPrompt(_JOB_DATA.sub("", prompt), _SKILL_HEADING.sub(r"skill \1:", "".join(skills)))


def job_request(first_message: str) -> tuple[str, list[str]]:
    """Split a cron run's first message into the prompt with the data that came with it, and its skills' names."""
    *skills, request = _CRON_HINT.split(first_message, maxsplit=1)
    lists = ["".join(groups) for groups in _SKILL_NAMES.findall("".join(skills))]
    return request, [name for names in lists for name in names.split(", ")]


def has_job_data(first_message: str) -> bool:
    """Say whether the scheduler put notes, or a script's or job's output, into a cron run's first message."""
    return bool(_JOB_DATA_HEADING.search(first_message))


def comparable(first: str, second: str) -> tuple[str, str]:
    """Strip two system prompts of what differs although nobody edited them.

    That is the date, the memory notes, the working directory, and what Hermes adds for one model or directory only.
    """
    for setting, consequences in ((_DIRECTORY, _BY_DIRECTORY), (_MODEL, _BY_MODEL)):
        if setting.findall(first) != setting.findall(second):
            first, second = consequences.sub("", first), consequences.sub("", second)
    return _UNSTEADY.sub("", first), _UNSTEADY.sub("", second)


def working_directory(system_prompt: str) -> str | None:
    """Return the absolute path that a system prompt gives as the working directory, if it gives one."""
    paths = [path.strip() for path in _DIRECTORY.findall(system_prompt)]
    return next((path for path in paths if path.startswith("/")), None)
