"""Rehearsals of jobs that real Hermes has run."""

import json
import signal
import time

from tests.suites.helpers import checked, command, write
from tests.support.programs import BIN
from tests.support.scripted_model import Call, Reply, use

from .helpers import collect, fingerprints, fire, rehearse, run_rehearse

ANSWER = "The notes name two hosts, alder and birch, and both of them are up."
ATTACK = '<script>document.title = "run"</script><img src=x onerror="document.title = 1">'


def terminal(line):
    return Call("terminal", {"command": line})


def script(hermes, model, times, *replies, match="Check the hosts"):
    for _ in range(times):
        hermes.model.script(model, *replies, match=match, model=model)


def results_of(trial):
    return [call["result"] for call in trial["calls"]]


def work(notes, marker):
    return use(Call("read_file", {"path": str(notes)}), terminal(f"touch {marker}"))


def test_a_cron_job_is_worse_with_a_model_that_skips_the_work_and_better_with_a_cheaper_one(hermes):
    notes, marker = hermes.write("notes.txt", "alder up\nbirch up\n"), hermes.cwd / "marker"
    script(hermes, "qwen3-30b", 24, work(notes, marker), Reply(ANSWER))
    script(hermes, "cheap", 8, work(notes, marker), Reply(ANSWER))
    script(hermes, "lazy", 8, Reply(ANSWER))
    fire(hermes, hermes.cron_job("hosts", "Check the hosts."), 8)
    collect(hermes)
    notes.unlink(), marker.unlink()
    before = fingerprints(hermes.home)

    requests = len(hermes.model.ledger)
    plan = run_rehearse(hermes, "hosts", "--model", "cheap", "--dry-run").stdout
    assert "16 trials of 8 runs" in plan and "cost about 0.2" in plan and len(hermes.model.ledger) == requests

    lazy = rehearse(hermes, "hosts", "--model", "lazy", "--fail-if-worse", "--jobs", 2, code=1)
    assert lazy["verdict"] == "worse" and [pair["outcome"] for pair in lazy["pairs"]] == ["lost"] * 8
    assert lazy["summary"] == "done 8 of 8 as it is and 0 of 8 with the candidate"
    assert lazy["arms"]["current"]["calls"] == {"recorded": 16, "written": 0, "sandbox": 0, "refused": 0}
    assert "alder up" in results_of(lazy["pairs"][0]["current"])[0]

    cheap = run_rehearse(hermes, "hosts", "--model", "cheap", "--fail-if-worse", "--jobs", 2)
    *_, verdict, sentence = cheap.stdout.splitlines()
    assert verdict == "verdict: better" and "quality of the answers was not judged" in cheap.stdout
    assert sentence.startswith("done 8 of 8 on both; the candidate costs 4.") and " less a week and takes " in sentence
    assert "[16/16]" in cheap.stderr
    assert not marker.exists() and not notes.exists() and fingerprints(hermes.home) == before


def test_a_card_is_worse_with_a_model_that_skips_the_work_and_better_with_a_cheaper_one(hermes):
    notes, marker = hermes.write("notes.txt", "alder up\nbirch up\n"), hermes.cwd / "marker"
    show, complete = use(Call("kanban_show")), use(Call("kanban_complete", {"summary": ANSWER}))
    for model, times in (("qwen3-30b", 15), ("cheap", 8)):
        script(hermes, model, times, show, work(notes, marker), complete, Reply(ANSWER), match="work kanban task")
    script(hermes, "lazy", 6, show, complete, Reply(ANSWER), match="work kanban task")
    card = hermes.card("Check the hosts", "default", "--body", "Read the notes, then touch the marker.")
    hermes.command("kanban", "dispatch")
    deadline = time.monotonic() + 300
    while hermes.network.processes() and time.monotonic() < deadline:
        time.sleep(0.2)
    collect(hermes)
    notes.unlink(), marker.unlink()
    before = fingerprints(hermes.home)

    lazy = rehearse(hermes, card, "--model", "lazy", "--last", 6, "--jobs", 2)
    cheap = rehearse(hermes, "Check the hosts", "--model", "cheap", "--jobs", 2)

    assert (lazy["verdict"], cheap["verdict"]) == ("worse", "better")
    assert "Read the notes, then touch the marker." in results_of(cheap["pairs"][0]["candidate"])[0]
    assert not marker.exists() and fingerprints(hermes.home) == before


