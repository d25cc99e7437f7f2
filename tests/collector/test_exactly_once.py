"""However the log is cut and rotated, and wherever the collector dies, each run is stored once with its figures."""

import contextlib
import os
import random
import re
import resource
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_eval import score_text
from tests.support.logs import CASES, RECORDED, Log
from tests.support.programs import BIN, run, until

from .home import FakeHome, comparable

ODD = (
    Log()
    .start("odd")
    .reply("odd")
    .tool_error("odd", "it said\n2026-01-01 00:00:00,000 INFO x: tool terminal completed (0.01s, 5 chars)")
    .end("odd", "local_processing_error(two\nlines)")
)
PIECES = {name: CASES[name].read_bytes() for name in RECORDED} | {"odd": ODD.text.encode()}
CRON = "cron_j1_20260302_080000"
LATE = (
    Log().cron("Running job 'digest' (ID: j1)").run(CRON, platform="cron").cron("Job 'digest' completed successfully")
)
LATE.start("w", "work kanban task t_1").reply("w").end("w").cron("Job 'j1': delivery error: refused", "ERROR", after=30)
LATE.start("w", "[Continuing toward this kanban task", history=2, after=200).reply("w").end("w")
LATE.start("slow").reply("slow").tool(None, took=14400).tool("slow").reply("slow").end("slow")
PIECES["late"] = LATE.text.encode()
PIECES["doubled"] = CASES["modelled/every-line-written-twice"].read_bytes()


def one_log(names):
    """Return the cases one after the other, a day apart."""
    return b"".join(
        re.sub(rb"(?m)^2026-(?!01-01)\d\d-\d\d ", b"2026-05-%02d " % day, PIECES[name])
        for day, name in enumerate(names, 1)
    )


def truth(data):
    return comparable(score_text(data, profile="default", finished=True))


class Killed(BaseException):
    pass


def die_in_a_pass(home, calls):
    """Stop at the n-th write or rename; a write gets half-way."""
    real_write, real_replace, left = os.write, os.replace, [calls]

    def write(descriptor, data):
        left[0] -= 1
        if left[0] < 0:
            real_write(descriptor, data[: len(data) // 2])
            raise Killed
        return real_write(descriptor, data)

    def replace(*paths):
        left[0] -= 1
        if left[0] < 0:
            raise Killed
        real_replace(*paths)

    with mock.patch("os.write", write), mock.patch("os.replace", replace), contextlib.suppress(Killed):
        home.collect()


ACTIONS = {
    "collect": FakeHome.collect,
    "collect a day later": lambda home: (home.age(86400), home.collect()),
    "delete the amendments": lambda home: home.amendments.unlink(missing_ok=True),
    "rename": FakeHome.rotate,
    "copy and truncate": lambda home: home.rotate(copy=True),
    "delete the state": lambda home: (home.eval / "state.json").unlink(missing_ok=True),
    "damage the state": lambda home: home.eval.exists() and (home.eval / "state.json").write_text('{"schema": 1'),
    "tear the last line": lambda home: (
        home.store.exists() and os.truncate(home.store, max(home.store.stat().st_size - 9, 0))
    ),
    **{f"die at {calls}": lambda home, calls=calls: die_in_a_pass(home, calls) for calls in range(3)},
}
STEP = st.tuples(
    st.floats(0, 1),
    st.lists(st.sampled_from([*["collect", "collect a day later"] * 3, *ACTIONS]), min_size=1, max_size=3),
)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(sorted(PIECES)), min_size=1, max_size=4, unique=True), st.lists(STEP, max_size=12))
@pytest.mark.slow
def test_any_cuts_rotations_and_deaths(names, steps):
    data, written = one_log(names), 0
    with tempfile.TemporaryDirectory() as folder, mock.patch("os.fsync"):
        home = FakeHome(Path(folder))
        for share, actions in sorted(steps):
            home.write(data[written : (written := int(share * len(data)))])
            for action in actions:
                ACTIONS[action](home)
        home.write(data[written:])
        home.collect()
        home.age(86400)
        home.collect()
        assert comparable(home.records()) == truth(data)


