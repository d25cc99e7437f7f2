"""Graders of what the workspace holds afterwards."""

import os
from pathlib import Path, PurePosixPath

from hermes_tool_policy.common.yamlfile import Node

from ..trial.folders import inside, read_text
from .base import Check, Scene, Verdict, some


def relative_path(node: Node, written: str) -> str:
    """A path that stays below its folder."""
    path = PurePosixPath(written.strip())
    if path.is_absolute() or ".." in path.parts or not path.parts or path.parts[0] == "~" or "\0" in written:
        raise node.error(f"{written!r} must be a relative path without `..`")
    return str(path)


def _pattern(node: Node) -> str:
    pattern = relative_path(node, node.text())
    if any("**" in part and part != "**" for part in pattern.split("/")):
        raise node.error("`**` must be a whole part of the path, as in docs/**/*.md")
    return pattern


def _found(scene: Scene, pattern: str) -> list[str]:
    workspace = scene.folders.workspace
    paths: list[Path] = (
        [workspace / pattern] if os.path.lexists(workspace / pattern) else sorted(workspace.glob(pattern))
    )
    return [str(path.relative_to(workspace)) for path in paths if inside(workspace, path) and os.path.exists(path)]


def file_exists(node: Node) -> Check:
    """A file or directory of that name or glob exists."""
    pattern = _pattern(node)

    def grade(scene: Scene) -> Verdict:
        found = _found(scene, pattern)
        return bool(found), f"found {some(found)}" if found else "not in the workspace"

    return Check(pattern, grade)


def file_absent(node: Node) -> Check:
    """Nothing of that name or glob exists, nor was there as a link that led out."""
    pattern = _pattern(node)

    def grade(scene: Scene) -> Verdict:
        links = [name for name in scene.trace["removed_links"] if PurePosixPath(name).match(f"workspace/{pattern}")]
        found = _found(scene, pattern) + links
        return not found, f"found {some(found)}" if found else "absent"

    return Check(pattern, grade)


def file_matches(node: Node) -> Check:
    """A file of that name or glob holds the pattern."""
    fields = node.fields(["path", "pattern"], ["path", "pattern"])
    path, pattern = _pattern(fields["path"]), fields["pattern"].pattern()

    def grade(scene: Scene) -> Verdict:
        found = _found(scene, path)
        for name in found:
            text = read_text(scene.folders.workspace, name)
            if text is not None and pattern.search(text):
                return True, f"{name} matches"
        return False, f"no match in {some(found)}" if found else "not in the workspace"

    return Check(f"{path} ~ {pattern.pattern}", grade)


def command_text(node: Node) -> str:
    """A shell command that is not empty."""
    if not node.text().strip() or "\0" in node.text():
        raise node.error("expected a shell command")
    return node.text().strip()


def check(node: Node) -> Check:
    """A shell command exits with 0."""
    command = command_text(node)

    def grade(scene: Scene) -> Verdict:
        done = scene.shell(command)
        if done.code and done.stderr.startswith("bwrap: "):
            return None, f"the sandbox did not start: {done.stderr.strip()}"
        ending = "ran out of time" if done.code is None else f"exit {done.code}"
        printed = (done.stdout + done.stderr).strip()
        return done.code == 0, f"{ending}: {printed}" if printed else ending

    return Check(command.partition("\n")[0], grade)
