"""Call systemctl, launchctl and crontab."""

import subprocess

_TIMEOUT_S = 120


def call(*command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Run a program and capture its output. One that is missing or hangs gives status 127, with the cause on stderr."""
    try:
        # surrogateescape hands a crontab in any encoding back byte for byte.
        done = subprocess.run(
            command, input=stdin.encode(errors="surrogateescape"), capture_output=True, timeout=_TIMEOUT_S, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 127, "", f"{command[0]} cannot be run: {error}")
    stdout, stderr = done.stdout.decode(errors="surrogateescape"), done.stderr.decode(errors="replace")
    return subprocess.CompletedProcess(command, done.returncode, stdout, stderr)


def failure_of(done: subprocess.CompletedProcess[str]) -> str | None:
    """Return why a program failed, in one line, or None if it did not."""
    if done.returncode == 0:
        return None
    return done.stderr.strip().partition("\n")[0] or f"exit {done.returncode}"
