"""One day of jobs in real Hermes, with a stand-in for ntfy: what is told, and what is not."""

import json

from tests.notify.test_delivery import JOINER, Receiver
from tests.support.programs import BIN, until
from tests.support.scripted_model import Call, Reply, use

DSML = '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="read_file">\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>'


def terminal(command):
    return use(Call("terminal", {"command": command}))


def test_a_day_of_jobs(hermes, network):
    def tell():
        for command in ("collect", "notify", "notify"):
            done = hermes.execute(BIN / "hermes-eval", command)
            assert done.returncode == 0, done.stdout + done.stderr
        return [text.replace(JOINER, "") for _, text in ntfy.take()]

    def fire(name, *replies):
        hermes.model.script(name, *replies)
        hermes.fire(hermes.cron_job(name, f"[[{name}]]"))

    notes = hermes.write("notes.md", "Friday.\n")
    read = use(Call("read_file", {"path": str(notes)}))
    config = {
        "notify": {"to": "ntfy", "timeout": "3m"},
        "agent_types": {"cron:board": {"expect": {"files_updated": ["~/board.html"]}}},
    }
    (hermes.home / "eval").mkdir()
    (hermes.home / "eval" / "config.yaml").write_text(json.dumps(config))
    with Receiver(network.listen()) as ntfy:
        (hermes.home / ".env").write_text(f"NTFY_SERVER_URL={ntfy.url}\nNTFY_TOPIC=alerts\n")
        fire("search", terminal(f"grep ERROR {notes}"), Reply("The notes have no errors."))
        fire("recovered", terminal("cat /no/such/notes.md"), read, Reply("The notes say Friday."))
        assert tell() == []

        fire("digest", Reply(DSML, forever=True))
        fire("board", read, Reply("The board is up to date."))
        card = hermes.card("Write the report", "default")
        write = use(Call("write_file", {"path": f"{notes}/report.md", "content": "Friday."}))
        complete = use(Call("kanban_complete", {"summary": "Fertig."}))
        hermes.model.script("card", read, write, complete, Reply("Fertig.", forever=True), match=card)
        hermes.command("kanban", "dispatch")
        until(lambda: hermes.log().count("Turn ended") == 5 and not hermes.network.processes())

        (message,) = tell()
        assert "3 problems" in message and "search" not in message and "recovered" not in message
        assert message.count("this call was never made") == 1 and "DSML" in message
        assert message.count("board.html does not exist") == 1
        assert message.count("no write worked") == 1 and "report.md" in message
        assert tell() == []
