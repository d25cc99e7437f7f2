"""When a run is recorded, what the collector touches, and what it says."""

import bz2
import gzip
import json
import lzma
import re
import time
from unittest import mock

import pytest

from hermes_eval.config import load_config
from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.homes import Home
from tests.support.logs import CASES, RECORDED, Log
from tests.support.programs import run
from tests.support.schemas import validate

CONFIG = """
context_budget_tokens: 4000
agent_types:
  doc-brief: {match: {profile: docs, prompt: "^work kanban task"}, tool_errors_allowed: 2}
  "cron:slow": {run_cap_s: 20000}
prices: {m1: {input: 3, output: 15}}
panel: compact
"""


def test_backfill_of_every_profile_touches_only_its_own_directory(home):
    log = Log()
    home.write(gzip.compress(log.run("oldest").start("split").take().encode()), "agent.log.10.gz")
    home.write(log.reply("split").take(), "agent.log.2")
    home.write(log.end("split").take())
    home.write(Log().run("repeated-elsewhere").text, "errors.log")
    docs = home.root / "profiles" / "docs" / "logs"
    docs.mkdir(parents=True)
    (docs / "agent.log").write_text(
        Log().run("card", prompt="work kanban task t_1 on Friday").start("open", "Friday").text
    )
    home.configure(CONFIG)
    outside = {path: path.stat().st_mtime_ns for path in home.root.rglob("*") if home.eval not in path.parents}
    del outside[home.eval]

    assert run("hermes-eval", "collect", "--home", home.root).stdout.startswith("3 new runs")
    assert json.loads(run("hermes-eval", "collect", "--json", env={"HERMES_HOME": str(home.root)}).stdout)["added"] == 0
    assert [(r["profile"], r["agent_type"], r["status"], r["degraded"]) for r in home.records()] == [
        ("default", "cli", "complete", True),
        ("default", "cli", "complete", True),
        ("docs", "doc-brief", "complete", True),
    ]
    assert {path: path.stat().st_mtime_ns for path in outside} == outside
    assert {path.name for path in home.root.rglob("*") if path not in outside} == {
        *("eval", "config.yaml", "eval.jsonl", "state.json", "status.json", "panel.html", "gaps.jsonl", "index.db")
    }
    assert not any(b"Friday" in path.read_bytes() for path in home.eval.iterdir())
    for record in home.records():
        validate("run", record)
    validate("collector-state", json.loads((home.eval / "state.json").read_text()))
    validate("collector-status", json.loads((home.eval / "status.json").read_text()))
    validate("config", yamlfile.load(home.eval / "config.yaml").data())


def test_its_files_are_private(home):
    home.write(Log().run("a").text)
    home.collect()
    assert home.eval.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in home.eval.iterdir()} == {0o600}


def test_a_pass_with_nothing_new_opens_no_log_and_writes_no_state(home):
    home.write(Log().run("a").text)
    home.collect()
    with mock.patch("hermes_eval.collector.full_pass.full_pass", side_effect=AssertionError):
        assert home.collect().added == 0
    before = (home.eval / "state.json").stat().st_ino
    home.log.touch()
    home.collect()
    assert (home.eval / "state.json").stat().st_ino == before


@pytest.mark.parametrize(
    "death",
    [
        lambda home, log: home.write(log.start("a", history=2).take()),
        lambda home, log: home.write(log.goodbye("a").take()),
        lambda home, log: home.write(log.line("housekeeping", after=3400).take()),
        lambda home, log: home.age(3400),
        lambda home, log: (home.write(log.line("housekeeping", after=1700).take()), home.age(1700)),
    ],
    ids=["session moved on", "goodbye", "later lines", "old file", "half of each"],
)
def test_a_run_is_recorded_only_once_it_is_known_to_be_dead(home, death):
    log = Log("2001-01-01")  # far from the clock, which must not matter
    home.write(log.start("a").reply("a").take())
    home.age(3000)
    assert home.collect().added == 0
    death(home, log)
    home.collect()
    assert [(r["outcome"], r["failed_reasons"], r["api_calls"]) for r in home.records()] == [
        ("unknown", ["no_ending"], 1)
    ]


def test_time_alone_ends_a_silent_run_and_its_late_ending_corrects_it(home):
    log = Log()
    home.write(log.start("a").reply("a").take())
    assert home.collect().added == 0
    with mock.patch("time.time", return_value=time.time() + 3400):
        assert home.collect().added == 1
    home.write(log.wait(4000).tool("a").reply("a").end("a").run("a", history=4).take())
    home.collect()
    assert [record["outcome"] for record in home.records()] == ["completed", "completed"]


