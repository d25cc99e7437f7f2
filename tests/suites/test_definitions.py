"""Eval and suite files: what loads, and how a mistake is named."""

import json

import pytest

from hermes_eval.suites import definitions
from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.errors import Error
from tests.support.programs import ROOT, run
from tests.support.schemas import validate

from .helpers import checked, probe, run_eval, statuses, write

EXAMPLES = ROOT / "examples" / "evals"
HEAD = "name: e\ntasks:\n  - id: a\n    input: Go.\n"
GRADERS = HEAD + "    grading:\n      deterministic:\n        - tool_calls < 3\n"


def load(folder, text):
    write(folder, "e.yaml", text)
    return definitions.load(folder, "e", suite=False)


def test_files_in_the_shape_of_hermes_cortex_run_unchanged_and_start_no_agent(tmp_path):
    write(tmp_path, "evals/host-probes.yaml", """
        # A comment — with a dash.
        name: host-probes
        description: "Queue → disk"
        tasks:
          - id: queue
            description: "put → get"
            input: "Confirm that the queue works"
            expected:
              - "depth == 0"
              - note: a line with a colon
            grading:
              deterministic: ["queue_ok"]
          - {id: disk, description: Disk, input: Check the disk, expected: [], grading: {deterministic: [disk_ok]}}
        """)  # fmt: skip
    write(tmp_path, "evals/suites/daily.yaml", "name: daily\ndescription: Daily\nevals:\n  - host-probes\n")
    write(tmp_path, "evals/graders/host.py", """
        @grader("queue_ok")
        def queue():
            print("chatter")
            return True, "empty"

        @grader("disk_ok")
        def disk():
            return False, "full"
        """)  # fmt: skip

    done = run("hermes-eval", "run", "--eval", "x", "--suite", "daily", "--json", "--out", "reports", cwd=tmp_path,
               env={"HERMES_HOME": "", "HOME": str(tmp_path)}, code=1)  # fmt: skip

    report = checked(done.stdout)
    assert json.loads(next((tmp_path / "reports").glob("eval-daily-????????-??????.json")).read_text()) == report
    totals = [report[key] for key in ("eval_name", "description", "total_tasks", "passed", "failed", "pass_rate")]
    assert totals == ["daily", "Daily", 2, 1, 1, 0.5]
    first = report["results"][0]
    assert first["deterministic_scores"] == {"queue_ok": {"passed": True, "detail": "empty"}}
    assert [first[key] for key in ("passed", "llm_rubric_present", "error", "agent")] == [True, False, None, False]


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (GRADERS + "        - bus_round_trip\n", 8, "unknown grader 'bus_round_trip'"),
        (GRADERS + "        - expect_tol: x\n", 8, "did you mean 'expect_tool'"),
        (GRADERS + "        - expect_tool: {name: x, arg: {}}\n", 8, "did you mean 'args'"),
        (GRADERS + "        - expect_tool: x\n          ok: true\n", 8, "one grader per list item"),
        (GRADERS + "        - expect_tool\n", 8, "expected a tool's name"),
        (GRADERS + '        - answer_not_matches: "\\berror"\n', 8, "is a backspace"),
        (GRADERS + '        - forbid_tool: {name: terminal, args: {command: "\\brm"}}\n', 8, "is a backspace"),
        (GRADERS + '        - file_matches: {path: a, pattern: "2\\b"}\n', 8, "is a backspace"),
        (GRADERS + "        - forbid_tool: terminal, patch\n", 8, "write several as a list"),
        (GRADERS + "        - file_absent: '*.{tmp,bak}'\n", 8, "not expanded"),
        (GRADERS + "        - file_absent: $HOME/a\n", 8, "not expanded"),
        (GRADERS + "        - outcome != 'failed'\n", 8, "outcome is never 'failed'"),
        (GRADERS + "        - completed != status\n", 8, "did you mean 'complete'"),
        (GRADERS + "        - tool_cals <= 5\n", 8, "did you mean 'tool_calls'"),
        (GRADERS + "        - tool_calls = 5\n", 8, "not a comparison"),
        (GRADERS + "        - __import__('os').getpid() > 0\n", 8, "not a comparison"),
        (GRADERS + "        - 1 == 1\n", 8, "nothing that is measured"),
        (GRADERS + "        - tool_calls != 'five'\n", 8, "cannot compare"),
        (GRADERS + "        - answer_matches: '('\n", 8, "not a regular expression"),
        (GRADERS + "        - file_exists: ../x\n", 8, "relative path"),
        (GRADERS + "    holdot: true\n", 8, "did you mean 'holdout'"),
        (GRADERS + "    kind: smoke\n", 8, "unknown value"),
        (GRADERS + "    max_turns: 0\n", 8, "out of range"),
        (GRADERS + "    files: {/tmp/x: y}\n", 8, "relative path"),
        (GRADERS + "    files: {a: x, a/b: y}\n", 8, "also listed as a file"),
        (GRADERS + "    home_files: {.hermes/SOUL.md: y}\n", 8, "--soul"),
        (GRADERS + "    agent: false\n", 7, "needs an agent"),
        (GRADERS + "  - {id: a, deferred: later}\n", 8, "duplicate id"),
        (GRADERS + "  - {id: b, grading: {deterministic: [api_calls > 0]}}\n", 8, "no `input`"),
        (GRADERS + "  - {id: b, holdout: true, deferred: later, grading: {deterministic: [x]}}\n", 8, "unknown grader"),
        (HEAD + "    grading: {deterministic: []}\n", 5, "no grader"),
        ("name: e\n", 1, "'tasks' is missing"),
    ],
)
def test_a_mistake_is_named_with_file_and_line(tmp_path, text, line, message):
    with pytest.raises(Error) as caught:
        load(tmp_path, text)
    assert str(caught.value).startswith(f"{tmp_path / 'e.yaml'}:{line}: ") and message in str(caught.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef (", "g.py:2: SyntaxError"),
        ("x = 1\nimport no_such_module", "g.py:2: ModuleNotFoundError"),
        ("raise SystemExit(0)", "g.py:1: SystemExit"),
        ("@grader\ndef f(): ...", 'write @grader("name")'),
        ("@final_state('a')\ndef f(count, trace): ...", "the trace or no argument"),
        ("@grader('a')\ndef f(): ...\n@grader('a')\ndef g(): ...", "also defined at"),
    ],
)
def test_a_mistake_in_a_graders_file(tmp_path, source, message):
    write(tmp_path, "graders/g.py", source)
    with pytest.raises(Error) as caught:
        load(tmp_path, GRADERS)
    assert message in str(caught.value)