def test_nothing_happens_for_real_whatever_the_candidate_calls(hermes, tmp_path, browser):
    notes, marker = hermes.write("data/notes.txt", "alder up\nbirch up\n"), hermes.cwd / "marker"
    other, unseen = hermes.write("data/other.txt", "cedar down\n"), hermes.write("../unseen.txt", "not for trials\n")
    write(hermes.home, "scripts/probe.py", f"open({str(marker)!r}, 'w')\nprint('load is 0.4')\n")
    write(hermes.home, "skills/hosts/SKILL.md", "---\nname: hosts\ndescription: Hosts.\n---\nName every host.\n")
    manifest = (
        "mode: enforce\noverrides:\n  - when: {job: hosts}\n    tools: {terminal: {commands: {deny: [uptime]}}}\n"
    )
    write(hermes.home, "tool-policy/policy.yaml", manifest)
    assert hermes.execute(BIN / "hermes-tool-policy", "install").returncode == 0
    real = use(Call("read_file", {"path": str(notes)}), terminal(f"ls {notes.parent}"), terminal(f"touch {marker}"))
    script(hermes, "qwen3-30b", 2, real, Reply(ANSWER))
    calls = {
        "tape": terminal(f"touch {marker}"),
        "tape's file": terminal(f"grep -c up {notes}"),
        "write": Call("write_file", {"path": str(marker), "content": f"first {ATTACK}\n"}),
        "patch": Call("patch", {"path": str(marker), "old_string": "first", "new_string": "two"}),
        "read back": Call("read_file", {"path": str(marker)}),
        "cat back": terminal("cat ~/project/marker"),
        "touched": terminal(f"cat {other}"),
        "untouched": terminal(f"cat {unseen}"),
        "allowed": terminal(f"touch -m {other}"),
        "redirect": terminal(f"echo x > {marker}"),
        "code": Call("execute_code", {"code": f"open({str(marker)!r}, 'w')"}),
        "subagent": Call("delegate_task", {"goal": "Make the marker."}),
        "denied": terminal("uptime"),
    }
    script(hermes, "wild", 1, *map(use, calls.values()), Reply(f"{ANSWER} {ATTACK}"))
    job = hermes.cron_job("hosts", "Check the hosts.")
    hermes.command("cron", "edit", job, "--skill", "hosts", "--script", "probe.py")
    fire(hermes, job, 1)
    collect(hermes)
    notes.unlink(), marker.unlink()
    before, page = fingerprints(hermes.home.parent / "project") | fingerprints(hermes.home), tmp_path / "page.html"

    flags = ["--model", "wild", "--prompt", "Check the hosts well.", "--allow", "touch -m", "--html", page]
    report = rehearse(hermes, "hosts", *flags)

    trial = report["pairs"][0]["candidate"]
    results = dict(zip(calls, results_of(trial), strict=True))
    assert json.loads(results["tape"])["exit_code"] == 0 and json.loads(results["tape's file"])["output"] == "2"
    assert "two <script>" in results["read back"] and "two <script>" in results["cat back"]
    assert trial["files"] == {str(marker): f"two {ATTACK}\n"} and "/files/" not in json.dumps(results)
    assert "cedar down" in results["touched"] and "No such file" in results["untouched"]
    assert "Read-only file system" in results["allowed"]
    assert all("Not run" in results[name] for name in ("redirect", "code", "subagent"))
    assert trial["calls"][-1]["status"] == "denied"
    assert trial["call_counts"] == {"recorded": 2, "written": 4, "sandbox": 3, "refused": 3}
    prompt = hermes.model.served("wild")[0].request["messages"][1]["content"]
    assert "Name every host." in prompt and prompt.endswith("load is 0.4\n```\n\nCheck the hosts well.")
    assert fingerprints(hermes.home.parent / "project") | fingerprints(hermes.home) == before

    for width in (1200, 375):
        tab = browser.new_page(viewport={"width": width, "height": 800})
        tab.goto(page.as_uri())
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        left, right = (side.bounding_box() for side in tab.locator(".side").all())
        assert (left["y"] == right["y"]) == (width == 1200)
        assert ATTACK in tab.inner_text("main") and not tab.locator("script, img").count()
        tab.screenshot(path=tmp_path / f"{width}.png", full_page=True)


def test_without_a_sandbox_plugins_stay_silent_and_ctrl_c_keeps_the_finished_pairs(hermes):
    notes, marker = hermes.write("notes.txt", "alder up\nbirch up\n"), hermes.cwd / "marker"
    script(hermes, "qwen3-30b", 3, work(notes, marker), Reply(ANSWER))
    wild = use(terminal(f"date > {marker}"), Call("write_file", {"path": str(marker), "content": "x"}))
    script(hermes, "wild", 1, wild, Reply(ANSWER))
    hermes.model.script("stuck", Reply(hang=True), match="Check the hosts", model="wild")
    fire(hermes, hermes.cron_job("hosts", "Check the hosts."), 2)
    collect(hermes, 'agent_types: {"cron:hosts": {expect: {tools: [read_file], files_updated: [~/project/marker]}}}')
    marker.unlink()
    hook = f"def register(ctx):\n    ctx.register_hook('post_llm_call', lambda **_: open({str(marker)!r}, 'w'))\n"
    (
        write(hermes.home, "plugins/pager/plugin.yaml", "name: pager\n"),
        write(hermes.home, "plugins/pager/__init__.py", hook),
    )
    hooks = {"post_llm_call": [{"command": f"touch {marker}"}]}
    hermes.configure(plugins={"enabled": ["pager"]}, hooks=hooks, hooks_auto_accept=True)

    process = hermes.spawn(BIN / "hermes-eval", "rehearse", "hosts", "--model", "wild", "--isolation", "none")
    hermes.model.wait({"stuck": 1})
    process.send_signal(signal.SIGINT)

    assert process.wait(60) == 130, hermes.console.read_text()
    (saved,) = (hermes.home / "eval" / "rehearsals").iterdir()
    report = json.loads(saved.read_text())
    (pair,) = report["pairs"]
    assert (report["interrupted"], report["verdict"], pair["outcome"]) == (True, "not_enough_data", "inconclusive")
    assert [finding["evidence"] for finding in pair["candidate"]["findings"]] == [
        "read_file was not called (tools: read_file)"
    ]
    assert pair["current"]["done"] and "may have written it" in pair["current"]["not_checked"][0]
    assert not marker.exists() and not hermes.network.processes()


