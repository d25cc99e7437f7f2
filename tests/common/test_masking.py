"""The masker hides every form of secret, and leaves ordinary text readable."""

import json
import re
from urllib.parse import urlencode

import pytest

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask, mask_json, mask_known, remember_secrets, secrets_in
from hermes_tool_policy.common.secret_shapes import SHAPES
from tests.support.secrets import FORMS, WORD


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
def test_each_row_finds_the_secret_of_its_sample(shape):
    before, secret, after = re.split("[«»]", shape.sample)
    text = before + secret + after
    match = re.search(shape.pattern, text)
    assert match[match.lastindex] == secret
    assert any(hint in text.lower() for hint in shape.hints)
    assert any(hint in text.lower() for hint in shape.second_hints)
    assert mask(text) == f"{before}<secret>{after}"


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_is_masked_as_text_and_inside_json(form):
    in_json = json.dumps({"output": form, "exit_code": 1})
    for text in (form, in_json, json.dumps({"result": in_json})):
        masked = mask(text)
        assert WORD not in masked and "<secret>" in masked
        assert mask(masked) == masked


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
        "mkdir -p x",
        "docker run -u sam -p 80:80 nginx",
        "missing token: please set one",
        "the password is wrong",
        "The password is incorrect. The token is expired, and the API key was revoked.",
        "the token is not valid",
        "ssh -p 2222 host && docker run -p 80:80 -u 1000:1000 nginx",
        "docker login registry.test && docker run -p 80:80 nginx",
        "mysql -u root -p shop",
        "git push -u origin main; date -u +%H:%M",
        'FATAL: password authentication failed for user "sam"',
        "sudo: a password is required",
        "Enter password: ",
        "Send a password reset link to the user and report",
        "SyntaxError: Unexpected token '<'",
        "docker login --password-stdin < file",
        "psql --no-password shop",
        "PASSWORD_FILE=/run/secrets/db TOKEN=$TOKEN API_KEY=${API_KEY}",
        "secrets:\n  provider: bitwarden",
        "- name: REGION\n  value: north",
        "echo hello | sudo tee notes.txt",
        "set the token limit to 5",
        "http://localhost:3000/@sam and http://db:5432",
        '{"output": "Password: ", "exit_code": 1}',
        "PWD=/home/sam\nOLDPWD=/srv",
        "tests: pass=12 fail=0",
        "http://forum:8443/users/@sam",
        "| Password | Notes |",
        "the token's lifetime ended",
        "GITHUB_TOKEN is not set, and OPENAI_API_KEY is missing",
        "GITHUB_TOKEN is undefined; DB_PASSWORD is unset",
        "def login(password: str = None)",
        "use it as the password, and use Bitwarden as the password manager",
        "yes | sudo apt upgrade; mysql --password -h db1",
        "/home/sam/Projects/MyApp2/src/components/Button",
    ],
)
def test_ordinary_text_stays(text):
    assert mask(text) == text


@pytest.mark.parametrize("form", [form for form in FORMS if "\n" in form])
@pytest.mark.parametrize("margin", ["{}|", "{:6}|", "{:6}\t", "{}:", "+"])
def test_a_secret_is_masked_in_numbered_lines_and_in_a_diff(form, margin):
    lines = [margin.format(number) + line for number, line in enumerate(form.split("\n"), 8)]
    text = "\n".join(["@@ -1 +1 @@", *lines] if margin == "+" else lines)
    assert WORD not in mask(text)


def test_the_cause_beside_a_secret_stays():
    result = json.dumps({"output": "DB_PASSWORD=plum\nREGION=north", "token": "pear", "error": "refused"})
    assert json.loads(mask(result)) == {
        "output": "DB_PASSWORD=<secret>\nREGION=north",
        "token": "<secret>",
        "error": "refused",
    }


def test_a_json_value_is_masked_by_its_structure_and_keeps_its_ids():
    digest = "a1" * 32
    harmless = {"max_tokens": 5, "key": "Enter", "run_id": digest, "hashes": {"soul": digest}}
    value = {
        "password": 1234,
        "env": [{"name": "DB_PASSWORD", "value": WORD}, {"name": "CITY", "value": "Oslo"}],
        "argv": ["docker", "login", "-p", f"two {WORD}", "registry.test"],
        "text": f"{digest} \ud800",
    }
    assert mask_json(value | harmless) == harmless | {
        "password": "<secret>",
        "env": [{"name": "DB_PASSWORD", "value": "<secret>"}, {"name": "CITY", "value": "Oslo"}],
        "argv": ["docker", "login", "-p", "<secret>", "registry.test"],
        "text": "<secret> \ufffd",
    }


@pytest.mark.parametrize("password", ['pa"ss\\word-12', "Zwölf Boxkämpfer", "a+b/c=d&e@f!", "hunter2"])
def test_a_known_password_is_masked_also_where_it_is_escaped(password):
    printed = json.dumps({"login": password})
    assert mask(printed) == printed
    remember_secrets(secrets_in({"WIKI_PASSWORD": password}))

    assert mask(printed) == mask(json.dumps({"login": password}, ensure_ascii=False)) == '{"login": "<secret>"}'
    assert mask(json.dumps({"output": printed})) == json.dumps({"output": '{"login": "<secret>"}'})
    assert mask(urlencode({"login": password})) == "login=<secret>"


def test_a_known_password_is_masked_where_a_name_cuts_it_short():
    remember_secrets(["heron-egret-crane"])
    assert mask("Log in with heron-egr") == "Log in with <secret>"
    assert mask("Count each heron-egret pair") == "Count each heron-egret pair"


@pytest.mark.parametrize(
    ("name", "value", "secrets"),
    [
        ("PROXY_AUTH", "sam:heron", ["sam:heron", "heron"]),
        ("ALERT_WEBHOOK_URL", "https://chat.example/hook/heron-egret", ["heron-egret"]),
        ("TELEGRAM_WEBHOOK_URL", "https://bot.example/telegram", []),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/opt/data/keys/absent.json", []),
        ("AWS_SECRET_ACCESS_KEY", "/heron/egret", ["/heron/egret"]),
        ("WEBHOOK_URL", "https://bots.example.test/", []),
    ],
)
def test_only_the_secret_parts_of_a_setting_become_known(name, value, secrets):
    assert secrets_in({name: value}) == secrets


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_finding_a_home_makes_the_secrets_of_its_profiles_known(tmp_path, encoding):
    lines = [
        "SHOP_TOKEN=first-one # the shop",
        'export DB_PASS = "second one"',
        "SHOP_DSN='postgres://shop:third-one@localhost:5432/shop'",
        "# OLD_TOKEN=Trondheim",
        "CITY=Trondheim",
        "OPENAI_API_KEY=ollama",
        f"TERMINAL_SSH_KEY={tmp_path}",
    ]
    (tmp_path / "profiles/docs").mkdir(parents=True)
    (tmp_path / "profiles/docs/.env").write_text("\r\n".join(lines), encoding=encoding)
    Home.find(tmp_path)
    harmless = f"Trondheim ollama postgres localhost {tmp_path}"
    assert mask_known(f"first-one second one third-one {harmless}") == f"<secret> <secret> <secret> {harmless}"