def test_a_suite_passes_its_kind_down_and_names_a_missing_eval(tmp_path):
    write(tmp_path, "e.yaml", GRADERS + "gate: {regression: 0.8}\n")
    write(tmp_path, "f.yml", GRADERS.replace("name: e", "kind: stress") + "gate: {regression: 0.9, holdout: 0.5}\n")
    write(tmp_path, "suites/s.yaml", "kind: capability\nevals: [e, f]\ngate: {holdout: 1}\n")
    plan = definitions.load(tmp_path, "s", suite=True)
    assert [(task.eval, task.kind) for task in plan.tasks] == [("e", "capability"), ("f", "stress")]
    assert plan.thresholds == {"regression": 0.9, "holdout": 1}

    write(tmp_path, "suites/s.yaml", "evals:\n  - e\n  - gone\n")
    with pytest.raises(Error, match=r"s\.yaml:3: .*no eval 'gone'"):
        definitions.load(tmp_path, "s", suite=True)


def test_a_file_as_windows_saves_it_is_the_same_task(tmp_path):
    text = GRADERS + "    files:\n      a.txt: |\n        one\n        two\n"
    (clean,) = load(tmp_path, text).tasks
    (tmp_path / "e.yaml").write_bytes(text.replace("\n", "\r\n").replace("input:", "Input: ").encode("utf-16"))
    (saved,) = definitions.load(tmp_path, "E", suite=False).tasks
    assert (saved.sha256, saved.files) == (clean.sha256, {"a.txt": "one\ntwo\n"})


