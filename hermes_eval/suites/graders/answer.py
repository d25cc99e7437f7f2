"""Graders of the final answer."""

import os
import re

from hermes_tool_policy.common.yamlfile import Node

from ..trial.folders import Folders, inside, names
from .base import Check, Scene, Verdict, some

NEGATION = re.compile(
    r"n['’]t\b|\b(no|not|never|nothing|none|cannot|unable|missing|absent)\b(?![-./]\w| others?\b| else\b)",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"(.*[A-Za-z_\d])\.[a-z][a-z\d]{0,7}")
_NO_FILE = re.compile(r"e\.g|i\.e|[ap]\.m|(Node|Next|Vue|React)\.js|[^/]*\.(com|org|net|io|dev|ai)(/.*)?")


def sentences(text: str) -> list[str]:
    """The lines and sentences of a text."""
    return re.split(r"\n+|(?<=[.!?;])\s+", text)


def paths_in(text: str) -> list[str]:
    """The words that look like paths: with an extension, a `/` at the end, or `/`, `./`, `../` or `~/` at the start."""
    found = []
    for word in re.findall(r"""[^\s`'"“”‘’()\[\]<>,;|]+""", text):
        word = re.sub(r"(:\d+)+$", "", word.rstrip(".:!?*").lstrip("*"))
        if len(word) > 300 or not re.fullmatch(r"[./~+-]*\w[\w./~+-]*", word) or _NO_FILE.fullmatch(word):
            continue
        if _FILE_NAME.fullmatch(word) or word.endswith("/") or word.startswith(("/", "./", "../", "~/")):
            found.append(word)
    return list(dict.fromkeys(found))


def missing(paths: list[str], folders: Folders) -> list[str]:
    """Those that are not in the workspace. Listings leave out leading directories, so any depth matches."""
    present = [f"/{name}" for name in names(folders.workspace)] if paths else []

    def exists(path: str) -> bool:
        real = inside(folders.workspace, path)
        ending = tuple(start + os.path.normpath(path) for start in "/ ")  # a name with spaces is several words
        whole = (f"{folders.workspace}{name}" for name in ("", *present))
        return bool(real and os.path.exists(real)) or any(name.endswith(ending) for name in whole)

    return [path for path in paths if not exists(path)]


def answer_matches(node: Node) -> Check:
    """The answer holds the pattern."""
    pattern = node.pattern()

    def grade(scene: Scene) -> Verdict:
        found = pattern.search(scene.trace["response"])
        return bool(found), f"found {found[0]!r}" if found else "not in the answer"

    return Check(pattern.pattern, grade, needs_agent=True)


def answer_not_matches(node: Node) -> Check:
    """The answer does not hold the pattern."""
    positive = answer_matches(node)

    def grade(scene: Scene) -> Verdict:
        found, detail = positive.grade(scene)
        return not found, detail

    return Check(positive.name, grade, needs_agent=True)


def answer_paths_exist(node: Node) -> Check:
    """Each path in the answer is in the workspace, unless its sentence is a denial; and there are enough of them."""
    at_least = 0 if node.is_null or node.value in ("true", "True") else node.integer()

    def grade(scene: Scene) -> Verdict:
        response = scene.trace["response"]
        absent = missing(paths_in(response), scene.folders)
        asserted = {path for part in sentences(response) if not NEGATION.search(part) for path in paths_in(part)}
        if invented := [path for path in absent if path in asserted]:
            return False, f"not in the workspace: {some(invented)}"
        count = len(paths_in(response)) - len(absent)
        return count >= at_least, f"the answer names {count} path(s) of the workspace"

    return Check("", grade, needs_agent=True)