def test_an_agent_type_has_its_own_patience(home):
    home.configure(CONFIG)
    home.write(Log().cron("Running job 'slow' (ID: j1)").start("cron_j1_20260302_080000", platform="cron").text)
    home.age(10000)
    assert home.collect().added == 0
    home.age(21000)
    assert home.collect().added == 1


def test_an_ending_without_its_newline_is_read_once_the_log_is_abandoned(home):
    home.write(Log().run("a").text.rstrip())
    assert home.collect().added == 0
    home.age(3400)
    home.collect()
    assert [record["outcome"] for record in home.records()] == ["completed"]


def test_a_copy_under_way_and_a_copy_that_lacks_the_last_lines(home):
    log = Log()
    home.write(log.start("a").reply("a").take())
    home.write(home.log.read_bytes(), "agent.log.1")
    home.write(log.reply("a").take())
    home.collect()
    home.log.write_text(log.end("a").take())
    assert home.collect().messages == []
    assert [record["input_tokens"] for record in home.records()] == [10000]


def test_a_backup_that_is_gzipped_later_is_not_read_again(home):
    log = Log()
    home.write(log.start("a").reply("a").take())
    home.collect()
    home.write(gzip.compress(home.log.read_bytes() + log.reply("a").take().encode()), "agent.log-20260302.gz")
    home.log.write_text(log.end("a").take())
    assert home.collect().messages == []
    assert [record["input_tokens"] for record in home.records()] == [10000]


def test_a_huge_line_across_passes(home):
    log = Log()
    home.write(log.start("a").reply("a").take() + "x" * 3_000_000)
    home.collect()
    home.write("x" * 100 + "\n" + log.end("a").take())
    home.collect()
    assert [(r["outcome"], r["notes"]) for r in home.records()] == [
        ("completed", ["a line longer than 2 MiB was skipped"])
    ]


def test_a_deleted_store_is_rebuilt_and_foreign_lines_stay(home):
    log = Log()
    home.write(log.run("a").take())
    home.collect()
    home.store.write_text('not json\n{"schema": 2, "run_id": "x"}')
    home.write(log.run("b").take())
    assert "reading the logs again" in home.collect().messages[0]
    assert home.store.read_text().startswith('not json\n{"schema": 2, "run_id": "x"}\n{')
    assert home.store.read_text().count("\n") == 4


def test_it_says_when_logs_rotated_away_unread(home):
    log = Log()
    for rotations, warned in ((0, False), (1, False), (2, True)):
        for _ in range(rotations):
            home.rotate(keep=1)
            home.write(log.run(f"s{log.now:%M%S}").take())
        home.write(log.run(f"s{log.now:%M%S}").take())
        assert ["rotated away unread" in message for message in home.collect().messages] == [True] * warned
    with mock.patch("time.time", return_value=time.time() + 90000):
        assert home.collect().messages == []


def only_warnings(text):
    return "".join(line for line in text.splitlines(keepends=True) if " INFO " not in line)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (only_warnings, "logging.level"),
        (lambda text: text.replace("in=", "prompt="), "changed its log format"),
        (lambda text: re.sub(r"(conversation turn|API call|Turn ended|[Tt]ool )", "new ", text), "changed its log"),
        (lambda text: "".join(json.dumps({"text": line}) + "\n" for line in text.splitlines()), "changed its log"),
    ],
    ids=["WARNING", "one field", "all messages", "JSON"],
)
def test_it_says_when_the_log_is_no_longer_understood(home, change, cause):
    log = Log()
    home.write(log.run("good").take())
    assert home.collect().messages == []
    home.write(change(log.start("a").reply("a").tool_error("a").reply("a").end("a").take()))
    assert cause in run("hermes-eval", "collect", "--home", home.root).stderr
    home.age(86400)
    home.collect()
    assert not any("no_ending" in record["failed_reasons"] for record in home.records())
    home.write(log.run("good-again").take())
    assert home.collect().messages == []


@pytest.mark.parametrize("name", [*RECORDED, "0.19/one-shot"])
def test_a_healthy_log_raises_no_doubt(home, name):
    home.write(CASES[name].read_bytes())
    assert home.collect().messages == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeats: 2\nrun_cap: 5\n", "config.yaml:2: run_cap: unknown key; did you mean 'run_cap_s'?"),
        ("near_cap: 90\n", "config.yaml:1: near_cap: 90 is out of range"),
        ("agent_types:\n  a:\n    match: {prompt: '('}\n", "config.yaml:3: agent_types.a.match.prompt: not a regular"),
        ("prices:\n  m: {input: 1}\n", "config.yaml:2: prices.m: the key 'output' is missing"),
    ],
)
def test_a_bad_config_is_named_and_nothing_is_written(home, text, message):
    home.write(Log().run("a").text)
    home.configure(text)
    assert message in run("hermes-eval", "collect", "--home", home.root, code=2).stderr
    assert [path.name for path in home.eval.iterdir()] == ["config.yaml"]