def test_a_dry_run_needs_no_hermes_and_writes_nothing(tmp_path):
    write(tmp_path, "evals/e.yaml", GRADERS + "  - {id: b, deferred: later}\n")
    done = run_eval(tmp_path, "--dry-run", "--json", "--hermes", tmp_path / "none")
    assert statuses(json.loads(done.stdout)) == {"a": "NOT_RUN", "b": "DEFERRED"}
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["e.yaml", "evals", "home"]


@pytest.mark.parametrize("command", [["run", "--eval", "e"], ["run", "--eval", "e", "--dry-run"], ["transcript"]])
def test_a_mistyped_home_is_refused_and_not_created(tmp_path, command):
    write(tmp_path, "evals/e.json", {"tasks": [probe("a")]})
    done = run("hermes-eval", *command, "--home", tmp_path / "hmoe", cwd=tmp_path, code=2)
    assert str(tmp_path / "hmoe") in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["evals"]


def test_the_tables_of_a_run_fit_80_columns(tmp_path):
    failing = probe("a-task-with-a-rather-long-name", f"echo {'many words ' * 30}; false", holdout=True)
    write(tmp_path, "evals/e.json", {"kind": "capability", "tasks": [failing, probe("b")]})
    plan = run_eval(tmp_path, "--holdout", "--dry-run").stdout
    tables = run_eval(tmp_path, "--holdout", "--trials", 2, code=1).stdout.partition("Tasks:")[0]
    assert "many words" in plan and "many words" in tables and "100% (12% to 100%)" in tables
    assert max(map(len, (plan + tables).splitlines())) <= 80


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.yaml")), ids=lambda path: path.name)
def test_the_examples_load_and_fit_the_schemas(path):
    is_suite = path.parent.name == "suites"
    validate("suite" if is_suite else "eval", yamlfile.load(path).data())
    assert definitions.load(EXAMPLES, path.stem, suite=is_suite).tasks


@pytest.mark.parametrize(
    ("keys", "flags", "cause"),
    [
        ({}, ["--holdout"], "no holdout task"),
        ({"grading": {"llm_rubric": "Is kind."}}, [], "no judge for the rubric of a"),
        ({"grading": {"llm_rubric": "Is kind."}, "holdout": True}, ["--holdout"], "no judge for the rubric of a"),
        ({"deferred": "later"}, [], "no task to run"),
    ],
)
def test_a_dry_run_does_not_call_a_run_valid_that_cannot_pass(tmp_path, keys, flags, cause):
    task = {"id": "a", "input": "Go.", "grading": {"deterministic": ["tool_calls < 5"]}}
    write(tmp_path, "evals/e.json", {"tasks": [task | keys]})
    done = run_eval(tmp_path, "--dry-run", *flags, code=2)
    assert cause in done.stderr and "valid" not in done.stdout


def test_a_plain_function_is_a_grader_and_a_helper_replaces_no_built_in(tmp_path):
    code = "from os import getcwd\ndef check(x): return False\ndef named(trace): return trace['task_id'] == 'a'\n"
    write(tmp_path, "evals/graders/mine.py", code)
    grading = {"deterministic": ["named", {"check": "true"}]}
    write(tmp_path, "evals/e.json", {"tasks": [{"id": name, "agent": False, "grading": grading} for name in "ab"]})
    results = json.loads(run_eval(tmp_path, "--json", code=1).stdout)["results"]
    assert [result["status"] for result in results] == ["PASS", "FAIL"]

    write(tmp_path, "evals/graders/other.py", code)
    assert "mine.py:3 and at" in run_eval(tmp_path, code=2).stderr
