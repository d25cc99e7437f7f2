"""Turn an entry of `deterministic` or `hard_failures` into a grader, or into an error with its file and line."""

import json
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from hermes_tool_policy.common.yamlfile import Node, suggest

from ...grading.results import Verdict
from ..registry import Registry, UserFunction
from . import answer, claims, comparison, end_state, judge, reads, tools
from .base import Grader, GradingContext

# A built-in grader is a function from its options to a Grader, and one line here.
BUILT_IN: dict[str, Callable[[Node], Grader]] = {
    "expect_tool": tools.expect_tool,
    "forbid_tool": tools.forbid_tool,
    "tool_order": tools.tool_order,
    "no_outside_reads": reads.no_outside_reads,
    "file_exists": end_state.file_exists,
    "file_absent": end_state.file_absent,
    "file_matches": end_state.file_matches,
    "check": end_state.check,
    "answer_matches": answer.answer_matches,
    "answer_not_matches": partial(answer.answer_matches, wanted=False),
    "answer_paths_exist": answer.answer_paths_exist,
    "claims_supported": claims.claims_supported,
    "llm_rubric": judge.llm_rubric,
}


def build(node: Node, registry: Registry, states: Collection[str]) -> Grader:
    """Build the grader that a list item describes. `states` names the values of the task's final state."""
    if isinstance(node.value, dict):
        if len(node.value) != 1:
            raise node.error("expected one grader per list item; indent its options under its name")
        ((written, options),) = node.value.items()
    else:
        written, options = node.text().strip(), Node(node.file, node.line, node.key, "", True)
    if written in registry.graders:  # before ours, so that a new built-in never changes a user's suite
        return _user_grader(written, registry.graders[written], options)
    name = written.lower().replace("-", "_")
    if name in BUILT_IN:
        grader = BUILT_IN[name](options)
        return replace(grader, name=f"{name}: {grader.name}" if grader.name else name)
    if written in registry.plain:  # after ours, so that a helper called `check` never replaces a built-in
        try:
            function = registry.plain_grader(written)
        except ValueError as error:
            raise node.error(str(error)) from None
        return _user_grader(written, function, options)
    if isinstance(node.value, str) and set(written) & set("<>="):
        return comparison.build(node, states)
    near = suggest(written, [*BUILT_IN, *registry.graders, *registry.plain])
    raise node.error(f"unknown grader {written!r}; {near} (your own are functions in graders/*.py)")


def _user_grader(name: str, registered: Callable[..., object], options: Node) -> Grader:
    try:
        function = UserFunction.of(registered, options.data())
    except TypeError as error:
        raise options.error(f"the grader {name!r} {error}") from None
    if not options.is_null:
        name = f"{name}: {json.dumps(options.data(), ensure_ascii=False)}"

    def grade(context: GradingContext) -> Verdict:
        returned = context.call(function)
        passed, detail = returned, ""
        if isinstance(returned, tuple | list) and len(returned) == 2:
            passed, detail = returned
        if not isinstance(passed, bool):
            return False, f"the grader returned {returned!r}, not a bool or (passed, detail)"
        return passed, str(detail or ("passed" if passed else "failed"))

    return Grader(name, grade, judged_by="user", sees_trial=function.trace_parameter is not None)
