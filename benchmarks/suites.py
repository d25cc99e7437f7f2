"""What a trial costs beyond a bare `hermes chat -q` of the same task: python -m benchmarks.suites."""

import json
import tempfile
from pathlib import Path

from hermes_eval.trials.model import DEFAULTS, PINNED
from tests.support.hermes import Hermes
from tests.support.network import Network
from tests.support.scripted_model import Call, Reply, ScriptedModel, use

from .measure import BIN, finish, median_times, report

TRIALS = 4  # as many as the starter suite has tasks
ROUNDS = 5
SKILLS = 100  # of five files and 40 kB each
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
        """Return a new home, as each trial has. The model answers at once, so no waiting hides our share."""
        for _ in range(runs):
            read, write = (
                Call("read_file", {"path": "a.txt"}),
                Call("write_file", {"path": "b.txt", "content": "alpha"}),
            )
            model.script("copy", use(read), use(write), Reply("I wrote b.txt."))
        return Hermes("0.19.0", Path(tempfile.mkdtemp(dir=folder)), network, model)

    def with_skills(hermes: Hermes) -> Hermes:
        for number in range(SKILLS):
            skill = hermes.home / "skills" / f"group-{number % 10}" / f"skill-{number}"
            (skill / "references").mkdir(parents=True)
            head = f"---\nname: skill-{number}\ndescription: How to do job {number}.\n---\n"
            (skill / "SKILL.md").write_text(head + "Take the next step.\n" * 400)
            for page in range(4):
                (skill / "references" / f"{page}.md").write_text("A fact to look up.\n" * 400)
        return hermes

    def bare(hermes: Hermes, toolsets: str) -> None:
        hermes.configure(**(PINNED | DEFAULTS))
        hermes.write("a.txt", "alpha")
        assert "I wrote b.txt." in hermes.chat(PROMPT, "-t", toolsets, "--max-turns", "20")

    def suite(hermes: Hermes, trials: int, *more: str) -> None:
        flags = [*more, "--eval", "copy", "--evals-dir", folder / "evals", "--hermes", hermes.executable]
        done = hermes.execute(BIN / "hermes-eval", "run", *flags, "--trials", str(trials), "--isolation", "bubblewrap")
        assert done.returncode == 0, done.stdout + done.stderr

    task = {"id": "copy", "input": PROMPT, "toolsets": ["file"], "files": {"a.txt": "alpha"}}
    (folder / "evals").mkdir()
    (folder / "evals" / "copy.json").write_text(json.dumps({"tasks": [task | {"grading": {"deterministic": GRADERS}}]}))
    rivals = [
        lambda: bare(fresh(1), "file"),
        lambda: suite(fresh(1), 1),
        lambda: [bare(fresh(1), "file") for _ in range(TRIALS)],
        lambda: suite(fresh(TRIALS), TRIALS),
    ]
    one_bare, one, several_bare, several = median_times(rivals, ROUNDS)
    detail = f"{several:.2f} s for {TRIALS} trials, start-up included, against {several_bare:.2f} s"
    report("suite time / bare chat time", several / several_bare, detail, at_most=1.1)
    report("the same for a lone trial", one / one_bare, f"{one:.2f} s against {one_bare:.2f} s", at_most=1.1)

    profiles = [with_skills(fresh(1)) for _ in range(ROUNDS * TRIALS)]  # made beforehand, as a live profile is
    live = with_skills(fresh(ROUNDS * TRIALS))
    rivals = [
        lambda: [bare(profiles.pop(), "file,skills") for _ in range(TRIALS)],
        lambda: suite(live, TRIALS, "--like-profile", "--toolsets", "file,skills"),
    ]
    in_profile, copied = median_times(rivals, ROUNDS)
    detail = f"{copied:.2f} s for {TRIALS} trials against {in_profile:.2f} s in such a profile"
    report(f"the same with --like-profile and {SKILLS} skills", copied / in_profile, detail, at_most=1.1)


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
