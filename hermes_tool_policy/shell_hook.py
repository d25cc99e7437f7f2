"""Run the policy as one of Hermes' shell hooks.

It reads one event on stdin, prints a block directive or nothing, and always exits 0.
"""

import json
import os
import signal
import sys

_TIME_LIMIT_S = 7  # `install` gives Hermes' own timeout as 10
_USAGE = (
    b"Hermes runs this with one hook event as JSON on stdin. Set it up with: hermes-tool-policy install --shell-hook\n"
)


def _out_of_time(*_: object) -> None:
    """Interrupt the check so that `on_error` decides the call. Exit if even that takes more than a second."""
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(1)
    raise RuntimeError("out of time")  # not TimeoutError, which would pass for a file that cannot be read


def main() -> None:
    """Handle one event. Later releases of Hermes block the tool on exit 2, so nothing may change the exit code."""
    try:
        if "--help" in sys.argv or "-h" in sys.argv:
            os.write(1, _USAGE)
            return
        signal.signal(signal.SIGALRM, _out_of_time)
        signal.alarm(_TIME_LIMIT_S)
        sys.dont_write_bytecode = False  # inherited from Hermes, it would have the engine compiled at every event
        from .engine.events import handle, home_from_environment
        from .engine.paths import Workspace
        from .engine.payload import read_event

        # The payload's `cwd` is that of Hermes' process, which `cd` does not move: it cannot anchor a relative path.
        event, fields = read_event(0)
        directive = handle(event, fields, Workspace(home_from_environment()), "shell")
        if directive:
            os.write(1, json.dumps(directive).encode() + b"\n")
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
