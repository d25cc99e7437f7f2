"""Set up the two arms of a rehearsal: the profile as it is, and the profile with the candidate."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import remember_secrets
from hermes_tool_policy.engine.in_force import read_policy
from hermes_tool_policy.engine.tools import builtin_access
from hermes_tool_policy.wiring import profile as wiring

from ..config import load_config
from ..store.run import mapping
from ..trials import candidates, confinement, installation, model
from ..trials.agent import Agent
from ..trials.credentials import read_config, read_dotenv
from ..trials.profile_copy import MANIFEST, ProfileCopy, copy_profile
from ..trials.snapshot import Snapshot
from .recordings import RecordedJob

CURRENT, CANDIDATE = "current", "candidate"
OLDEST_HERMES = (0, 19)
_SEARCH_VARIABLE = re.compile(r"(EXA|PARALLEL|FIRECRAWL|TAVILY|BRAVE_SEARCH|SEARXNG)_(API_KEY|API_URL|URL)")
_TOOLSET_SETTINGS = ("toolsets", "platform_toolsets", "known_plugin_toolsets", "max_turns")


@dataclass(frozen=True)
class Candidate:
    """What is to be tried. Each field is a flag of `rehearse`."""

    model: str | None = None
    provider: str | None = None
    base_url: str | None = None
    soul: Path | None = None
    prompt: str | None = None  # its text
    skills: tuple[Path, ...] = ()
    policy: Path | None = None
    hermes_config: Path | None = None
    hermes: str | None = None

    def flags(self) -> list[str]:
        """Name the flags that were given."""
        return [name.replace("_", "-").replace("skills", "skill") for name, value in vars(self).items() if value]


@dataclass(frozen=True)
class Confinement:
    """What trials may see and do. Each field is a flag of `rehearse`."""

    isolation: str = "auto"
    expose: tuple[Path, ...] = ()
    allowed_commands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Arm:
    """One side of a rehearsal."""

    name: str  # CURRENT or CANDIDATE
    agent: Agent
    copy: ProfileCopy
    access_of: Callable[[str], str | None]  # a tool's class in this arm's policy
    prompt: str | None  # in place of the job's, or of the card's body


def read_prompt(typed: str) -> str:
    """Return the text that `--prompt` means: that of the file it names, or else itself if it has several words."""
    path = os.path.expanduser(typed)
    if os.path.exists(path):
        typed = yamlfile.decode(yamlfile.read(path), path).replace("\r\n", "\n")
    elif len(typed.split()) == 1:
        raise Error(f"--prompt {typed}: no such file")
    if not typed.strip():
        raise Error("--prompt: the prompt is empty")
    return typed.strip()


def set_up(
    home: Home, recorded: RecordedJob, candidate: Candidate, current_hermes: str | None, limits: Confinement
) -> tuple[Arm, Arm]:
    """Make both arms. Raises Error for whatever would keep one of them from running."""
    home = Home(home.root, recorded.profile)
    if not current_hermes and not installation.is_on_path():
        current_hermes = candidate.hermes
    installs = {name: _find_hermes(name) for name in {current_hermes, candidate.hermes or current_hermes}}
    # A key in the environment is for the candidate's endpoint, if it has one, and must not go to the other.
    shares_key = not (candidate.base_url or candidate.provider)
    current = Candidate(hermes=current_hermes)
    candidate = replace(candidate, hermes=candidate.hermes or current_hermes)
    return (
        _arm(CURRENT, home, recorded, current, installs[current.hermes], limits, takes_key=shares_key),
        _arm(CANDIDATE, home, recorded, candidate, installs[candidate.hermes], limits, takes_key=True),
    )


def _find_hermes(named: str | None) -> installation.Install:
    install = installation.find(named)
    install.needs_python()
    release = tuple(int(part) for part in re.findall(r"\d+", install.version or "")[:2])
    if (0, 0) < release < OLDEST_HERMES:  # a build from source may call itself 0.0.0
        raise Error(f"a rehearsal needs Hermes 0.19 or later, and {install.executable} is {install.version}")
    return install


def _arm(
    name: str,
    home: Home,
    recorded: RecordedJob,
    change: Candidate,
    install: installation.Install,
    limits: Confinement,
    *,
    takes_key: bool,
) -> Arm:
    folder = home.profile_dir(recorded.profile)
    copy = _copy(home, folder, change)
    manifest = change.policy
    if not manifest and wiring.inspect(folder)[0] and (folder / MANIFEST).exists():
        manifest = folder / MANIFEST
    access_of = builtin_access
    if manifest:
        candidates.add_manifest(manifest, copy)
        policy = read_policy(manifest)

        def access_of(name: str) -> str | None:
            return policy.rules_for(name).access

    job = model.JobModel(recorded.provider, recorded.base_url, takes_key)
    if change.provider:
        job = model.JobModel(change.provider, None, takes_key)
    model_name = change.model or recorded.model
    setup = model.resolve(
        home, model_name, change.base_url, change.soul, change.hermes_config, copy, change.hermes, job
    )
    setup.config.pop("hooks", None)  # a shell hook may send a message
    setup.config["skills"] = mapping(setup.config.get("skills")) | {"inline_shell": False}
    setup.config["lsp"] = {"enabled": False}
    remember_secrets([*setup.secrets, *copy.secrets])
    box = confinement.sandbox_for(install, home, [*copy.programs, *limits.expose], [], limits.isolation)
    if box.reason and limits.isolation != "none":
        raise confinement.no_sandbox_error(box, "a rehearsal runs the reading commands that a model asks for")
    return Arm(name, Agent(install, setup, box, load_config(home), copy), copy, access_of, change.prompt)


def _copy(home: Home, folder: Path, change: Candidate) -> ProfileCopy:
    """Copy the profile, with the settings that choose a job's tools and the keys that let it search the web."""
    copy = ProfileCopy(Snapshot([folder, home.root], hidden=[]))
    copy_profile(folder, copy)
    config = read_config(folder)
    copy.settings |= {key: config[key] for key in _TOOLSET_SETTINGS if config.get(key)}
    copy.variables += filter(_SEARCH_VARIABLE.fullmatch, [*os.environ, *read_dotenv(folder / ".env")])
    for skill in change.skills:
        candidates.add_skill(skill, copy)
    return copy
