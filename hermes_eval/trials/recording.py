"""Make the tape of a stored run."""

from pathlib import Path

from hermes_tool_policy.common.homes import Home

from ..hermes.database import UnreadableStore
from ..hermes.prompts import working_directory
from ..hermes.sessions import openings_of
from ..hermes.transcript import Transcript
from ..store.run import StoredRun
from .tape import Tape, recorded_calls


def tape_of(home: Home, run: StoredRun, transcript: Transcript) -> Tape:
    """Make a run's tape from its transcript. Relative paths start where its system prompt says, else at `~`."""
    profile = run.labels.job[0]
    cwd = None
    try:
        for _, opening in openings_of(home, profile, [run]):
            cwd = working_directory(opening.system_prompt or "")
    except UnreadableStore:
        pass
    user_home = str(Path.home())
    return Tape(cwd or user_home, user_home, str(home.profile_dir(profile)), recorded_calls(transcript))
