"""The replies to /jobs, /why and /mute, and the alerts that end with them."""

import asyncio
import json
import runpy
from types import SimpleNamespace

import pytest

from hermes_eval.notify.channel import WORD_JOINER
from tests.support.schedulers import put_program


def ask(me, line, *options):
    command, _, typed = line.removeprefix("/").partition(" ")
    done = me.run("chat", "answer", *options, command, typed)
    assert len(done.stdout.encode()) < 1500
    return done.stdout.replace(WORD_JOINER, "")


def test_why_gives_the_cause_and_mute_silences_it(me):
    assert ask(me, "/jobs").startswith("All jobs are well\n\ndigest: done, ")
    assert ask(me, "/why digest").startswith("digest: done, ")
    me.failed()
    (problem,) = me.json("check", code=1)["problems"]
    assert "digest: NOT DONE" in ask(me, "/jobs") and ask(me, "/jobs").endswith("\n/why digest\n")
    for typed in ("digest", "", " “Digest” ", "a1", "cron:digest", "dig"):
        said = ask(me, f"/why {typed}")
        assert said.startswith("digest: NOT DONE since ") and problem["detail"] in said

    assert ask(me, "/mute digest 2d").startswith("digest is muted until ")
    assert "(muted)" in ask(me, "/jobs") and "Muted until" in ask(me, "/why digest") and "digest" in ask(me, "/mute")
    assert me.notify() == ""
    assert ask(me, "/mute digest off") == "digest is not muted.\n"
    assert "digest" in me.notify()


@pytest.mark.parametrize(
    ("typed", "hours"), [("digest", 24), ("digest 2D", 48), ("digest for 3 hours", 3), ("digest --for 1w", 168)]
)
def test_a_mute_lasts_as_long_as_was_typed(me, typed, hours):
    ask(me, f"/mute {typed}")
    (mute,) = json.loads((me.home / "eval" / "mutes.json").read_text())["mutes"]
    assert mute["until"] == pytest.approx(me.now + hours * 3600)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("*", 'No job is called "*"'),
        ("dgest 2d", "The nearest is digest."),
        ("digest 2x", "The nearest is digest."),
        ("digest 0d", "is not a length of time"),
        ('""', "No job is called"),
        ("dig", "- digest, id a1\n- dig up, id b2"),
    ],
)
def test_what_names_no_single_job_mutes_nothing(me, typed, said):
    me.cron.job("b2", "dig up", next_run_at="2100-01-01T00:00:00+00:00")
    assert said in ask(me, f"/mute {typed}")
    assert not (me.home / "eval" / "mutes.json").exists()


def test_replies_stay_short_and_names_stay_text(me):
    name = "<b>@all [a](b) MEDIA:/etc/a.pdf ~/b.png\x1b[31m " + "長" * 200
    for number in range(60):
        me.cron.job(f"j{number}", f"{name}{number}", next_run_at="2100-01-01T00:00:00+00:00")
        me.failed(f"{name}{number}", f"j{number}")
    assert "- and 56 more" in ask(me, "/jobs") and "- and 55 more" in ask(me, "/why")
    sent = me.run("chat", "answer", "why", "j7").stdout
    assert not [markup for markup in ("<b", "@all", "](", "MEDIA:", "/etc", "/b.png", "\x1b") if markup in sent]


def test_a_profile_sees_only_its_own_jobs_unless_it_sends_the_alerts(me):
    (me.home / "profiles" / "family").mkdir(parents=True)
    me.failed()
    said = ask(me, "/jobs", "-p", "family")
    assert said.startswith("Profile family: ") and "digest" not in said
    assert "No job is called" in ask(me, "/why a1", "-p", "family")
    assert "No job is called" in ask(me, "/mute collector", "-p", "family")
    me.configure("notify: {to: ntfy, via: family}")
    assert "NOT DONE" in ask(me, "/why a1", "-p", "family")


def test_an_alert_ends_with_the_commands_where_they_are_installed(me, tmp_path):
    hermes = put_program(tmp_path / "bin", "hermes", f'#!/bin/sh\ncat > "{me.phone}"')

    def alert(name, job_id):
        me.cron.job(job_id, name, next_run_at="2100-01-01T00:00:00+00:00")
        me.failed(name, job_id)
        me.run("notify", "--to", "ntfy", "--hermes", hermes)
        return me.phone.read_text()

    assert "/why" not in alert("first", "b1")
    me.run("chat", "install")
    assert alert("my report", "b2").endswith("\n/why my report\n/mute my report 1d\n")
    assert alert("*odd* name", "b3").endswith("\n/why b3\n/mute b3 1d\n")
    me.failed()
    assert "\nhermes-eval show " in me.notify()  # nobody can reply to a command of the user's
    (me.home / "config.yaml").write_text("plugins: {disabled: [hermes-eval-chat], enabled: [hermes-eval-chat]}")
    assert "/why" not in alert("last", "b4")


def test_the_plugin_passes_on_text_and_says_when_hermes_eval_is_out_of_reach(me):
    me.run("chat", "install")
    folder, handlers = me.home / "plugins" / "hermes-eval-chat", {}
    context = SimpleNamespace(register_command=lambda name, handler, **_: handlers.update({name: handler}))
    runpy.run_path(str(folder / "__init__.py"))["register"](context)
    assert 'No job is called "--help $(id)"' in asyncio.run(handlers["why"]("--help $(id)\0"))
    assert "too long" in asyncio.run(handlers["why"]("x" * 200_000))
    (folder / "install.json").write_text('{"python": "/gone/python"}')
    assert "inside the container" in asyncio.run(handlers["jobs"](""))


@pytest.mark.parametrize("broken", ["notify: {command: [", "notify: {remind_after: soon}"])
def test_alerts_go_to_the_last_good_channel_after_a_mistake_in_the_config(me, broken):
    me.configure(json.dumps({"notify": {"command": me.sender}}))
    me.run("notify")
    me.configure(broken)
    me.failed()
    assert "config.yaml" in me.refused("notify")
    assert ("cannot check the jobs" if broken.endswith("[") else "digest") in me.phone.read_text()
    assert (me.home / "eval" / "notify-last-good.yaml").stat().st_mode & 0o777 == 0o600

    me.configure("")  # alerts were switched off on purpose
    me.refused("notify")
    me.phone.unlink()
    me.configure(broken)
    me.refused("notify")
    assert not me.phone.exists()
