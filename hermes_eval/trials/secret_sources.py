"""Fetch the keys that a profile keeps in Bitwarden, 1Password or behind a command (`secrets:` in config.yaml)."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from hermes_tool_policy.common.errors import Error

from ..store.run import mapping
from . import installation
from .credentials import read_config, read_dotenv

TIMEOUT_S = 120

# Runs in Hermes' own Python, so that every source and its precedence are those of the installed release.
_FETCH = """
import sys
del sys.path[0]
import json, os, pathlib
from agent.secret_sources.registry import apply_all
report = apply_all(json.load(sys.stdin), pathlib.Path(os.environ["HERMES_HOME"]))
print(json.dumps({
    "values": {name: os.environ[name] for name in report.provenance},
    "errors": [f"{source.label}: {source.result.error}" for source in report.sources if source.result.error],
}))
"""


def fetch(profile_dir: Path, variables: dict[str, str], hermes: str | None) -> dict[str, str]:
    """Return the variables that the profile's secret sources set, as the Hermes that `--hermes` names fetches them.

    The sources get an empty home, so that they write no cache into the live one. Raises Error if one fails.
    """
    sources = mapping(read_config(profile_dir).get("secrets"))
    if not any(mapping(source).get("enabled") for source in sources.values()):
        return {}
    install = installation.find(hermes)
    env = read_dotenv(profile_dir / ".op.env") | variables
    env["PATH"] = f"{profile_dir / 'bin'}{os.pathsep}{env.get('PATH', os.defpath)}"  # where Hermes installs `bws`
    try:
        with tempfile.TemporaryDirectory(prefix="hermes-") as empty_home:
            done = subprocess.run(
                [install.needs_python(), "-c", _FETCH],
                input=json.dumps(sources, default=str).encode(),
                env=env | {"HERMES_HOME": empty_home},
                capture_output=True,
                timeout=TIMEOUT_S,
                check=True,
            )
        fetched = json.loads(done.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        fetched = {"errors": [f"Hermes {install.version} cannot fetch them for another program, or took too long"]}
    if fetched["errors"]:
        raise Error(
            f"{profile_dir / 'config.yaml'}: the keys of `secrets:` could not be fetched ({fetched['errors'][0]}); "
            "fix that, or put the model's key in HERMES_EVAL_API_KEY"
        )
    return dict(fetched["values"])
