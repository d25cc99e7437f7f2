import csv
import gzip
import json
import os
import resource
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_eval.store.times import parse_time, parse_week
from hermes_tool_policy.common.errors import Error
from tests.support.programs import run

from .stores import DAY, HOSTILE, HOUR, NOW, REGRESSED, TOOL_ERRORS, ended, record, stamp, write

COMMANDS = [
    *(
        ["runs"],
        ["report"],
        ["report", "--all"],
        ["cost"],
        ["report", "--json"],
        ["failures"],
        ["failures", "--markdown"],
        ["check"],
    ),
    *(["compare", "--at", "5h"], ["compare", "--models", "local", "hosted"], ["show", "last"], ["changes"]),
    *(["export", "csv"], ["export", "prometheus"], ["panel", "--out", "-"], ["panel", "--compact", "--out", "-"]),
]


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_an_empty_store_says_what_to_do(me, command):
    done = me.run(*command, code={"check": 1, "show": 2}.get(command[0], 0))
    assert "hermes-eval collect" in done.output
    assert list(me.home.iterdir()) == []


def test_damaged_lines_are_counted_and_a_newer_schema_is_named(me):
    me.store([record(), '{"schema": 1, "run_', "", "[1]", '{"tool": "x"}', record(schema=3), record()])
    done = me.run("report", "--json")
    answer = json.loads(done.stdout)
    assert answer["total"]["runs"] == 2
    assert answer["skipped"] == {"damaged_lines": 3, "newer_schema": {"3": 1}, "duplicates": 0, "reviews": 0}
    assert "3 damaged lines (the first is line 2)" in done.stderr
    assert "schema 3" in done.stderr


def test_a_store_that_is_none_is_refused(me, tmp_path):
    assert "nope.jsonl: No such file" in me.refused("report", "--store", tmp_path / "nope.jsonl")
    assert "no run records" in me.refused("report", "--store", write(tmp_path / "agent.log", ["a", "b"]))


def test_merged_stores_count_a_run_once_and_prefer_its_complete_record(me, tmp_path):
    shared, own = record(), record()
    me.store([record()])
    first = write(tmp_path / "a.jsonl", [shared | {"status": "incomplete", "api_calls": 1}, own])
    second = write(tmp_path / "b.jsonl", [shared | {"host": "two"}, record(host="two")])
    stores = ["--store", first, "--store", second, "--store", first]
    assert [run["api_calls"] for run in me.json("runs", *stores)] == [4, 4, 4]
    assert me.json("report", *stores)["skipped"]["duplicates"] == 1
    assert len(me.json("runs", *stores, "--host", "two")) == 2


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \n\n").rstrip().encode(),
        lambda text: text.replace('"cli"', '" cli "', 2).replace('"schema": 1', '"schema": "1"').encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_store_reads_the_same_however_it_was_saved(me, saved):
    me.store([record(), record(**ended()), record(**TOOL_ERRORS)])
    clean = me.json("report")
    me.file.write_bytes(saved(me.file.read_text()))
    assert me.json("report") == clean


def test_a_store_can_be_piped_in(me):
    done = run("hermes-eval", "runs", "--json", "--store", "-", input=json.dumps(record(agent_type="piped")))
    assert [run["agent_type"] for run in json.loads(done.stdout)] == ["piped"]


def test_filters(me):
    me.store(
        [
            record(10 * DAY, run_id="old", agent_type="cron:a [1]"),
            record(3 * HOUR, run_id="docs", profile="docs", agent_type="cron:b"),
            record(2 * HOUR, run_id="both", models=["local", "Hosted"]),
            record(run_id="undated", started_at=None, ended_at=None),
        ]
    )

    def ids(*filters):
        return [run["run_id"] for run in me.json("runs", *filters)]

    assert ids() == ["both", "docs", "old", "undated"]
    assert ids("--since", "7d") == ["both", "docs"]
    assert ids("--until", "7d") == ["old"]
    assert ids("-p", "docs") == ids("--agent-type", "b") == ["docs"]
    assert ids("--agent-type", "cron:*") == ids("--type", "cron:b", "--type", "cron:a [1]") == ["docs", "old"]
    assert ids("--model", "hosted") == ["both"]
    assert "cron:b" in me.run("runs", "--agent-type", "corn").stderr
    assert "not before" in me.refused("runs", "--since", "1d", "--until", "2d")


