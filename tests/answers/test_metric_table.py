"""A further row in the table of metrics reaches every answer with no other edit."""

import csv
import json
import shutil
import subprocess
import sys

import pytest

from tests.support.programs import ROOT

from .stores import DAY, record

ROW = 'Metric("idle_s", "idle time", "seconds", "sum", "Time that a run waited.", headline=True)'


@pytest.mark.slow
def test_a_further_metric_shows_up_everywhere(me, tmp_path):
    package = shutil.copytree(ROOT / "hermes_eval", tmp_path / "hermes_eval")
    table = package / "record.py"
    table.write_text(table.read_text().replace(")\nMETRICS_BY_NAME", f"{ROW})\nMETRICS_BY_NAME"))
    me.store([record(step * DAY / 2 + 60, idle_s=600 if step < 10 else 120) for step in range(30)])

    def printed(*args):
        command = [sys.executable, "-c", "from hermes_eval.cli import main; main()", *args, "--home", me.home]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    assert json.loads(printed("report", "--json"))["agent_types"][0]["metrics"]["idle_s"]["median"] == 120
    assert all(words in printed("report", "--all") for words in ("Idle time", "2m / 10m"))
    assert "worse: idle time" in printed("compare", "--at", "5d")
    assert "Idle time, median</dt><dd>2m" in printed("panel", "--out", "-")
    assert "# HELP hermes_eval_run_idle_seconds Time that a run waited." in printed("export", "prometheus")
    header, oldest, *_ = csv.reader(printed("export", "csv").splitlines())
    assert (header[-1], oldest[-1]) == ("idle_s", "120")
    assert header[:-1] == me.text("export", "csv").splitlines()[0].split(",")
