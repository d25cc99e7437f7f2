"""An entry's own `mode`, `overrides`, and the manifest's `tests`."""

import json

import pytest
from ruamel.yaml import YAML

from tests.support.schemas import validate

from .conftest import Turn

MANIFEST = """\
tools:
  write_file: {paths: {within: [/srv], never: ["**/.env"]}}
  cronjob: {action: allow, max_calls: 5}
  web_extract: {domains: {allow: [example.org]}}
limits: {tool_calls: 200, api_calls: 60}
overrides:
  - when: {job: Daily Digest}
    tools: {write_file: {paths: {within: [/var/digest]}}, cronjob_manage: deny}
  - when: {kind: [cron, kanban]}
    defaults: {write: deny}
    limits: {tool_calls: 40}
tests:
  - {tool: write_file, args: {path: /srv/x}, expect: allow}
  - {tool: write_file, args: {path: /srv/x}, kind: cron, expect: deny}
  - {tool: write_file, args: {path: x}, job: aaaaaaaaaaaa, cwd: /var/digest, expect: allow}"""


@pytest.fixture(autouse=True)
def jobs(profile):
    (profile.home / "cron").mkdir()
    listed = [{"id": "aaaaaaaaaaaa", "name": "daily digest"}, {"id": "bbbbbbbbbbbb", "name": "backup"}]
    (profile.home / "cron" / "jobs.json").write_text(json.dumps({"jobs": listed}))


def test_the_first_override_that_fits_is_laid_over_the_rest(profile, adapter):
    profile.write(MANIFEST)
    digest = Turn(profile, adapter, "cron_aaaaaaaaaaaa_20260601_030000")
    assert not digest.call("write_file", path="/var/digest/a") and not digest.call("memory")
    assert "paths.within" in digest.call("write_file", path="/srv/a")
    assert "paths.never" in digest.call("write_file", path="/var/digest/.env")
    assert "tools.cronjob" in digest.delegate().call("cronjob")
    line = profile.decisions()[-1]
    validate("decision", line)
    assert (line["kind"], line["job_id"], line["override"]) == ("cron", "aaaaaaaaaaaa", 0)
    assert "defaults.write" in Turn(profile, adapter, "cron_bbbbbbbbbbbb_20260601_030000").call("memory")


def test_a_worker_is_told_by_its_card_and_a_chat_is_not_cron_after_a_job(profile, adapter, monkeypatch):
    profile.write(MANIFEST)
    monkeypatch.setenv("HERMES_CRON_SESSION", "1")
    assert not Turn(profile, adapter).call("memory")
    monkeypatch.setenv("HERMES_KANBAN_TASK", "t_1")
    assert Turn(profile, adapter).call("memory")


def test_overrides_outlive_a_broken_edit(profile):
    profile.write(MANIFEST)
    profile.command("check")
    profile.write("overrides: [")
    assert Turn(profile, "shell", "cron_bbbbbbbbbbbb_20260601_030000").call("memory")


@pytest.mark.parametrize(("mode", "own"), [("enforce", "observe"), ("observe", "enforce"), ("describe", "enforce")])
def test_an_entry_has_its_own_mode(profile, adapter, mode, own):
    profile.write(f"tools: {{cronjob: {{action: deny, mode: {own}}}, memory: deny}}", mode)
    turn = Turn(profile, adapter)
    assert (bool(turn.call("cronjob")), bool(turn.call("memory"))) == (own == "enforce", mode == "enforce")
    assert [line["mode"] for line in profile.decisions()] == [own, mode]
    assert profile.decisions()[0]["decision"] == "deny"
    assert profile.json("status")["own_modes"] == {"tools.cronjob": own}


def test_an_observed_glob_hides_no_enforced_one(profile):
    profile.write("tools: {'*_file': {action: deny, mode: observe}, 'write_*': {paths: {within: [/srv]}}}")
    assert profile.rule("write_file", path="/etc/a") == "tools.write_*.paths.within"
    assert not profile.call("write_file", {"path": "/srv/a"})
    assert (profile.decisions()[-1]["decision"], profile.decisions()[-1]["rule"]) == ("deny", "tools.*_file")


def test_explain_shows_each_check_the_limits_and_the_override(profile):
    profile.write(MANIFEST)
    assert "check: tools.cronjob.max_calls: at most 5 calls in one run" in profile.command("explain", "cronjob").output
    answer = profile.json("explain", "web_extract", '{"urls": ["https://a.example"]}', "--kind", "cron")
    assert (answer["rule"], answer["hosts"], answer["override"]) == (
        "tools.web_extract.domains.allow",
        ["a.example"],
        1,
    )
    assert answer["checks"] == {"tools.web_extract.domains": "allow [example.org]"}
    assert answer["limits"] == {"tool_calls": 40, "api_calls": 60}
    assert "overrides[0], for job Daily Digest: applies" in profile.command("explain", "x", "--job", "a" * 12).output


@pytest.mark.parametrize("command", ["test", "check"])
def test_the_manifests_tests_are_run_in_any_mode(profile, command):
    profile.write(MANIFEST, "describe")
    validate("policy", YAML(typ="safe").load(profile.manifest.read_text()))
    assert "3 of 3 tests passed" in profile.command(command).output
    profile.write(MANIFEST + "\n  - {tool: memory, kind: kanban, expect: allow}")
    failure = "policy.yaml:17: test failed: memory: expected allow, but rule defaults.write gives deny"
    assert failure in profile.command(command, profile.manifest, code=1).output
    assert [test["passed"] for test in profile.json(command, code=1)["tests"]] == [True, True, True, False]
    assert not profile.log.exists()


def test_no_tests_is_not_called_a_pass(profile):
    profile.write("")
    assert "has no tests" in profile.command("test").output


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("limits: {api_call: 4}", "did you mean 'api_calls'"),
        ("limits: {tokens: 2M}", "a plain number"),
        ("limits: {tokens: 0}", "at least 1"),
        ("tools: {todo: {max_calls: 1.5}}", "a whole number"),
        ("tools: {todo: {mode: observ}}", "did you mean 'observe'"),
        ("overrides: [{defaults: {write: deny}}]", "'when' is missing"),
        ("overrides: [{when: {}}]", "`kind` or `job`"),
        ("overrides: [{when: {kind: corn}}]", "did you mean 'cron'"),
        ("overrides: [{when: {kind: chat, job: a}}]", "fits no run"),
        ("overrides: [{when: {kind: chat}, log: {}}]", "unknown key"),
        ("tests: [{tool: todo}]", "'expect' is missing"),
    ],
)
def test_mistakes_are_named(profile, text, words):
    profile.write(text)
    assert words in profile.command("check", code=1).output and words in profile.command("test", code=2).output


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("overrides: [{when: {job: bakup}}]", "no cron job 'bakup'; did you mean 'backup'"),
        ("overrides: [{when: {kind: cron}}, {when: {job: backup}}]", "overrides[1]: it never applies to backup"),
        ("overrides: [{when: {kind: cron}, tools: {patch: deny}}]", "overrides[0]: patch is denied, but terminal"),
        ("overrides: [{when: {kind: kanban}, defaults: {write: deny}}]", "cannot finish its card"),
    ],
)
def test_check_warns_of_overrides(profile, text, words):
    profile.write(text)
    assert words in profile.command("check").output
