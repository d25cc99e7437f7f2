"""The `score-run` command. It runs on a bare Python; only a config.yaml needs ruamel.yaml."""

import argparse
import gc
import itertools
import json
import os
import re
import sys
from collections.abc import Callable

from .scoring.clock import find_zone
from .scoring.score import Record, Source, stream
from .scoring.settings import Settings

as_line = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_BATCH = 50  # records to a write
_EXAMPLES = """examples:
  score-run ~/.hermes/logs/agent.log.1 ~/.hermes/logs/agent.log
  tail -n 500 ~/.hermes/logs/agent.log | score-run --pretty
  score-run agent.log.2.gz --session 20261225_001434_f0b497 --tz Europe/Berlin
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="score-run",
        description="Score a slice of Hermes' agent.log: one JSON line for each run, in start order.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help="oldest first; none or - reads stdin")
    parser.add_argument("--session", metavar="ID", help="only the runs of this session")
    parser.add_argument("--pretty", action="store_true", help="indent the JSON")
    parser.add_argument("--tz", metavar="ZONE", help="the time zone of the log (default: this machine's)")
    parser.add_argument("-p", "--profile", metavar="NAME", help="the log's profile (default: as its path shows)")
    parser.add_argument("--home", metavar="DIR", help="judge by this Hermes home's eval/config.yaml, if it has one")
    parser.add_argument("--config", metavar="FILE", help="judge by this config.yaml")
    return parser


def _settings(home: str | None, named: str | None) -> Settings:
    """The same limits and agent types as the collector's. Raises ValueError for a bad file."""
    root = os.path.abspath(os.path.expanduser(home or os.environ.get("HERMES_HOME") or "~/.hermes"))
    if os.path.basename(os.path.dirname(root)) == "profiles":
        root = os.path.dirname(os.path.dirname(root))
    if home and not os.path.isdir(root):
        raise ValueError(f"no Hermes home at {root}")
    path = named or os.path.join(root, "eval", "config.yaml")
    if not (named or os.path.lexists(path)):
        return Settings()
    from hermes_tool_policy.common.errors import BadFile

    from .config import read_config

    try:
        return read_config(path).settings
    except BadFile as error:
        raise ValueError(str(error)) from None
    except ImportError:
        if named or home:
            raise ValueError(f"reading {path} needs ruamel.yaml, which is not installed") from None
        print(f"score-run: ruamel.yaml is not installed, so the defaults apply and not {path}", file=sys.stderr)
        return Settings()


def _sources(names: list[str]) -> list[Source]:
    """Check that all can be read before anything is printed."""
    backups = [re.fullmatch(re.escape(names[0]) + r"\.(\d+)(\.gz)?", name) for name in names[1:]]
    if backups and all(backups):  # as `agent.log*` expands: the newest first
        names = [*(found[0] for found in sorted(filter(None, backups), key=lambda found: -int(found[1]))), names[0]]
    for name in names:
        if name != "-" and (os.path.isdir(name) or not os.access(name, os.R_OK)):
            open(name, "rb").close()  # for the reason; a pipe must not be opened twice
    return [sys.stdin.buffer if name == "-" else name for name in names]


def main(encode: Callable[[Record], str] = as_line) -> int:
    """Run the command and return its exit code."""
    parser = _parser()
    words = sys.argv[1:]
    if "--tz" in words[:-1]:  # argparse would take -05:00 for a flag
        at = words.index("--tz")
        words[at : at + 2] = [f"--tz={words[at + 1]}"]
    options = parser.parse_intermixed_args(words)
    if not options.files and (sys.stdin is None or sys.stdin.isatty()):
        parser.error("name a log file, or pipe a log in")
    gc.disable()  # scoring makes no cycles, and looking for them costs a tenth of the time
    if options.pretty:
        encode = json.JSONEncoder(indent=2).encode
    try:
        zone = find_zone(options.tz) if options.tz else None
        settings, sources = _settings(options.home, options.config), _sources(options.files or ["-"])
        records = stream(
            sources, settings=settings, tz=zone, profile=options.profile, session=options.session, may_fork=True
        )
        while batch := list(itertools.islice(records, _BATCH)):
            sys.stdout.write("\n".join(map(encode, batch)) + "\n")
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, ValueError) as error:
        named = isinstance(error, OSError) and error.filename
        print(f"score-run: {f'{error.filename}: {error.strerror}' if named else error}", file=sys.stderr)  # type: ignore[union-attr]
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
