"""The grader that asks the judge whether a trial meets a rubric."""

from hermes_tool_policy.common.yamlfile import Node

from .base import Grader, prose


def llm_rubric(node: Node) -> Grader:
    """Build the grader that passes if the judge finds the rubric met."""
    rubric = "\n".join(prose(node))
    if not rubric:
        raise node.error("expected the rubric's text")
    return Grader("", lambda _: (None, ""), needs_agent=True, rubric=rubric)
