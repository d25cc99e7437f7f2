"""No secret from the log is kept."""

import json

import pytest

from hermes_eval import Settings, score_text
from hermes_eval.scoring.clock import Clock
from hermes_eval.scoring.events import Scanner
from hermes_eval.scoring.signatures import signature
from hermes_eval.scoring.tracker import Tracker
from tests.support.logs import Log
from tests.support.secrets import FORMS, WORD


@pytest.mark.parametrize("form", FORMS)
def test_a_signature_has_no_secret(form):
    assert WORD not in signature(form)


def test_no_text_of_the_log_reaches_a_record_or_the_saved_state_unmasked():
    secret = f"client_secret={WORD}"
    session = "cron_j1_20260302_080000"
    log = Log().cron(f"Running job 'sync {secret}' (ID: j1)").start(session, platform="cron").reply(session)
    log.tool_error(session, f'{{"error": "MYSQL_PWD={WORD} refused"}}')
    log.line(f"API call failed (attempt 1/3) error_type=E thread=t model=m1 summary={secret}", session)
    log.end(session, f"local_processing_error(bad {secret})").cron(f"Job 'sync {secret}' failed: {secret}", "ERROR")

    (record,) = score_text(log.text)
    assert record["end_reason"] == "local_processing_error(bad client_secret=<secret>)"
    assert WORD not in json.dumps(record)

    tracker = Tracker(Settings(), Clock())
    for event in Scanner().scan(log.text):
        tracker.feed([event])
        tracker.take_finished()
        assert WORD not in json.dumps(tracker.save())
