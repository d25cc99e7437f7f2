"""No secret from the log is kept, and ordinary text stays readable."""

import json

import pytest

from hermes_eval import Settings, score_text
from hermes_eval.scoring.clock import Clock
from hermes_eval.scoring.events import Scanner
from hermes_eval.scoring.masking import mask_secrets, signature
from hermes_eval.scoring.tracker import Tracker
from tests.support.logs import Log

WORD = "plumtree"  # looks like no key, so that only what stands around it gives it away
LABELLED = [
    "MYSQL_PWD={} mysql shop",
    "client_secret={}&grant_type=refresh",
    "PGPASSWORD={}",
    "AWS_SECRET_ACCESS_KEY = {}",
    "DB_PASS={}",
    "STRIPE_KEY={}",
    "refreshToken: {}",
    "X-Api-Key: {}",
    "Invalid API key: {}",
    "{{'db_password': 'two words {}'}}",
    '{{"access_token":"{}"}}',
    '{{\\"client_secret\\": \\"{}\\"}}',
    'password="cut off {}',
    "Authorization: Basic {}",
    "sent Bearer {}",
    "Cookie: a=b; sid={}",
    "login --password {}",
    "mysql -u root -p{} shop",
    "curl -u sam:{} example.test",
    "postgres://sam:{}@db/shop",
    "GET /v1?key={}",
    "-----BEGIN RSA PRIVATE KEY-----\n{}",
    "sk-proj-{0}{0}",
    "ghp_{0}{0}",
    "bot123456789:{0}{0}{0}{0}",
    "refused {0}7{0}4{0}",
    "client_secret      = {}",
    "api_key\t= {}",
    "**Password:** {}",
    "**Token**: {}",
    "<db><apiKey>{}</apiKey></db>",
    "machine example.test login sam password {}",
    "-----BEGIN PGP PRIVATE KEY BLOCK-----\n{}",
    "tvly-dev-{0}{0}",
    "npm_{0}{0}",
    "SG.{0}.{0}",
]


@pytest.mark.parametrize("form", LABELLED)
def test_a_secret_is_masked(form):
    masked = mask_secrets(form.format(WORD))
    assert WORD not in masked and "<secret>" in masked
    assert mask_secrets(masked) == masked
    assert WORD not in signature(form.format(WORD))


@pytest.mark.parametrize(
    "text",
    [
        "text_response(finish_reason=stop)",
        "max_iterations_reached(90/90)",
        "max_tokens=4096, prompt_tokens: 12",
        "InvalidTokenError: it has expired",
        "KeyError: 'name'",
        "Basic housekeeping",
        "second pass: summaries",
        "denied by defaults.write in /srv/notes/2026-03-02.md",
        "meta-llama/Meta-Llama-3.1-405B-Instruct:free",
        "https://example.test:8080/a@b",
    ],
)
def test_ordinary_text_stays(text):
    assert mask_secrets(text) == text


def test_no_text_of_the_log_reaches_a_record_or_the_saved_state_unmasked():
    secret = f"client_secret={WORD}"
    session = "cron_j1_20260302_080000"
    log = Log().cron(f"Running job 'sync {secret}' (ID: j1)").start(session, platform="cron").reply(session)
    log.tool_error(session, f'{{"error": "MYSQL_PWD={WORD} refused"}}')
    log.line(f"API call failed (attempt 1/3) error_type=E thread=t model=m1 summary={secret}", session)
    log.end(session, f"local_processing_error(bad {secret})").cron(f"Job 'sync {secret}' failed: {secret}", "ERROR")

    (record,) = score_text(log.text)
    assert record["end_reason"] == "local_processing_error(bad client_secret= <secret>)"
    assert WORD not in json.dumps(record)

    tracker = Tracker(Settings(), Clock())
    for event in Scanner().scan(log.text):
        tracker.feed([event])
        tracker.take_finished()
        assert WORD not in json.dumps(tracker.save())