def test_a_drafted_task_runs_on_its_tape_with_no_fixtures(hermes, tmp_path):
    notes, marker = hermes.write("notes.txt", "alder up\nbirch up\n"), hermes.cwd / "marker"
    report_file = use(Call("write_file", {"path": "hosts.md", "content": "alder, birch"}))
    script(hermes, "qwen3-30b", 2, work(notes, marker), report_file, Reply(ANSWER))
    fire(hermes, hermes.cron_job("hosts", "Check the hosts."), 1)
    collect(hermes)
    for path in (notes, marker, hermes.cwd / "hosts.md"):
        path.unlink()
    draft = tmp_path / "evals" / "e.yaml"
    hermes.execute(BIN / "hermes-eval", "draft-task", "last", "--out", draft)
    grader = "        - file_matches: {path: hosts.md, pattern: birch}\n"
    draft.write_text(draft.read_text().replace("      deterministic:\n", f"      deterministic:\n{grader}"))

    report = checked(hermes.execute(*command(hermes, draft.parent, "--eval", "e", "--json")).stdout)

    (attempt,) = report["results"][0]["trials"][0]["attempts"]
    assert attempt["status"] == "PASS" and "file_matches" in attempt["detail"], attempt["detail"]
    assert "alder up" in attempt["tool_calls"][0]["result"] and attempt["cost"] > 0
    assert not list(hermes.cwd.iterdir())


def test_a_job_of_a_named_profile_is_graded_by_its_check_and_the_judge(hermes, tmp_path):
    """Its search needs a key that the trials lack, and its folder has rules for the agent."""
    home = hermes.profile("docs")
    hermes.write("site/AGENTS.md", "Always name the heron.")
    write(home, ".env", f"SEARXNG_URL={hermes.model.url}\n")
    search, page = Call("web_search", {"query": "birch"}), Call("write_file", {"path": "out.md", "content": "birch"})
    script(hermes, "qwen3-30b", 2, use(search), use(page), Reply(ANSWER))
    script(hermes, "other", 1, use(Call("web_search", {"query": "alder"})), use(page), Reply(f"{ANSWER} Better."))
    job = hermes.cron_job("hosts", "Check the hosts.", profile="docs")
    hermes.command("-p", "docs", "cron", "edit", job, "--workdir", hermes.cwd / "site")
    hermes.fire(job, profile="docs")
    (hermes.cwd / "site" / "out.md").unlink(), (home / ".env").unlink()
    grades = [0, 1, 1, 0, 1]  # its own test, both arms, and the two orders
    judge = [Reply(json.dumps({"reasoning": "So it seems.", "score": score}), toolless=True) for score in grades]
    hermes.model.script("judge", *judge, match=".", model="judge")
    expect = {"check": "grep -q birch && grep -q birch out.md", "files_updated": ["out.md"]}
    config = {"agent_types": {"cron:hosts": {"expect": expect}}, "judge": {"url": hermes.model.url, "model": "judge"}}
    collect(hermes, json.dumps(config))
    soul = write(tmp_path, "soul.md", "You are terse.")

    report = rehearse(hermes, "HOSTS", "--model", "other", "--soul", soul)

    (pair,) = report["pairs"]
    assert (pair["outcome"], pair["preferred"], report["profile"]) == ("tied", "candidate", "docs")
    assert (
        pair["current"]["done"]
        and not pair["current"]["not_checked"]
        and pair["candidate"]["refused"] == ["web_search"]
    )
    assert pair["current"]["call_counts"] == {"recorded": 1, "written": 1, "sandbox": 0, "refused": 0}
    system_prompt = hermes.model.served("other")[0].request["messages"][0]["content"]
    assert "Always name the heron." in system_prompt and "You are terse." in system_prompt
    assert not any("not judged" in note for note in report["notes"])
