"""Every recorded log gives its true figures, however it is brought."""

import gzip
import io
import json
import re

import pytest

from hermes_eval import score_files, score_text
from tests.support.logs import CASES, RECORDED, expected
from tests.support.schemas import validate

HEADER = r"(?m)^\d{4}-\S+ \S+ "


def figures(records, wanted):
    assert len(records) == len(wanted)
    return [{key: record[key] for key in run} for record, run in zip(records, wanted, strict=True)]


def each_line(text, change):
    return "".join(change(number, line) + "\n" for number, line in enumerate(text.split("\n")[:-1], 1))


def doubled(text):
    return "".join(record * 2 for record in re.split(r"(?m)^(?=\d{4}-\d\d-\d\d )", text))


@pytest.mark.parametrize("name", CASES)
def test_true_figures(name):
    records = score_files(CASES[name])
    wanted = expected(name) or [{"status": "incomplete", "api_calls": 0, "tool_calls": 0, "input_tokens": None}]
    assert figures(records, wanted) == wanted
    for record in records:
        validate("run", record)


FORMS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two members": lambda text: gzip.compress(text.encode()[:300]) + gzip.compress(text.encode()[300:]),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzipped utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "invalid bytes": lambda text: b"\xff\x00\xc3(\n" + text.encode().replace(b"msg='[[", b"msg='\xff[["),
    "no last newline": str.rstrip,
    "trailing spaces": lambda text: each_line(text, lambda _, line: line + "  "),
    "indented": lambda text: each_line(text, lambda _, line: "    " + line),
    "blank lines": lambda text: re.sub(r"\n(?=\d{4}-)", "\n\n", text),
    "grep -n": lambda text: each_line(text, lambda number, line: f"{number}:{line}"),
    "grep -Hn": lambda text: each_line(text, lambda number, line: f"logs/agent.log:{number}:{line}"),
    "journalctl": lambda text: each_line(text, lambda _, line: f"Dec 25 05:00:00 shed hermes[42]: {line}"),
    "journalctl json": lambda text: each_line(text, lambda _, line: json.dumps({"_PID": "42", "MESSAGE": line})),
    "compose": lambda text: each_line(text, lambda _, line: f"\x1b[36mhermes-1  | \x1b[0m{line}"),
    "docker -t": lambda text: each_line(text, lambda _, line: f"2026-12-25T05:00:00.123456789Z {line}"),
    "docker file": lambda text: each_line(text, lambda _, line: json.dumps({"log": line + "\n", "stream": "stderr"})),
    "ISO dates": lambda text: re.sub(r"(?m)^(\d{4}-\d\d-\d\d) (\S+),", r"\1T\2.", text),
    "dates with slashes": lambda text: re.sub(r"(?m)^(\d{4})-(\d\d)-", r"\1/\2/", text),
    "some lines coloured": lambda text: each_line(text, lambda n, line: line if n % 3 else f"\x1b[32m{line}\x1b[0m"),
    "no-break spaces": lambda text: each_line(text, lambda n, line: line if n % 3 else line.replace(" ", "\xa0")),
    "doubled handlers": doubled,
    "twice over": lambda text: text + text,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_slice_as_people_bring_it(form):
    for name in RECORDED:
        text = CASES[name].read_bytes().decode()
        if form == "twice over" and any(record["outcome"] == "unknown" for record in score_text(text)):
            continue
        if form in ("indented", "trailing spaces") and "line-breaks" in name:
            continue  # the spaces become part of the job's name
        assert score_text(FORMS[form](text)) == score_text(text), name


@pytest.mark.parametrize(
    "strip", [HEADER, HEADER + r"\w+ (\[\S+\] )?[\w.]+: "], ids=["no timestamps", "messages alone"]
)
def test_without_timestamps(strip):
    overlapping = ("concurrent", "delegate-parallel", "delegate-child")
    for name in RECORDED:
        if not any(word in name for word in overlapping):
            records = score_text(re.sub(strip, "", CASES[name].read_bytes().decode()))
            assert figures(records, expected(name)) == expected(name), name
            assert {(record["started_at"], record["wall_s"]) for record in records} == {(None, None)}
            assert len({record["run_id"] for record in records}) == len(records)


@pytest.mark.parametrize("name", ["0.19/awkward-text", "0.19/cron-twice"])
def test_files_split_at_any_byte_are_one_log(name):
    data = CASES[name].read_bytes()
    whole = score_text(data)
    for cut in range(0, len(data), 7):
        assert score_files([io.BytesIO(data[:cut]), io.BytesIO(data[cut:])]) == whole, cut


def test_a_cut_never_invents_figures():
    data = CASES["0.19/cached-tokens"].read_bytes()
    (whole,) = score_text(data)
    for cut in range(len(data)):
        for part in (data[:cut], data[cut:]):
            (record,) = score_text(part)
            assert record["status"] == "complete" or record["notes"]
            assert record["session_id"] in (None, whole["session_id"])
            assert record["peak_context_tokens"] in (None, 0, 12000, 15500, 14200)
            assert record["cached_tokens"] in (None, 0, 11776, 13952, 11776 + 13952)
            assert "no_ending" not in record["failed_reasons"]
