import csv
import io
import stat

import pytest
from prometheus_client.parser import text_string_to_metric_families

from hermes_eval.export.csv import COLUMNS
from hermes_eval.export.prometheus import FAMILIES
from tests.support.programs import ROOT

from .stores import HOSTILE, REGRESSED, TOOL_ERRORS, ended, record, write


def samples(text):
    found = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert len({(sample.name, str(sample.labels)) for sample in found}) == len(found)
    assert all(sample.timestamp is None for sample in found)
    return found


def value(found, name, **labels):
    return [s.value for s in found if s.name == f"hermes_eval_{name}" and labels.items() <= s.labels.items()]


def test_prometheus_has_the_figures_of_the_report(demo):
    text = demo.text("export", "prometheus")
    found, report = samples(text), demo.json("report")
    assert text.count("# TYPE") == len(FAMILIES)
    assert sum(value(found, "runs_total")) == report["total"]["runs"]
    for row in report["agent_types"]:
        job = {"agent_type": row["agent_type"]}
        assert value(found, "runs_total", result="ended_badly", **job) == [row["ended_badly"]]
        assert value(found, "runs_total", result="tool_errors", **job) == [row["finished_with_tool_errors"]]
        assert value(found, "run_wall_seconds", quantile="0.9", **job) == [row["metrics"]["wall_s"]["p90"]]
        assert value(found, "cost_total", **job) == [row["cost"]]
    kinds = [problem["kind"] for problem in demo.json("check", code=1)["problems"]]
    assert value(found, "problems", kind="missing") == [kinds.count("missing")] != [0]


def test_prometheus_labels_stay_text_and_unknown_figures_have_no_sample(me):
    me.store([record(agent_type=HOSTILE + "\\", input_tokens=None)])
    found = samples(me.text("export", "prometheus"))
    assert value(found, "runs_total", result="ok", agent_type=HOSTILE.replace("\x1b", "\\x1b") + "\\") == [1]
    assert value(found, "run_input_tokens") == []


def test_csv(me):
    formulas = [HOSTILE, "+1", "-1", "@x", " \t=1"]
    runs = [record(9000, input_tokens=None, models=["a", "b"], **ended()), record(8000, **TOOL_ERRORS)]
    me.store(runs + [record(agent_type=name) for name in formulas])
    first, second, *rest = csv.DictReader(io.StringIO(me.text("export", "csv")))
    assert (first["input_tokens"], first["models"], first["result"]) == ("", "a; b", "ended_badly")
    assert (second["input_tokens"], second["failed"], second["tools"]) == ("10000", "true", '{"read_file":3}')
    assert [row["agent_type"][0] for row in rest] == ["'"] * len(formulas)
    assert set(record()) - set(first) == {"schema"}


@pytest.mark.parametrize(("command", "mode"), [("export csv", 0o600), ("export prometheus", 0o644), ("panel", 0o600)])
def test_files_are_replaced_whole_and_data_is_never_overwritten(me, tmp_path, command, mode):
    me.store([record()])
    out, command = tmp_path / "out", command.split()
    me.run(*command, "--out", out)
    first = out.stat()
    assert stat.S_IMODE(first.st_mode) == mode
    with out.open():  # so that the inode cannot be reused
        me.run(*command, "--out", out, "--mode", "640")
        me.run(*command, "--out", out)
        assert (stat.S_IMODE(out.stat().st_mode), out.stat().st_ino != first.st_ino) == (0o640, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "out"]
    assert "not overwritten" in me.refused(*command, "--out", me.file)
    assert "No such file" in me.refused(*command, "--out", tmp_path / "nowhere" / "out")
    assert "directory" in me.refused(*command, "--out", tmp_path)


def test_the_docs_name_every_family_and_column():
    """The metrics themselves, and so their summaries, are listed once, with the record."""
    pages = "".join((ROOT / "docs/reference" / name).read_text() for name in ("metrics-and-csv.md", "record.md"))
    families = [name for name, (kind, _) in FAMILIES.items() if kind != "summary"]
    assert [name for name in (*families, *COLUMNS) if f"`{name}`" not in pages] == []


@pytest.mark.parametrize("filters", [[], ["--type", "cli"]])
def test_no_amendment_makes_a_counter_fall(me, filters):
    def counters():
        found = samples(me.text("export", "prometheus", *filters))
        return {(s.name, str(s.labels)): s.value for s in found if s.name.endswith(("_total", "_sum", "_count"))}

    me.configure("prices: {local: {input: 3, output: 15}}")
    me.store([run := record(degraded=True, wall_s=None, output_tokens=None, **ended("unknown"), **REGRESSED)])
    good = record(run_id=run["run_id"])
    amendments = [good, good | {"input_tokens": 5}, good | ended(), good | {"profile": "ops", "agent_type": "kanban"}]
    before = counters()
    for count in range(1, len(amendments) + 1):
        write(me.home / "eval" / "amendments.jsonl", amendments[:count])
        after = counters()
        assert [series for series in before if after.get(series, -1) < before[series]] == []
        before = after
    found = samples(me.text("export", "prometheus"))
    assert value(found, "runs_total", result="ok") == [1, 1]
    assert value(found, "runs_total", result="ended_badly") == [1, 0]
