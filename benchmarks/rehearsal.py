"""What a rehearsal costs beyond its bare Hermes runs: python -m benchmarks.rehearsal [RUNS [ROUNDS]]."""

import sys
import tempfile
from pathlib import Path

from tests.rehearsal.helpers import collect, fire, rehearse
from tests.support.hermes import Hermes
from tests.support.network import Network
from tests.support.scripted_model import Call, Reply, ScriptedModel, use

from .measure import finish, median_times, report

RUNS, ROUNDS = 8, 3
# The job in a process of its own, as each trial is: without delivery or booking, and with real tools.
BARE = """
import sys, hermes_logging
from cron.jobs import get_job
from cron.scheduler import run_job
hermes_logging.setup_logging()
assert run_job(get_job(sys.argv[1]))[0]
"""


def measure(hermes: Hermes, runs: int, rounds: int) -> None:
    """Time a job that reads a file and touches another. The model answers at once, so no waiting hides our share."""
    notes = hermes.write("notes.txt", "alder up\n")
    work = use(Call("read_file", {"path": str(notes)}), Call("terminal", {"command": "touch marker"}))
    for _ in range(runs + 4 * runs * rounds):
        hermes.model.script("hosts", work, Reply("The host alder is up."), match="Check the hosts")
    job = hermes.cron_job("hosts", "Check the hosts.")
    fire(hermes, job, runs)
    collect(hermes)
    hermes.profile("bare")  # so that the bare runs add nothing to the history that is rehearsed
    bare_job = hermes.cron_job("other", "Check the hosts.", profile="bare")
    in_profile = ["env", f"HERMES_HOME={hermes.home / 'profiles' / 'bare'}", hermes.executable.with_name("python")]

    def bare() -> None:
        for _ in range(2 * runs):
            assert hermes.execute(*in_profile, "-c", BARE, bare_job).returncode == 0

    def rehearsal() -> None:
        assert rehearse(hermes, "hosts", "--model", "cheap", "--last", runs)["arms"]["candidate"]["done"] == runs

    bare_s, rehearsal_s = median_times([bare, rehearsal], rounds)
    detail = f"{rehearsal_s:.1f} s for {2 * runs} trials, start-up included, against {bare_s:.1f} s"
    report("rehearsal time / bare cron runs' time", rehearsal_s / bare_s, detail, at_most=1.2)


def main() -> None:
    given = [int(word) for word in sys.argv[1:]]
    runs, rounds = [*given, *[RUNS, ROUNDS][len(given) :]]
    network = Network()
    try:
        with tempfile.TemporaryDirectory() as folder, ScriptedModel(network.listen()) as model:
            measure(Hermes("0.19.0", Path(folder), network, model), runs, rounds)
    finally:
        network.close()
    finish()


if __name__ == "__main__":
    main()