def test_a_run_with_no_start_is_dated_by_its_last_line_or_named_as_left_out(me):
    headless = {"started_at": None, "ended_at": None, "wall_s": None}
    seen = [record(run_id=f"{days}d", last_seen_at=stamp(NOW - days * DAY), **headless) for days in (1, 9)]
    me.store([record(run_id="now"), *seen, record(**headless)])
    done = me.run("runs", "--since", "7d", "--json")
    assert [run["run_id"] for run in json.loads(done.stdout)] == ["now", "1d"]
    assert "1 run without a time" in done.stderr


def test_a_review_that_a_rule_renamed_stays_out_of_the_rates(me):
    kinds = ("cli", "review", "review", "cli", "cli")
    me.store([record(agent_type="docs", kind=kind) for kind in kinds] + [record(agent_type="notes", kind="review")])
    assert me.json("report")["skipped"]["reviews"] == 3
    assert me.json("report", "--type", "docs")["total"]["runs"] == 3
    assert me.json("report", "--type", "docs", "--include-reviews")["total"]["runs"] == 5
    assert "--include-reviews" in me.run("report", "--type", "notes").stderr


def test_times_with_different_offsets_are_ordered_by_the_moment(me, berlin):
    starts = {"late": "2026-03-14T20:00:00-05:00", "early": "2026-03-15T01:00:00+09:00", "local": "2026-03-14 23:30"}
    me.store([record(run_id=name, started_at=start) for name, start in starts.items()])
    assert [run["run_id"] for run in me.json("runs")] == ["late", "local", "early"]
    assert len(me.json("runs", "--since", "2026-03-14", "--until", "2026-03-14")) == 2


TYPED = {
    "2026-03-14T00:00+01:00": [
        *("2026-03-14", " 2026/3/14 ", "20260314", "14.03.2026", "3/14/2026", "14 March 2026", "Mar 14, 2026"),
        *("Sat 14th mar", "14-Mar-26", "saturday"),
    ],
    "2026-03-14T21:30+01:00": [
        *("2026-03-14 21:30", "2026-03-14T20:30:00.000Z", "2026-03-14T15:30-05:00", "14 Mar 2026 at 9:30 PM"),
        *("2026-03-14 20:30 UTC", "20260314T213000", "1773520200"),
    ],
    "2026-03-17T12:00+01:00": ["1d", "24H", "1 day ago", "1440 min", "yesterday 12:00", "Yesterday 12pm"],
    "2026-03-11T12:00+01:00": ["last week", "Past  Week", "a week ago"],
    "2026-03-11T00:00+01:00": ["last wednesday"],
    "2026-03-16T00:00+01:00": ["this week", "last monday"],
    "2026-03-18T09:00+01:00": ["9:00", "9am", "3h"],
}


@pytest.mark.parametrize(("meant", "typed"), [(meant, typed) for meant in TYPED for typed in TYPED[meant]])
def test_times_as_people_type_them(berlin, meant, typed):
    assert parse_time(typed, datetime(2026, 3, 18, 12).timestamp()) == datetime.fromisoformat(meant).timestamp()


def test_a_doubtful_time_is_refused_with_the_cause(me):
    assert "ambiguous: write 2026-01-02 or 2026-02-01" in me.refused("report", "--since", "01/02/2026")
    assert "ambiguous" in me.refused("compare", "--at", "10/11/12")
    for typed in ("2026-02-30", "7", "soon", "", "2026-03-14 25:00", "0001-01-01"):
        assert f"--since: {typed!r} is not a time" in me.refused("report", "--since", typed)


