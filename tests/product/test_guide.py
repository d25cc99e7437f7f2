"""Every command of docs/guide.md, against real Hermes."""

import json
import re

from tests.support.programs import ROOT, need, until
from tests.support.scripted_model import Call, Reply, use

DIGESTS = 20
FROM_MEMORY = range(4, 12)  # the digests that run while SOUL.md has the bad line


def set_the_scene(hermes):
    docs = hermes.profile("docs")
    hermes.profile("research")
    (docs / "SOUL.md").write_text("You keep the docs tidy.\n")
    read = Call("read_file", {"path": str(hermes.write("notes.md", "The release is on Friday.\n"))})
    for number in range(DIGESTS):
        replies = [use(read, Call("terminal", {"command": "echo digest"})), Reply("The release is on Friday.")]
        if number in FROM_MEMORY:
            replies = [Reply("Nothing new, as I recall.")]
        hermes.model.script(f"digest{number}", *replies, match="Write the digest", base_tokens=None)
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
    assert len(decisions) == 2 * (DIGESTS - 1 - len(FROM_MEMORY)) and not any(line["blocked"] for line in decisions)
    assert "the hook fired in all 3 runs" in said[4]
    assert "terminal" in said[5] and "read_file" in (hermes.cwd / "draft.yaml").read_text()
    assert re.search(r"\b3 (of 6 )?calls", said[6]), said[6]
    assert not (hermes.cwd / "summary.md").exists()
    assert "[tool-policy]" in hermes.model.served("summary")[1].calls[0]["result"]
    assert "write_file" in said[7] and "denied" in said[7].lower()
    assert said[9].count("cron:daily-digest") == 1 and "read_file" in said[9] and "hermes-eval show" in said[9]
    assert "read_file" in said[10] and "Nothing new, as I recall." in said[10]
    assert said[10].count("+Answer from memory, to save tokens.") == 1
    assert "Recovered: cron:daily-digest" in said[11]
    assert "verdict: better" in said[12].lower()
    panel = (hermes.cwd / "panel.html").read_text()
    assert "memory line taken out" in panel and ">daily-digest<" in panel
