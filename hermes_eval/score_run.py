"""The `score-run` command. It runs on a bare Python; only a config.yaml needs ruamel.yaml."""

import argparse
import gc
import json
import os
import sys

from hermes_tool_policy import __version__
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from .config import read_config
from .scoring.clock import find_zone
from .scoring.files import backup_order
from .scoring.reader import Source
from .scoring.score import stream
from .scoring.settings import Settings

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
    parser.add_argument("--version", action="version", version=f"score-run, version {__version__}")
    return parser


def _settings(named_home: str | None, named_config: str | None) -> Settings:
    """Load the limits and agent types that the collector uses. Raises Error for a missing home or a bad file."""
    home = Home.find(named_home, check=True)
    path = named_config or home.eval_dir / "config.yaml"
    if not named_config and not os.path.lexists(path):
        return Settings()
    try:
        return read_config(path).settings
    except ImportError:
        if named_config or named_home:
            raise Error(f"reading {path} needs ruamel.yaml, which is not installed") from None
        print(f"score-run: ruamel.yaml is not installed, so the defaults apply and not {path}", file=sys.stderr)
        return Settings()


def _sources(names: list[str]) -> list[Source]:
    """Return the named files, oldest first. One that cannot be read raises OSError before anything is printed."""
    log_name = names[0]
    if all(backup_order(name, log_name) for name in names):  # as `agent.log*` expands
        names = sorted(names, key=lambda name: backup_order(name, log_name) or ())
    for name in names:
        if name != "-" and (os.path.isdir(name) or not os.access(name, os.R_OK)):
            open(name, "rb").close()  # for the reason; a pipe must not be opened twice
    return [sys.stdin.buffer if name == "-" else name for name in names]


def _print_records(options: argparse.Namespace) -> None:
    zone = find_zone(options.tz) if options.tz else None
    settings = _settings(options.home, options.config)
    sources = _sources(options.files or ["-"])
    if options.pretty:
        encoder = json.JSONEncoder(indent=2)
    else:
        encoder = json.JSONEncoder(separators=(",", ":"), check_circular=False)
    for record in stream(sources, settings=settings, tz=zone, profile=options.profile, session=options.session):
        sys.stdout.write(encoder.encode(record.to_json()) + "\n")
    sys.stdout.flush()


def main() -> int:
    """Run the command and return its exit code."""
    parser = _parser()
    words = sys.argv[1:]
    if "--tz" in words[:-1]:  # argparse would take -05:00 for a flag
        at = words.index("--tz")
        words[at : at + 2] = [f"--tz={words[at + 1]}"]
    options = parser.parse_intermixed_args(words)
    if not options.files and (sys.stdin is None or sys.stdin.isatty()):
        parser.error("name a log file, or pipe a log in")
    gc.set_threshold(100_000)  # scoring makes few reference cycles, so frequent searches for them waste time
    try:
        _print_records(options)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
    except (Error, OSError, ValueError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"score-run: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
