"""A log that is listed newest first gives the same runs."""

import re

import pytest

from hermes_eval import score_text
from tests.support.logs import CASES, RECORDED, Log


def by_lines(text):
    return "\n".join(reversed(text.split("\n")))


def by_records(text):
    return "".join(reversed(re.split(r"(?m)^(?=2026-\d\d-\d\d \S+ [A-Z]+ )", text)))


@pytest.mark.parametrize("turn_round", [by_lines, by_records])
@pytest.mark.parametrize("name", [name for name in RECORDED if CASES[name].read_text().count("\n") > 2])
def test_recorded_logs(name, turn_round):
    text = CASES[name].read_text()
    assert score_text(turn_round(text)) == score_text(text)


def test_a_long_log_from_journalctl():
    log = Log()
    for number in range(300):
        log.run(f"s{number}")
    listed = "".join(f"Mar 02 08:00:00 box hermes[7]: {line}\r\n" for line in reversed(log.lines))
    assert score_text(listed) == score_text(log.text)
