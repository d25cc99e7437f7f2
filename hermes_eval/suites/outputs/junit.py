"""A run as JUnit XML: a test suite for each eval, and a test case for each task."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..baseline import seconds_of
from ..results import Report, TaskResult
from . import summary

_ELEMENTS = {"FAIL": "failure", "FLAKY": "failure", "BLOCKED": "error", "NOT_RUN": "error", "DEFERRED": "skipped"}


def render(report: Report) -> str:
    """Write the report as JUnit XML. A gate that failed although no task did is a failed test case of its own."""
    root = Element("testsuites", name=summary.printable_lines(report.name))
    for name in dict.fromkeys(result.task.eval for result in report.results):
        suite = _suite(root, name, report)
        for result in report.results:
            if result.task.eval == name:
                _case(suite, result)
    if not report.gate.passed and all(result.status in ("PASS", "DEFERRED") for result in report.results):
        case = _add(_suite(root, "gate", report), "testcase", name="gate", classname=report.name, time="0")
        _add(case, "failure", message="; ".join(report.gate.reasons), type="gate")
    for element in (root, *root):
        cases = list(element.iter("testcase"))
        element.set("tests", str(len(cases)))
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(attribute, str(len(list(element.iter(tag)))))
        element.set("time", f"{sum(float(case.attrib['time']) for case in cases):.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _suite(root: Element, name: str, report: Report) -> Element:
    suite = _add(root, "testsuite", name=name, timestamp=report.started_at[:19])
    facts = {
        "gate": "passed" if report.gate.passed else "failed",
        "overall": summary.tasks_passed(report),
        "model": report.conditions.model,
        "hermes_version": report.conditions.hermes_version,
        "report": report.path,
    }
    properties = _add(suite, "properties")
    for key, value in facts.items():
        if value:
            _add(properties, "property", name=key, value=value)
    return suite


def _case(suite: Element, result: TaskResult) -> None:
    seconds = sum(seconds_of(vars(attempt.trace)) or 0 for attempt in result.attempts)
    case = _add(suite, "testcase", name=result.task.id, classname=result.task.eval, time=f"{seconds:.3f}")
    if result.not_checked:
        _add(_add(case, "properties"), "property", name="claims", value="not checked")
    if result.status in _ELEMENTS:
        outcome = _add(case, _ELEMENTS[result.status], message=summary.detail(result), type=result.status)
        outcome.text = summary.printable_lines(result.shown.trace.detail)
    lines = [summary.status(result)]
    for attempt in result.attempts:
        trace = attempt.trace
        lines.append(f"trial {trace.trial}, attempt {trace.attempt}: {summary.status(trace)}: {trace.detail}")
        if trace.response:
            lines.append(f"  answer: {trace.response}")
        if attempt.path:
            lines.append(f"  trace: {attempt.path}")
    _add(case, "system-out").text = summary.printable_lines("\n".join(lines))
    if summary.is_unchecked_pass(result):
        _add(case, "system-err").text = "warning: the answer's claims were not checked"


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    """Add an element. XML has no way to write most control characters, so they are spelt out."""
    return SubElement(parent, tag, {name: summary.printable_lines(value) for name, value in attributes.items()})
