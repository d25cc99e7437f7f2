"""`transcript` and `changes` on what real Hermes stores."""

import re
import sqlite3
from contextlib import closing

from tests.support.programs import run
from tests.support.scripted_model import Call, Reply, use
from tests.support.stores import fingerprints

from .stores import Operator, write


def test_an_edit_of_soul_is_the_one_change_and_each_run_has_its_transcript(hermes):
    hermes.configure(compression={"protect_last_n": 2, "protect_first_n": 1, "target_ratio": 0.1})
    write(hermes.home / "tool-policy" / "policy.yaml", ["mode: enforce", "tools: {terminal: {action: deny}}"])
    run("hermes-tool-policy", "install", "--home", hermes.home)
    write(hermes.home / "SOUL.md", ["You are careful."])
    job = hermes.cron_job("digest", "[[digest]] Write the digest")

    def fire(answer):
        calls = Call("terminal", {"command": "ls"}), Call("read_file", {"path": "missing.txt"})
        hermes.model.script("digest", use(*calls), Reply(answer))
        hermes.fire(job)

    # A chat of two turns. The second is in another directory, and is compressed.
    hermes.model.script("hello", Reply("Hello."))
    session = re.search(r"session_id: (\S+)", hermes.chat("[[hello]] Hi"))[1]
    fire("First digest.")
    write(hermes.home / "memories" / "MEMORY.md", ["Likes tea."])
    hermes.cwd = hermes.cwd / "elsewhere"
    hermes.write("AGENTS.md", "Use tabs.")
    hermes.model.script("again", Reply("Hello again."))
    hermes.chat("[[again]] Hi")
    pages = [Call("read_file", {"path": str(hermes.write(f"{n}.txt", f"page {n}\n" * 600))}) for n in range(7)]
    reads = [*map(use, pages[:5]), use(pages[5], prompt_tokens=120_000), use(pages[6], prompt_tokens=9000)]
    hermes.model.script("book", *reads, Reply("Read it all.", prompt_tokens=9100))
    hermes.chat("[[book]] Read the book", "--resume", session)
    write(hermes.home / "SOUL.md", ["You are careful.", "Answer in French."])
    fire("Second digest.")

    # Hermes' clock cannot be set, so one stored prompt gets another date.
    with closing(sqlite3.connect(hermes.home / "state.db")) as database, database:
        earlier = "replace(system_prompt, 'Conversation started: ', 'Conversation started: the day before ')"
        database.execute(f"UPDATE sessions SET system_prompt = {earlier} WHERE rowid <= 2")
        prompts = "".join(prompt for (prompt,) in database.execute("SELECT system_prompt FROM sessions"))
    assert all(text in prompts for text in ("the day before", "Likes tea.", "elsewhere", "Use tabs."))

    me = Operator(hermes.home)
    me.run("collect", "--tz", "UTC")
    before = fingerprints(hermes.home)
    runs = me.json("runs")[::-1]
    (change,) = me.json("changes")
    assert (change["diff"], change["jobs"]) == ("+Answer in French.", ["cron:digest"])
    assert change["run_id"] == runs[-1]["run_id"]

    hello, digest, _, book, _ = (me.json("transcript", stored["run_id"]) for stored in runs)
    assert (hello["prompt"], hello["steps"], hello["answer"]) == ("[[hello]] Hi", [], "Hello.")
    assert ([step["status"] for step in digest["steps"]], digest["answer"]) == (["denied", "error"], "First digest.")
    assert (book["prompt"], book["answer"]) == ("[[book]] Read the book", "Read it all.")
    arguments = [page.args for page in pages]
    assert [step.get("arguments", step["kind"]) for step in book["steps"]] == [*arguments[:6], "summary", arguments[6]]
    assert re.search(r"(?s)DENIED.*FAILED.*answer\n    Second digest\.", me.text("transcript", "last"))
    assert "missing.txt" in me.text("show", "last")
    assert fingerprints(hermes.home) == before