def test_a_type_inherits_the_top_level_limits(home):
    home.configure(CONFIG)
    limits = load_config(Home(home.root)).settings.limits_for("doc-brief")
    assert (limits.context_budget_tokens, limits.tool_errors_allowed, limits.run_cap_s) == (4000, 2, 2700)


@pytest.mark.parametrize("command", ["collect", "doctor", "install", "uninstall"])
def test_a_mistyped_home_is_named_and_nothing_is_created(tmp_path, command):
    missing, user = tmp_path / "hermse", {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    assert str(missing) in run("hermes-eval", command, "--home", missing, env=user, code=2).stderr
    assert str(missing) in run("hermes-eval", command, env=user | {"HERMES_HOME": str(missing)}, code=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_missing_profile(home):
    assert "no profile 'x'" in run("hermes-eval", "collect", "--home", home.root, "-p", "x", code=2).stderr
    assert not home.eval.exists()


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        lzma.compress,
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.decode().encode("utf-16-be"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: json.dumps([json.loads(line) for line in data.splitlines()], indent=2).encode(),
    ],
    ids=["gzip", "xz", "UTF-16", "UTF-16 without BOM", "CR", "array"],
)
@pytest.mark.slow
def test_a_store_saved_in_another_form_is_left_alone(home, save):
    log = Log()
    home.write(log.run("a").run("b").take())
    home.collect()
    plain = home.store.read_bytes()
    saved = save(plain)
    home.store.write_bytes(saved)
    home.write(log.run("c").take())
    assert "so nothing was added" in run("hermes-eval", "collect", "--home", home.root, code=2).stderr
    assert "so nothing was added" in run("hermes-eval", "doctor", "--no-timer", "--home", home.root, code=1).stdout
    assert home.store.read_bytes() == saved
    home.store.write_bytes(plain)
    home.collect()
    assert home.sessions() == ["a", "b", "c"]


TRACEBACK = 'Traceback (most recent call last):\n  File "run.py", line 1, in <module>\nValueError: no\n'


@pytest.mark.parametrize(
    "afterwards",
    [TRACEBACK, TRACEBACK * 2000, Log("2026-03-03").line("housekeeping").text, "\n" * 100_000],
    ids=["traceback", "many", "an ordinary record", "blank lines"],
)
@pytest.mark.parametrize("pass_between", [False, True])
@pytest.mark.slow
def test_nothing_but_an_understood_run_lifts_the_format_warning(home, afterwards, pass_between):
    log = Log()
    home.write(log.run("good").take())
    for number in range(17):
        home.write("".join(json.dumps({"text": line}) + "\n" for line in log.run(f"s{number}").take().splitlines()))
    if pass_between:
        home.collect()
        home.rotate()
    home.write(afterwards)
    assert "changed its log format" in home.collect().messages[0]
    assert "changed its log format" in run("hermes-eval", "doctor", "--no-timer", "--home", home.root, code=1).stdout


def test_backups_of_any_compression_and_one_folder_down(home):
    log = Log()
    (home.log.parent / "old").mkdir()
    (home.log.parent / "old" / "agent.log.3.xz").write_bytes(lzma.compress(log.run("xz").take().encode()))
    home.write(bz2.compress(log.run("bzip2").take().encode()), "agent.log.2.bz2")
    home.write(gzip.compress(log.run("misnamed").take().encode()), "agent.log.1")
    home.write(log.run("plain").take())
    assert home.collect().messages == []
    assert home.sessions() == ["xz", "bzip2", "misnamed", "plain"]


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.write_bytes(b"(\xb5/\xfd zstd"),
        lambda path: path.write_bytes(b"\xfd7zXZ\0 and then rubbish"),
        lambda path: path.write_bytes(b"BZh9 and then rubbish"),
        lambda path: path.symlink_to("nowhere"),
    ],
)
def test_an_unreadable_backup_is_named_and_the_rest_is_read(home, make):
    log = Log()
    home.write(log.run("a").take(), "agent.log.2")
    make(home.log.with_name("agent.log.1.gz"))
    home.write(log.run("b").take())
    for _ in range(2):
        (message,) = home.collect().messages
        assert "agent.log.1.gz is not read" in message
    assert home.sessions() == ["a", "b"]


@pytest.mark.parametrize("first", ["", Log("2026-01-01").run("a").text], ids=["empty", "read"])
def test_a_log_that_was_moved_far_away_is_a_gap(home, first):
    home.write(first)
    home.collect()
    home.write(Log().run("lost").text)
    home.log.rename(home.root / "archived")
    home.write(Log("2026-04-01").run("b").text)
    assert "rotated away unread" in home.collect().messages[0]
