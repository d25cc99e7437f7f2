"""The one exception tree; each class carries the exit code that a command ends with."""


class Error(Exception):
    """Wrong use or unreadable input. The message names the cause."""

    exit_code = 2


class ProblemFound(Error):
    """The command worked, and what it checked is not well."""

    exit_code = 1


class BadFile(Error):
    """A mistake in a file that a user wrote."""

    def __init__(self, file: str, line: int | None, key: str, problem: str) -> None:
        self.file, self.line, self.key, self.problem = file, line, key, problem
        place = file if line is None else f"{file}:{line}"
        super().__init__(": ".join(part for part in (place, key, problem) if part))
