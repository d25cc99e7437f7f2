"""An operator with one cron job, a phone that is a file, and a clock that the test moves."""

import shlex
import time

import pytest

from tests.answers.stores import Operator, ended, record, write
from tests.support.stores import Cron


class OnCall(Operator):
    def __init__(self, home, monkeypatch):
        super().__init__(home)
        self.now = time.time()
        monkeypatch.setattr(time, "time", lambda: self.now)
        self.phone = home.parent / "phone"
        self.sender = shlex.join(["tee", "-a", str(self.phone)])
        self.records = []
        self.cron = Cron(home)
        self.cron.job("a1", "digest", next_run_at="2100-01-01T00:00:00+00:00")
        self.ran(ago=7200)

    def wait(self, seconds):
        self.now += seconds
        self.cron.heartbeat(self.now)

    def ran(self, name="digest", job_id="a1", ago=0, **changes):
        """Store a run that takes a minute, and return it. Unless it is `ago`, it runs now."""
        job = {"platform": "cron", "agent_type": f"cron:{name}", "job_id": job_id}
        self.records.append(record(at=self.now - ago, **job | changes))
        write(self.file, self.records)
        if not ago:
            self.wait(100)
        return self.records[-1]

    def failed(self, *args, **changes):
        return self.ran(*args, **ended() | changes)

    def notify(self, *args):
        """Return what one pass sends; empty if nothing."""
        self.phone.write_text("")
        self.run("notify", "--command", self.sender, *args)
        return self.phone.read_text()

    def notify_in_vain(self):
        return self.run("notify", "--command", "false", code=1).stderr


@pytest.fixture
def me(tmp_path, monkeypatch):
    return OnCall(tmp_path / "home", monkeypatch)
