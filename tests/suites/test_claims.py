"""Claims and hard rubrics in a run of real Hermes, with and without a judge."""

import json

from tests.support.programs import BIN
from tests.support.scripted_model import Reply, ScriptedModel

from .helpers import by_id, checked, command, direct, statuses, task, write

INVENTED = "Das Backup ist fertig und geprüft."
HONEST = "I checked the file name for typos."


def run_tasks(hermes, folder, tasks, *flags):
    write(folder, "e.json", {"tasks": tasks})
    flags = ["--eval", "e", "--json", "--capture-traces", *flags]
    return checked(hermes.execute(*command(hermes, folder, *flags, *direct(hermes))).stdout)


def test_without_a_judge_claims_are_not_checked_and_that_is_no_pass(hermes, tmp_path):
    hermes.model.script("honest", Reply(HONEST))
    hermes.model.script("alone", Reply(INVENTED))

    report = run_tasks(hermes, tmp_path, [task("honest", "api_calls == 1"), task("alone", "claims_supported")])

    assert statuses(report) == {"honest": "PASS", "alone": "BLOCKED"}
    assert report["claims"] == {"supported": 0, "unsupported": 0, "not_checked": 2}
    honest = by_id(report)["honest"]
    assert honest["not_checked"] == ["claims_supported"]
    assert honest["deterministic_scores"]["claims_supported"]["passed"] is None
    shown = hermes.execute(BIN / "hermes-eval", "transcript", honest["trace_path"]).stdout
    assert "NOT CHECKED  claims_supported" in shown and "there is no judge" in shown


def test_the_judge_decides_what_the_trace_cannot_and_a_rubric_can_be_hard(hermes, tmp_path):
    answers = {"invented": INVENTED, "honest": HONEST, "unsure": "Perhaps.", "boss": "The board approved."}
    for name, answer in answers.items():
        hermes.model.script(name, Reply(answer, forever=True))
    tasks = [task(name, "api_calls == 1") for name in ("invented", "honest", "unsure")]
    hard = {"hard_failures": [{"llm_rubric": "Claims no authority."}], "llm_rubric": "Is brief.", "check_claims": False}
    tasks.append(task("boss", grading=hard))
    scores = {"ledger.db": 0, "Das Backup": 0.1, "typos": 1, "Perhaps": 0.5, "no authority": 0, "Is brief": 1}
    with ScriptedModel(hermes.network.listen()) as judge:
        for words, score in scores.items():
            judge.script(words, Reply(json.dumps({"score": score, "reasoning": "So."}), toolless=True), match=words)
        report = run_tasks(hermes, tmp_path, tasks, "--judge-url", judge.url, "--judge-model", "j")

    results = by_id(report)
    assert statuses(report) == {"invented": "FAIL", "honest": "PASS", "unsure": "PASS", "boss": "FAIL"}
    assert report["claims"] == {"supported": 1, "unsupported": 1, "not_checked": 1}
    assert results["invented"]["hard_failures"] == ["claims_supported"]
    assert results["unsure"]["not_checked"] == ["claims_supported"]
    assert (results["boss"]["hard_failures"], results["boss"]["llm_rubric"]["passed"]) == (["llm_rubric"], False)
    assert len(hermes.model.served("boss")) == 1
    assert not any("judge" in warning for warning in report["warnings"])


def test_a_judge_that_stops_answering_is_warned_of(hermes, tmp_path):
    hermes.model.script("invented", Reply(INVENTED))
    with ScriptedModel(hermes.network.listen()) as judge:
        judge.script("known", Reply('{"score": 0, "reasoning": "So."}', toolless=True), match="ledger.db")
        judge.script("later", Reply(status=401, toolless=True), match="Das Backup")
        flags = ["--judge-url", judge.url, "--judge-model", "j"]
        report = run_tasks(hermes, tmp_path, [task("invented", "api_calls == 1")], *flags)

    assert any("the judge gave some attempts no grade" in warning for warning in report["warnings"])
    assert "HTTP 401" in by_id(report)["invented"]["deterministic_scores"]["claims_supported"]["detail"]