@pytest.mark.parametrize("name", sorted(PIECES))
@pytest.mark.slow
def test_a_pass_after_every_line(home, name):
    """And a day of silence too, after which each open run is stored as dead."""
    with mock.patch("os.fsync"):
        for line in PIECES[name].splitlines(keepends=True):
            home.write(line)
            home.age(86400)
            home.collect()
    home.age(86400)
    home.collect()
    assert comparable(home.records()) == truth(PIECES[name])


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["write"] * 4 + ["rotate", "collect"])), max_size=80))
def test_several_writers_that_keep_their_renamed_file(steps):
    """Up to 0.15 each process rotates by itself, and the others go on writing to what is now a backup."""
    log, counts, written = Log(), [0, 0, 0], ""
    lines = [log.start, log.reply, log.tool, log.reply, log.end]
    with tempfile.TemporaryDirectory() as folder, mock.patch("os.fsync"), contextlib.ExitStack() as stack:
        home = FakeHome(Path(folder))
        files = [stack.enter_context(home.log.open("ab", buffering=0)) for _ in counts]
        for writer, action in steps:
            if action == "rotate":
                home.rotate()
                files[writer] = stack.enter_context(home.log.open("ab", buffering=0))
            elif action == "collect":
                home.collect()
            else:
                text = lines[counts[writer] % 5](f"w{writer}-{counts[writer] // 5}").take()
                files[writer].write(text.encode())
                counts[writer], written = counts[writer] + 1, written + text
        home.age(86400)
        home.collect()
        assert comparable(home.records()) == (truth(written) if written else [])


def many_runs(count):
    log = Log()
    for number in range(count):
        log.run(f"s{number}", 5000 + number)
    return log.text.encode()


def start_collector(home, *args, **options):
    command = [BIN / "hermes-eval", "collect", "--home", home.root, *args]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)


@pytest.mark.slow
def test_real_collectors_in_pairs_killed_as_they_write(home):
    data, chance, killed = many_runs(8000), random.Random(1), 0
    cuts = sorted(chance.sample(range(len(data)), 7))
    for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
        size = home.store.stat().st_size if home.store.exists() else 0
        home.write(data[start:end])
        pair = [start_collector(home), start_collector(home)]
        while all(one.poll() is None for one in pair) and not (
            home.store.exists() and home.store.stat().st_size > size
        ):
            time.sleep(0.001)
        for one in pair:
            one.kill()
            killed += one.wait() == -signal.SIGKILL
        home.rotate(copy=chance.random() < 0.5)
    assert [one.wait() for one in [start_collector(home) for _ in range(3)]] == [0, 0, 0]
    assert killed >= 4
    assert comparable(home.records()) == truth(data)
    assert sorted(path.name for path in home.eval.iterdir() if path.suffix != ".torn") == [
        "eval.jsonl",
        "state.json",
        "status.json",
    ]


def test_a_real_watcher_beside_a_log_that_rotates_fast(home):
    data, watcher = many_runs(300), start_collector(home, "--watch")
    try:
        until(home.store.exists)
        for number, line in enumerate(data.splitlines(keepends=True)):
            home.write(line)
            if number % 37 == 0:
                home.rotate(copy=number % 2)
                time.sleep(0.04)
        until(lambda: home.store.read_bytes().count(b"\n") == 300)
        late = home.root / "profiles" / "late" / "logs"
        late.mkdir(parents=True)
        (late / "agent.log").write_text(Log().run("late").text)
        until(lambda: b'"profile":"late"' in home.store.read_bytes())
    finally:
        watcher.terminate()
    assert watcher.wait() == 0
    assert comparable(home.records()[:-1]) == truth(data)


@pytest.mark.parametrize("room", [0, 200, 5000])
def test_a_disk_with_no_room(home, room):
    data = many_runs(50)
    home.write(data[:3000])
    home.collect()
    home.write(data[3000:])
    before, limit = home.store.read_bytes(), home.store.stat().st_size + room
    done = run(
        "hermes-eval", "collect", "--home", home.root, code=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )  # fmt: skip
    assert "eval.jsonl: File too large" in done.stderr
    assert home.store.read_bytes() == before
    home.collect()
    assert comparable(home.records()) == truth(data)


@pytest.mark.parametrize("name", ["0.19/cron-failure", "0.19/cron-inactivity-timeout", "0.19/compression-new-session"])
def test_lost_state_and_a_start_that_has_rotated_away(tmp_path, name):
    lines = PIECES[name].splitlines(keepends=True)
    for cut in range(1, len(lines)):
        home = FakeHome(tmp_path / str(cut))
        home.write(b"".join(lines[:cut]), "agent.log.1")
        home.write(b"".join(lines[cut:]))
        home.age(86400)
        home.collect()
        (home.eval / "state.json").unlink()
        home.log.with_name("agent.log.1").unlink()
        home.collect()
        assert comparable(home.records()) == truth(PIECES[name]), cut