def test_weeks_run_from_monday_across_a_clock_change(berlin):
    now = datetime(2026, 3, 30, 0, 5).timestamp()
    week = datetime(2026, 3, 23).timestamp(), datetime(2026, 3, 30).timestamp()
    assert week[1] - week[0] == 7 * DAY - HOUR
    assert {parse_week(typed, now) for typed in ("last", "last week", "2026-W13", "w13", "2026-03-29")} == {week}
    assert parse_week("this", now)[0] == week[1]
    with pytest.raises(Error, match="not a week"):
        parse_week("2026-W60", now)


ODD = [None, True, -1, 0, 1.5, 1e308, 2**63, "", " ", "7", HOSTILE, [], [None], ["x", 1], [[]], [{}], {}, {"a": []}]
ODD += ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59", "1970-01-01T00:00:02Z", "2900-01-01"]
ODD += [
    [{"metric": odd, "value": odd, "ratio": odd, "source": odd, "text": odd, "count": odd}] for odd in (1, [], "tool")
]
KEYS = st.sampled_from([*record(), "errors", "limits", "later_session_ids"])
BASES = [
    {},
    ended(),
    ended("hard_stopped"),
    TOOL_ERRORS,
    REGRESSED,
    {"degraded": True, "degraded_reasons": ["repeats"]},
]


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(st.sampled_from(BASES), st.dictionaries(KEYS, st.sampled_from(ODD), min_size=2), st.sets(KEYS)),
        min_size=12,
        max_size=12,
    )
)
@pytest.mark.slow
def test_no_missing_or_mistyped_key_crashes_a_command(me, damage):
    me.configure("prices: {local: {input: 1, output: 2}}")
    runs = [record(index * HOUR) | base | odd for index, (base, odd, _) in enumerate(damage)]
    damaged = [{k: v for k, v in run.items() if k not in d[2]} for run, d in zip(runs, damage, strict=True)]
    me.store([record(DAY), record(DAY, models=["hosted"]), *damaged])
    for command in COMMANDS:
        assert "\x1b" not in me.text(*command, code=None if command == ["check"] else 0)


def test_a_figure_that_cannot_be_one_is_missing(me):
    me.store([record(input_tokens=value) for value in (100, "100", None, "n/a", -5, 1e300, [], True, False, 300)])
    rows = csv.DictReader(me.text("export", "csv").splitlines())
    assert [row["input_tokens"] and float(row["input_tokens"]) for row in rows] == [100, 100, *[""] * 7, 300]
    assert me.json("report")["agent_types"][0]["metrics"]["input_tokens"] == {
        "n": 3,
        "median": 100,
        "p90": 260,
        "sum": 500,
    }


@pytest.mark.slow
def test_a_file_without_newlines_is_refused_in_bounded_memory(tmp_path):
    with open(tmp_path / "huge.jsonl", "wb") as file:
        file.writelines(b"x" * 2**20 for _ in range(300))

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (280 << 20, 280 << 20))

    done = run("hermes-eval", "runs", "--store", file.name, "--home", tmp_path, code=2, preexec_fn=cap)
    os.unlink(file.name)
    assert "damaged" in done.stderr


@pytest.mark.parametrize(
    ("saved", "cause"), [(gzip.compress, "is gzipped"), (lambda data: data.decode().encode("utf-16"), "UTF-16")]
)
def test_a_file_that_a_new_line_would_damage_is_left_alone_and_still_read(me, saved, cause):
    me.store([record(3 * HOUR), record(HOUR)])
    me.run("mark", "new prompt", "--at", "2h")
    marks = me.home / "eval" / "marks.jsonl"
    content = saved(marks.read_bytes())
    marks.write_bytes(content)
    assert cause in me.refused("mark", "new model")
    assert marks.read_bytes() == content
    assert len(me.json("runs", "--since", "new prompt")) == 1
