"""Find the files that a tool call names."""

from __future__ import annotations

import os

from .paths import Unresolved, Workspace
from .tools import FILE_TOOLS

MAX_PATHS = 1000
_PATH_NAMES = {"path", "paths", "file", "files", "filename", "filepath", "dir", "directory", "cwd", "workdir"}
_PATH_NAMES |= {"source", "destination"}
_PATH_ENDINGS = ("_path", "_paths", "Path", "_file", "_files", "_dir", "_directory")
# Named like a path, but only a name inside a skill or on a card.
_NOT_ON_DISK = {
    "skill_view": "file_path",
    "skill_manage": "file_path",
    "kanban_attach": "filename",
    "kanban_attach_url": "filename",
}
PATH_OR_URL = {"image_url", "video_url", "reference_image_urls"}


class Targets:
    """The paths that one tool call names."""

    def __init__(self) -> None:
        self.paths: list[str] = []  # absolute, with symlinks followed
        self.aliases: list[str] = []  # their names before a symlink was followed
        self.unresolved: list[str] = []  # as written, or `<argument>` where that may not be a path at all

    def add(self, written: object, workspace: Workspace, *, link_too: bool = False) -> None:
        """Add a path of a file tool. `link_too`: the tool may replace or delete a symlink instead of following it."""
        if not isinstance(written, str) or not written or len(self.paths) >= MAX_PATHS:
            self.unresolved.append("<path>")
            return
        try:
            path = workspace.absolute(written)
            real, aliases = workspace.follow(path)
            self.paths.append(real)
            self.aliases += aliases
            if link_too and aliases:
                folder, name = os.path.split(path)
                link = os.path.normpath(os.path.join(workspace.follow(folder)[0], name))
                if link != real:
                    self.paths.append(link)
        except Unresolved:
            self.unresolved.append(written if len(written) <= 200 and written.isprintable() else "<path>")


def find_targets(tool: str, args: dict[str, object], workspace: Workspace) -> Targets:
    """Find and resolve the paths of a call. `tool` is the tool's canonical name."""
    targets, patch = Targets(), args.get("patch")
    if tool in ("kanban_complete", "kanban_request_review"):
        _artifacts(args, workspace, targets)
    elif tool not in FILE_TOOLS:
        named = {name: value for name, value in args.items() if name != _NOT_ON_DISK.get(tool)}
        _other_tool(named, workspace, targets)
    elif tool == "search_files":
        targets.add(args.get("path", "."), workspace)
        # Hermes passes the pattern to rg or grep bare. Taken for an option, it makes them search another directory.
        if not _lists_names(args) and str(args.get("pattern")).startswith("-"):
            targets.unresolved.append("<pattern that starts with ->")
    elif tool == "patch" and args.get("mode") == "patch" and isinstance(patch, str):
        _patch(patch, workspace, targets)
        if args.get("path"):
            targets.add(args["path"], workspace)
    else:
        targets.add(args.get("path"), workspace)
        if tool == "patch" and isinstance(patch, str):
            _patch(patch, workspace, targets)
    return targets


def _lists_names(args: dict[str, object]) -> bool:
    return args.get("target") in ("files", "find")


def searched_names(args: dict[str, object]) -> str:
    """Return a glob that fits the name of every file that a search_files call can show."""
    glob = args.get("pattern") if _lists_names(args) else args.get("file_glob")
    if not isinstance(glob, str) or len(glob) > 100 or any(char in glob for char in "!{[/\\#") or glob != glob.strip():
        return "*"  # rg and grep read these differently
    return f"*{glob}"


def _patch(text: str, workspace: Workspace, targets: Targets) -> None:
    """Add the file of every header that Hermes' V4A parser would accept, also outside the Begin and End lines."""
    for line in text.split("\n"):
        if not line.startswith("***"):
            continue
        label, colon, rest = line[3:].partition(":")
        if not colon or label.split() not in ([verb, "File"] for verb in ("Update", "Add", "Delete", "Move")):
            continue
        names = [rest.strip()]
        arrow = names[0].find("->", 1)
        if "Move" in label and arrow > 0:
            names = [names[0][:arrow].strip(), names[0][arrow + 2 :].strip()]
        for name in names:
            targets.add(name, workspace, link_too=True)
        if len(names) == 2 and not targets.unresolved and os.path.isdir(targets.paths[-1]):  # `mv` moves into it
            targets.add(f"{names[1]}/{os.path.basename(names[0])}", workspace, link_too=True)
        if len(targets.unresolved) > MAX_PATHS:
            return


def _artifacts(args: dict[str, object], workspace: Workspace, targets: Targets) -> None:
    """Add the files that a worker hands in, which the gateway uploads. Hermes also takes them from `metadata`."""
    for holder in (args, args.get("metadata")):
        value = holder.get("artifacts") if isinstance(holder, dict) else None
        items = value if isinstance(value, list) else [value or ""]
        for item in items[: MAX_PATHS + 1]:
            path = str(item).strip()
            if path.startswith("/"):
                targets.add(path, workspace)
            elif path:
                targets.unresolved.append("<artifacts>")


def _other_tool(args: dict[str, object], workspace: Workspace, targets: Targets) -> None:
    """Add the arguments that are named like paths. Only absolute ones resolve: tools differ on `~` and on `.`."""
    for name, value in args.items():
        if not (name in _PATH_NAMES or name in PATH_OR_URL or str(name).endswith(_PATH_ENDINGS)) or not value:
            continue
        items = value if isinstance(value, list) else [value]
        for item in items[: MAX_PATHS + 1]:
            text = item.removeprefix("file://") if isinstance(item, str) else ""
            if name in PATH_OR_URL and text.startswith(("http://", "https://", "data:")):
                continue
            if text.startswith("/") and text.isprintable():
                targets.add(text, workspace)
            else:
                targets.unresolved.append(f"<{str(name)[:60]}>")
