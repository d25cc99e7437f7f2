"""Define the errors of both programs. Each class carries the exit code with which a command ends."""


class Error(Exception):
    """Raised for wrong use or unreadable input. The message names the cause."""

    exit_code = 2


class ProblemFound(Error):
    """Raised when a command worked, and found a problem in what it checked."""

    exit_code = 1


class BadFile(Error):
    """Raised for a mistake in a file that a user wrote. The message names the file, line and key."""

    def __init__(self, file: str, line: int | None, key: str, problem: str) -> None:
        self.file, self.line, self.key, self.problem = file, line, key, problem
        place = file if line is None else f"{file}:{line}"
        super().__init__(": ".join(part for part in (place, key, problem) if part))
