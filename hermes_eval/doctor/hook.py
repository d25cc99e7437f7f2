"""Check that the tool policy is in force, and that its hook really fired in the runs of agent.log."""

from collections.abc import Iterator

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home, policy_command
from hermes_tool_policy.common.words import counted
from hermes_tool_policy.status import status

from ..status.enforcement import MANIFEST, enforcement, logged_runs, session_names, used_tools
from ..store.hooks import undecided
from .finding import Finding


def check(home: Home) -> list[Finding]:
    """Check each chosen profile that has a policy."""
    findings = []
    for name in home.profiles():
        try:
            found = list(_check_profile(home, name))
        except (OSError, Error) as error:
            found = [Finding("problem", "hook", f"cannot be checked: {error}")]
        findings += [finding._replace(text=f"profile {name}: {finding.text}") for finding in found]
    return findings or [Finding("note", "hook", "no tool policy is set up")]


def _check_profile(home: Home, profile: str) -> Iterator[Finding]:
    state = status(home.profile_dir(profile))
    runs = logged_runs(home, profile) if state.manifest or state.adapters else []
    found = enforcement(home, profile, runs)
    if not (state.manifest or state.adapters or state.last_fired or found.troubles):
        return
    if state.error:
        yield Finding("problem", "hook", f"the manifest is broken: {state.error}")
    troubles = [str(trouble) for trouble in found.troubles if trouble.cause != MANIFEST]
    for problem in dict.fromkeys([*troubles, *state.problems]):
        yield Finding("problem", "hook", problem)
    for note in state.notes:
        yield Finding("note", "hook", note)
    if not state.adapters and not troubles:
        install = policy_command(home.profile_dir(profile), "install")
        yield Finding("note", "hook", f"the hook is not installed; {install} does that")
        if not found.watched:
            return

    with_tools = list(filter(used_tools, runs))
    silent = undecided(home, with_tools, runs)
    decided = len(set(found.watched) - set(silent))
    if decided and not troubles:
        share = f"{decided} of {len(found.watched)} runs"
        if decided == len(found.watched):
            share = f"all {decided} runs" if decided > 1 else "the one run"
        yield Finding("ok", "hook", f"mode {state.mode or 'none'}; the hook fired in {share} that used tools")
    elif not found.watched and not troubles:
        when = "lately" if with_tools else "yet"
        yield Finding("note", "hook", f"no run has used a tool {when}, so nothing shows that the hook fires")
    told = set(found.silent)
    others = [run for run in silent if run not in told]
    if others:
        summary = f"the hook was silent in {counted(len(others), 'run')} whose tools ran"
        if not troubles:
            summary += ", before the install or before it fired again"
        yield Finding("note", "hook", f"{summary}: {session_names(others)}")
