"""The command, and input that is not a log."""

import gzip
import io
import json
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_eval import score_files, score_text
from tests.support.logs import CASES, Log
from tests.support.programs import ROOT, run
from tests.support.schemas import validate


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_stdin_session_and_pretty():
    text = Log().run("a").run("b").text
    assert [record["session_id"] for record in records(run("score-run", input=text))] == ["a", "b"]
    pretty = run("score-run", "--session", "b", "--pretty", input=text).stdout
    assert json.loads(pretty)["session_id"] == "b" and pretty.count("\n") > 30
    assert "'c'" in records(run("score-run", "--session", "c", input=text))[0]["notes"][0]


def test_a_zone_west_of_greenwich():
    assert records(run("score-run", "--tz", "-05:00", input=Log().run("a").text))[0]["started_at"].endswith("-05:00")


def test_a_prefixed_slice_pasted_after_a_plain_one():
    log = Log()
    plain = log.run("a").run("b").take()
    pasted = "".join(f"Mar 02 08:00:00 shed hermes[42]: {line}\n" for line in log.run("c").lines)
    assert [record["session_id"] for record in score_text(plain + pasted)] == ["a", "b", "c"]


def test_backups_as_a_shell_lists_them(tmp_path):
    logs = tmp_path / "profiles" / "docs" / "logs"
    logs.mkdir(parents=True)
    log = Log()
    (logs / "agent.log.2.gz").write_bytes(gzip.compress(log.start("a").take().encode()))
    (logs / "agent.log.1").write_text(log.reply("a").take())
    (logs / "agent.log").write_text(log.end("a").take())
    (record,) = records(run("score-run", *sorted(logs.iterdir())))
    assert (record["status"], record["profile"], record["input_tokens"]) == ("complete", "docs", 5000)


def test_wrong_use_is_exit_2_and_prints_no_record(tmp_path):
    good = CASES["0.19/no-usage"]
    for args, cause in [
        ([good, tmp_path / "absent.log"], "absent.log: No such file"),
        ([tmp_path], "Is a directory"),
        ([good, "--tz", "Mars/Olympus"], "unknown time zone 'Mars/Olympus'"),
        ([good, "--config", tmp_path / "none.yaml"], "none.yaml"),
    ]:
        done = run("score-run", *args, code=2)
        assert (done.stdout, cause in done.stderr) == ("", True), done.stderr


def test_it_judges_by_the_collectors_config(tmp_path):
    (tmp_path / "eval").mkdir()
    (tmp_path / "eval" / "config.yaml").write_text("agent_types:\n  chat: {match: {platform: cli}}\n")
    done = run("score-run", input=Log().run("a").text, env={"HERMES_HOME": str(tmp_path)})
    assert records(done)[0]["agent_type"] == "chat"


def test_it_runs_on_a_bare_python():
    command = [sys.executable, "-S", "-m", "hermes_eval.score_run", CASES["0.19/cron-twice"]]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, check=True)
    assert [record["agent_type"] for record in records(done)] == ["cron:daily-digest"] * 2


@pytest.mark.parametrize("data", [b"", b"\n\n", b"hello", b"\x1f\x8bnot gzip", bytes(range(256)), b"\xff\xfe\x00"])
def test_input_with_no_run(data):
    (record,) = records(run("score-run", input=data))
    assert (record["status"], record["run_id"], record["failed"]) == ("incomplete", None, False)
    assert record["notes"]


def test_a_line_that_is_not_understood():
    text = Log().run("a").text.replace("#2: model=m1 provider=custom in=", "#2: model=m1 provider=custom prompt=")
    (record,) = score_text(text)
    assert (record["status"], record["input_tokens"]) == ("incomplete", 5000)
    assert "'API call #'" in record["notes"][0]


def test_a_truncated_gzip_gives_what_it_has():
    log = Log()
    for number in range(300):
        log.run(f"s{number}")
    found = score_text(gzip.compress(log.text.encode())[:-500])
    assert 200 < len(found) < 300
    assert "a gzip file ends early" in found[-1]["notes"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_huge_line_is_skipped_in_bounded_memory(pack):
    log = Log()
    before, after = log.start("a").reply("a").take(), log.tool("a").reply("a").end("a").take()
    file = io.BytesIO(pack(before.encode() + b"x" * 40_000_000 + b"\n" + after.encode()))
    tracemalloc.start()
    (record,) = score_files(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (record["api_calls"], record["tool_calls"], record["outcome"]) == (2, 1, "completed")
    assert record["notes"] == ["a line longer than 2 MiB was skipped"]
    assert peak < 10_000_000


def test_a_long_line_within_the_limit_is_read():
    (record,) = score_text(Log().start("a").reply("a").tool_error("a", "x" * 1_500_000).end("a").text)
    assert (record["tool_errors"], record["notes"]) == (1, [])


def test_dead_runs_are_buried_in_a_long_log():
    log = Log().start("killed")
    for number in range(4700):
        log.start(f"s{number}", after=0.01).end(f"s{number}")
    found = score_text(log.text)
    assert (len(found), found[0]["session_id"], found[0]["failed_reasons"]) == (4701, "killed", ["no_ending"])


LINES = sorted({line for path in CASES.values() for line in path.read_bytes().split(b"\n")})


@given(st.lists(st.tuples(st.sampled_from(LINES), st.integers(0, 600), st.binary(max_size=3)), max_size=40))
def test_any_mix_of_damaged_lines_gives_valid_records(picks):
    for record in score_text(b"\n".join(line[:at] + junk + line[at + 1 :] for line, at, junk in picks)):
        validate("run", record)


@pytest.mark.slow
def test_a_long_log_and_then_stdin(tmp_path):
    log = Log()
    for number in range(7000):
        log.run(f"s{number}", number)
    (tmp_path / "long.log").write_text(log.text + "x" * 3_000_000)
    done = run("score-run", tmp_path / "long.log", "-", input=Log("2027-01-01").run("piped").text)
    found = records(done)
    assert found[:-2] == score_files(tmp_path / "long.log")[:-1]
    assert [record["input_tokens"] for record in found] == [*range(0, 14000, 2), 10000]
    assert found[-1]["notes"] == ["a line longer than 2 MiB was skipped"]


def test_version():
    assert run("score-run", "--version").stdout.split()[-1] == run("hermes-eval", "--version").stdout.split()[-1]


def test_the_script_and_the_module_print_the_same_plain_ascii():
    paths = [CASES["0.19/awkward-text"], CASES["0.19/cron-twice"]]
    module = subprocess.check_output([sys.executable, "-m", "hermes_eval.score_run", *paths], text=True)
    assert run("score-run", *paths).stdout == module
    assert module.isascii() and "失败" in json.loads(module.partition("\n")[0])["errors"][0]["text"]
