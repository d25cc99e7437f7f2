"""Every command of docs/guide.md, against real Hermes."""

import json
import re

from tests.support.programs import ROOT, need, until
from tests.support.scripted_model import Call, Reply, use

DIGESTS = 16


def set_the_scene(hermes):
    docs = hermes.profile("docs")
    hermes.profile("research")
    (docs / "SOUL.md").write_text("You keep the docs tidy.\n")
    read = Call("read_file", {"path": str(hermes.write("notes.md", "The release is on Friday.\n"))})
    hermes.write("style-guide.md", "".join(f"Rule {n}: write plainly, and say what is missing.\n" for n in range(380)))
    for number in range(DIGESTS):
        calls = use(read, Call("terminal", {"command": "echo digest"}))
        hermes.model.script(f"digest{number}", calls, Reply("Sent."), match="Write the digest", base_tokens=None)
    write = Call("write_file", {"path": str(hermes.cwd / "summary.md"), "content": "Friday"})
    hermes.model.script("summary", use(read), use(write), Reply("I may not write."), match="Save a summary")

    hermes.fire(hermes.cron_job("daily-digest", "Write the digest", profile="docs"), profile="docs")
    done = use(Call("kanban_complete", {"summary": "Brief written."}))
    hermes.model.script("card", use(read), done, Reply("Done."), match=hermes.card("doc-brief", "docs"))
    hermes.command("kanban", "dispatch")
    until(lambda: hermes.log(docs).count("Turn ended") == 2)
    return docs


def test_the_operators_story(hermes):
    need("jq")
    docs = set_the_scene(hermes)
    said = {}
    guide = (ROOT / "docs" / "guide.md").read_text()
    for number, commands in re.findall(r"(?ms)^## (\d+)\..*?^```sh\n(.*?)^```", guide):
        done = hermes.execute("bash", "-eo", "pipefail", "-c", commands)
        assert done.returncode == 0, f"step {number}:\n{done.stdout}\n{done.stderr}"
        said[int(number)] = done.stdout
    assert len(said) == guide.count("```sh")

    assert "2 new runs" in said[1] and "cron:daily-digest" in said[1] and "kanban" in said[1]
    decisions = [json.loads(line) for line in (docs / "tool-policy" / "decisions.jsonl").read_text().splitlines()]
    assert [(line["mode"], line["decision"]) for line in decisions[:6:2]] == [
        ("describe", None),
        ("observe", "allow"),
        ("enforce", "allow"),
    ]
    assert len(decisions) == 2 * (DIGESTS - 1) and not any(line["blocked"] for line in decisions)
    assert "the hook fired in all 3 runs" in said[4]
    assert "terminal" in said[5] and "read_file" in (hermes.cwd / "draft.yaml").read_text()
    assert re.search(r"\b3 (of 6 )?calls", said[6]), said[6]
    assert not (hermes.cwd / "summary.md").exists()
    assert "[tool-policy]" in hermes.model.served("summary")[1].calls[0]["result"]
    assert "write_file" in said[7] and "denied" in said[7].lower()
    assert "verdict: worse" in said[9].lower()
    assert (docs / "SOUL.md").read_text() == "You keep the docs tidy.\n"
    panel = (hermes.cwd / "panel.html").read_text()
    assert "style guide in SOUL" in panel and "cron:daily-digest" in panel
