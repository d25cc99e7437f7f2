"""No secret from the log is kept, and ordinary text stays readable."""

import pytest

from hermes_eval.scoring.masking import mask_secrets, signature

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
