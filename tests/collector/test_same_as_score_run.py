"""Whatever form the log's files have, `collect` stores the runs that `score-run` prints."""

import bz2
import gzip
import lzma
import re
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_eval import score_files
from tests.support.logs import Log

from .home import FakeHome, comparable
from .test_exactly_once import PIECES, one_log

STAMP = re.compile(r"(?m)^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d),(\d{3})")
SPELLINGS = {
    "as written": lambda text: text,
    "ISO times": lambda text: STAMP.sub(r"\1T\2.\3", text),
    "journalctl": lambda text: re.sub(r"(?m)^(?=.)", "May 01 03:00:00 box hermes[7]: ", text),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "colours": lambda text: text.replace(" INFO ", " \x1b[32mINFO\x1b[0m "),
}
SPELLING = st.sampled_from(sorted(SPELLINGS))
ENCODING = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
NAMES = st.lists(st.sampled_from(sorted(PIECES)), min_size=1, max_size=3, unique=True)


def assert_same_runs(home, paths):
    home.age(86400)
    home.collect()
    printed = score_files(paths, finished=True)
    runs = [record for record in printed if record["started_at"] or record["ended_at"] or record["api_calls"]]
    assert comparable(home.records()) == comparable(runs)  # stray lines are printed, but not stored


@settings(max_examples=80)
@given(NAMES, SPELLING, ENCODING, st.lists(st.floats(0, 1), max_size=5))
def test_a_log_that_grows_in_any_spelling_and_encoding(names, spelling, encoding, shares):
    data = SPELLINGS[spelling](one_log(names).decode()).encode(encoding)
    with tempfile.TemporaryDirectory() as folder, mock.patch("os.fsync"):
        home = FakeHome(Path(folder))
        for share in sorted(shares):
            home.log.write_bytes(data[: int(share * len(data))])
            home.collect()
        home.log.write_bytes(data)
        assert_same_runs(home, [home.log])


@settings(max_examples=80)
@given(NAMES, SPELLING, ENCODING, st.sampled_from([gzip, bz2, lzma]), st.floats(0.01, 1))
def test_a_backup_that_is_compressed_and_perhaps_cut_short(names, spelling, encoding, packer, share):
    data = packer.compress(SPELLINGS[spelling](one_log(names).decode()).encode(encoding))
    with tempfile.TemporaryDirectory() as folder, mock.patch("os.fsync"):
        home = FakeHome(Path(folder))
        home.write(data[: int(share * len(data))], "agent.log.1.gz")
        home.write(Log("2026-06-01").run("later").text)
        assert_same_runs(home, [home.log.with_name("agent.log.1.gz"), home.log])
