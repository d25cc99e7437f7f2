"""What a trial costs beyond a bare `hermes chat -q` of the same task: python -m benchmarks.suites."""

import json
import tempfile
from pathlib import Path

from hermes_eval.suites.trial.model import PINNED
from tests.support.hermes import Hermes
from tests.support.network import Network
from tests.support.scripted_model import Call, Reply, ScriptedModel, use

from .measure import BIN, best, finish, report

TRIALS = 4  # as many as the starter suite has tasks
ROUNDS = 5
PROMPT = "Copy a.txt to b.txt. [[copy]]"
GRADERS = [
    {"tool_order": ["read_file", "write_file"]},
    {"file_matches": {"path": "b.txt", "pattern": "alpha"}},
    {"check": "cmp a.txt b.txt"},
    "no_outside_reads",
    "tool_calls <= 5",
]


def measure(folder: Path, network: Network, model: ScriptedModel) -> None:
    def fresh(runs: int) -> Hermes:
        """A new home, as each trial has. The model answers at once, so no waiting hides our share."""
        for _ in range(runs):
            read, write = (
                Call("read_file", {"path": "a.txt"}),
                Call("write_file", {"path": "b.txt", "content": "alpha"}),
            )
            model.script("copy", use(read), use(write), Reply("I wrote b.txt."))
        return Hermes("0.19.0", Path(tempfile.mkdtemp(dir=folder)), network, model)

    def bare() -> None:
        hermes = fresh(1)
        hermes.configure(**PINNED)
        hermes.write("a.txt", "alpha")
        assert "I wrote b.txt." in hermes.chat(PROMPT, "-t", "file", "--max-turns", "20")

    def suite(trials: int) -> None:
        hermes = fresh(trials)
        flags = ["--eval", "copy", "--evals-dir", folder / "evals", "--hermes", hermes.executable]
        done = hermes.execute(BIN / "hermes-eval", "run", *flags, "--trials", str(trials), "--isolation", "bubblewrap")
        assert done.returncode == 0, done.stdout + done.stderr

    task = {"id": "copy", "input": PROMPT, "toolsets": ["file"], "files": {"a.txt": "alpha"}}
    (folder / "evals").mkdir()
    (folder / "evals" / "copy.json").write_text(json.dumps({"tasks": [task | {"grading": {"deterministic": GRADERS}}]}))
    rivals = [bare, lambda: suite(1), lambda: [bare() for _ in range(TRIALS)], lambda: suite(TRIALS)]
    one_bare, one, several_bare, several = best(rivals, ROUNDS)
    detail = f"{several:.2f} s for {TRIALS} trials, start-up included, against {several_bare:.2f} s"
    report("suite time / bare chat time", several / several_bare, detail, at_most=1.1)
    report("the same for a lone trial", one / one_bare, f"{one:.2f} s against {one_bare:.2f} s", at_most=1.1)


def main() -> None:
    network = Network()
    try:
        with tempfile.TemporaryDirectory() as folder, ScriptedModel(network.listen()) as model:
            measure(Path(folder), network, model)
    finally:
        network.close()
    finish()


if __name__ == "__main__":
    main()
