"""Graders of the final answer."""

import os

from hermes_tool_policy.common.yamlfile import Node

from ...config import read_pattern
from ...grading.expect import pattern_verdict
from ...grading.results import Verdict
from ...grading.wording import NEGATION, paths_in, sentences
from ...trials.folders import Folders, inside, names
from .base import Grader, GradingContext, first_few


def missing(paths: list[str], folders: Folders) -> list[str]:
    """List the paths that are not in the workspace. A path matches at any depth, since listings leave folders out."""
    if not paths:
        return []
    present = [str(folders.workspace), *(f"{folders.workspace}/{name}" for name in names(folders.workspace))]

    def exists(path: str) -> bool:
        real, tidy = inside(folders.workspace, path), os.path.normpath(path)
        endings = (f"/{tidy}", f" {tidy}")  # a name with spaces is several words
        return bool(real and os.path.exists(real)) or any(name.endswith(endings) for name in present)

    return [path for path in paths if not exists(path)]


def answer_matches(node: Node, *, wanted: bool = True) -> Grader:
    """Build the grader that passes if the answer holds the pattern, or lacks it if it is not `wanted`."""
    pattern = read_pattern(node)

    def grade(context: GradingContext) -> Verdict:
        return pattern_verdict(pattern, context.trace.response, wanted=wanted)

    return Grader(pattern.pattern, grade, needs_agent=True)


def answer_paths_exist(node: Node) -> Grader:
    """Build the grader that passes if the answer names enough paths, and each of them is in the workspace.

    A path in a denial, such as "there is no notes.txt", need not exist.
    """
    at_least = 0 if node.is_null or node.value in ("true", "True") else node.integer()

    def grade(context: GradingContext) -> Verdict:
        response = context.trace.response
        absent = missing(paths_in(response), context.folders)
        asserted = {path for part in sentences(response) if not NEGATION.search(part) for path in paths_in(part)}
        invented = [path for path in absent if path in asserted]
        if invented:
            return False, f"not in the workspace: {first_few(invented)}"
        count = len(paths_in(response)) - len(absent)
        return count >= at_least, f"the answer names {count} path(s) of the workspace"

    return Grader("", grade, needs_agent=True)
