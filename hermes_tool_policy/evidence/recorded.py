"""Present a line of the decision log as a tool call, so that the engine's own checks can judge it."""

from ..engine.bash import logged
from ..engine.bash.effects import Effects, effects_of
from ..engine.calls import Argument, Call, Undecided, texts
from ..engine.hosts import Hosts
from ..engine.paths import PathPattern, Workspace
from ..engine.redact import GAP
from ..engine.targets import Targets
from ..engine.tools import FILE_TOOLS
from ..logs import Line
from .history import strings


class RecordedCall(Call):
    """A tool call that was read from the log. A method raises Undecided if the line does not show its answer."""

    def __init__(self, line: Line, workspace: Workspace) -> None:
        super().__init__(line["tool"], None, workspace)
        self.line = line
        self.earlier = None
        self.cleared = set(strings(line, "cleared"))

    def targets(self) -> Targets:
        """Return the call's paths as they were resolved at the time."""
        found = Targets()
        found.paths, found.aliases = strings(self.line, "paths"), strings(self.line, "path_aliases")
        found.unresolved = strings(self.line, "unresolved_paths")
        named = bool(found.paths or found.unresolved)
        if self.line.get("paths_partial") or "paths" not in self.line or (self.tool in FILE_TOOLS and not named):
            raise Undecided("the log does not have all its paths")
        if not all(path.startswith("/") for path in found.paths):
            raise Undecided("the log has a relative path")
        return found

    def effects(self) -> Effects | None:
        """Return what the call's command could do: as logged at the time, or else by parsing the logged command."""
        if "shell" in self.line:
            try:
                return logged.load(self.line["shell"])
            except (TypeError, ValueError, LookupError, AttributeError):
                raise Undecided("its line in the log is damaged") from None
        command = self.argument("data" if self.tool == "process" else "command")
        if command.why_partial:
            raise Undecided(command.why_partial)
        if not command.texts:
            return None
        effects = effects_of(command.texts[-1], self.workspace, None)
        if effects.writes.unresolved:  # the directory is not known any more
            effects.writes.unresolved, effects.is_partial = [], True
        return effects

    def hosts(self) -> Hosts:
        """Return the call's hosts as they were found at the time.

        A line without `kind` is from before hosts were logged.
        """
        if self.line.get("hosts_partial") or "args" not in self.line or not {"kind", "hosts"} & self.line.keys():
            raise Undecided("the log does not have all its hosts")
        found = Hosts()
        found.names = strings(self.line, "hosts")
        found.uncertain, found.hostless = "hosts_uncertain" in self.line, "hostless_url" in self.line
        return found

    def search_reaches(self, pattern: PathPattern, directory: str, root: str) -> bool:
        """Raise Undecided, because the log does not say which files a searched directory held."""
        raise Undecided("the log does not say what the searched directory held")

    def argument(self, name: str) -> Argument:
        """Return an argument, or the pieces of it that the log kept."""
        kept = self.line.get("args")
        if not isinstance(kept, dict):
            raise Undecided("the log has no arguments")
        values = [piece for key, value in kept.items() if key.lower() == name for piece in texts(value)]
        if not {name, "*"} & {key.lower() for key in strings(self.line, "args_partial")}:
            return Argument(values)
        if not values:
            return Argument([], f"the log does not keep {name}")
        pieces = [piece for value in values for piece in value.split(GAP) if piece]
        return Argument(pieces, f"the log has only part of its {name}")
