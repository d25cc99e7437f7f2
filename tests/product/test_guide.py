"""Every command of docs/guide.md, against real Hermes."""

import re

from tests.service.phone import Phone
from tests.support.programs import ROOT
from tests.support.scripted_model import Call, Reply, use

GUIDE = (ROOT / "docs" / "guide.md").read_text()
STEPS = dict(re.findall(r"(?ms)^## (\d+)\..*?^```sh\n(.*?)^```", GUIDE))


def script_the_digests(hermes):
    """Script three good digests, one from memory, and a good one again."""
    read = Call("read_file", {"path": str(hermes.write("notes.md", "The release is on Friday.\n"))})
    good = [use(read), Reply("The release is on Friday.")]
    for number, replies in enumerate([good, good, good, [Reply("Nothing new, as I recall.")], good]):
        hermes.model.script(f"digest{number}", *replies, match="Write the digest", base_tokens=None)


def follow(hermes, step):
    """Run a step's commands, and return what they printed. `status` and `doctor` exit 1 on a problem."""
    commands = re.sub(r"(?m)^hermes-eval (status|doctor)$", r"\g<0> || echo exit $?", STEPS[str(step)])
    done = hermes.execute("bash", "-eo", "pipefail", "-c", commands)
    assert done.returncode == 0, f"step {step}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def test_the_guide(hermes, network):
    assert list(STEPS) == list("123456789") and GUIDE.count("```sh") == len(STEPS)
    docs = hermes.profile("docs")
    (docs / "SOUL.md").write_text("You keep the docs tidy.\n")
    script_the_digests(hermes)
    with Phone(network.listen()) as phone:
        (hermes.home / ".env").write_text(phone.env_file)

        follow(hermes, 1)
        assert "this is a test" in phone.take() and "tick" in hermes.crontab.read_text()

        follow(hermes, 2)
        alert = phone.take()
        assert "this is a drill" in alert and "/why drill" in alert

        said = follow(hermes, 3)
        assert re.search(r"drill +NOT DONE", said) and "exit 1" in said
        assert hermes.execute("hermes-eval", "check").returncode == 0

        job = hermes.cron_job("daily-digest", "Write the digest", profile="docs")
        for _ in range(3):
            hermes.fire(job, profile="docs")
        follow(hermes, 4)
        alert = phone.take()
        assert "daily-digest" in alert and "without looking" in alert and "drill" not in alert

        said = follow(hermes, 5)
        assert "without looking" in said and "Nothing new, as I recall." in said
        assert said.count("+Answer from memory, to save tokens.") == 1

        follow(hermes, 6)
        assert re.search("Recovered: .*daily-digest", phone.take())

        said = follow(hermes, 7)
        assert re.search(r"daily-digest \(docs\) +5 +1 ", said) and "without looking" in said
        assert "daily-digest" in (hermes.cwd / "panel.html").read_text()

        follow(hermes, 8)
        assert "read_file" in (hermes.cwd / "draft.yaml").read_text()

        said = follow(hermes, 9)
        assert "the hook fired in all 4 runs" in said
        # The crontab is a stand-in, and the machine may have no cron daemon.
        assert all("timer is not active" in problem for problem in re.findall("PROBLEM.*", said))
        assert hermes.crontab.read_text() == "" and not (docs / "plugins" / "tool-policy").exists()
