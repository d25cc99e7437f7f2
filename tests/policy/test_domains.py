"""`domains` judges each URL by the host that it leads to."""

import pytest

from tests.support.schemas import validate

ALLOW = "tools: {'*': {domains: {allow: [example.org, '*.python.org', Bücher.example], deny: [ads.python.org]}}}"
DENY = "tools: {'*': {domains: {deny: [bad.example, 192.0.2.1, '2001:db8::1', xn--fa-hia.example]}}}"


@pytest.mark.parametrize(
    ("url", "rule"),
    [
        ("https://example.org", None),
        ("HTTPS://Example.ORG.:8443/a?next=https://bad.example#b", None),
        ("https://bad.example:pw@example.org/", None),
        ("example.org:8080/page", None),
        ("https://a.docs.python.org/3/", None),
        ("https://xn--bcher-kva.example/", None),
        ("https://BÜCHER.example/", None),
        ("https://python.org/", "domains.allow"),
        ("https://www.example.org/", "domains.allow"),
        ("https://notpython.org/", "domains.allow"),
        ("https://example.org.bad.example/", "domains.allow"),
        ("https://example.org@bad.example/", "domains.allow"),
        ("https://bad.example#@example.org", "domains.allow"),
        ("https://bad.example?.python.org", "domains.allow"),
        ("https://exаmple.org/", "domains.allow"),  # with a Cyrillic letter
        ("file:///etc/passwd", "domains.allow"),
        ("javascript:alert(1)", "domains.allow"),
        ("https://ADS.python.org./", "domains.deny"),
        ("https://bad.example\\@example.org/", "domains"),
        ("https://example.org:x/", "domains"),
        ("https://", "domains"),
    ],
)
def test_an_allow_list(profile, url, rule):
    profile.write(ALLOW)
    assert profile.rule("web_extract", urls=["https://example.org/", url]) == (rule and f"tools.*.{rule}")
    validate("decision", profile.decisions()[-1])


@pytest.mark.parametrize(
    "url",
    [
        " https:bad.example",
        "https:///bad.example",
        "//bad.example/",
        "bad.example",
        "user:pw@bad.example/a",
        "https://b%61d.example",
        "https://ba\td.example",
        "https://ｂａｄ。example",
        "https://b\u00adad.example",
        "view-source:https://bad.example",
        "http://3221225985/",
        "http://0xc0.0.2.1/",
        "http://[::ffff:192.0.2.1]/",
        "http://[2001:DB8:0::1]:80/",
        "https://faß.example",
    ],
)
def test_a_deny_list_knows_each_spelling_of_a_host(profile, url):
    profile.write(DENY)
    assert profile.rule("browser_navigate", url=url) == "tools.*.domains.deny"
    assert not profile.rule("browser_navigate", url="https://fass.example/bad.example")


@pytest.mark.parametrize(
    ("tool", "args", "denied"),
    [
        ("mcp__a__fetch", {"request": {"targets": [{"baseUrl": "bad.example"}]}}, True),
        ("mcp__a__fetch", {"address": "https://bad.example"}, True),
        ("terminal", {"command": "curl https://example.org/a 'https://bad.example'"}, True),
        ("terminal", {"command": 'curl "https://example.org"; curl $(echo https://example.org)'}, False),
        ("terminal", {"command": "fetch https://example.org,https://bad.example"}, True),
        ("execute_code", {"code": 'get("https://example.org", timeout=3)'}, False),
        ("vision_analyze", {"image_url": "https://bad.example/a.png"}, True),
        ("vision_analyze", {"image_url": "/srv/a.png"}, False),
        ("vision_analyze", {"image_url": "shots/a.png"}, False),
        ("browser_navigate", {"url": "javascript:go(),a@example.org"}, True),
        ("browser_navigate", {"url": "mailto:a@example.org"}, True),
        ("mcp__a__fetch", {"urls": "https://example.org/a https://bad.example/"}, True),
        ("mcp__a__fetch", {"urls": "https://example.org/a\nhttps://bad.example/"}, True),
        ("mcp__a__fetch", {"url": "https://example.org/a b?from=c"}, False),
        ("vision_analyze", {"image_url": "data:image/png;base64,AAAA"}, False),
        ("write_file", {"path": "/srv/a.md", "content": "See https://bad.example"}, False),
        ("todo", {}, False),
    ],
)
def test_urls_are_found_in_any_argument(profile, tool, args, denied):
    profile.write(ALLOW)
    assert bool(profile.call(tool, args)) == denied


@pytest.mark.parametrize("host", ["https://example.org", "example.org/docs", "example.org:443", "*example.org", "a, b"])
def test_check_refuses_what_is_no_host(profile, host):
    profile.write(f"tools: {{web_extract: {{domains: {{allow: ['{host}']}}}}}}")
    assert "is not a host" in profile.command("check", code=1).output


def test_a_call_with_too_many_urls_to_judge_is_denied(profile):
    profile.write(DENY)
    urls = [f"https://{number}.example" for number in range(1001)]
    assert not profile.rule("web_extract", urls=urls[:1000])
    assert profile.rule("web_extract", urls=urls) == "tools.*.domains"


def test_the_log_has_the_hosts_for_replay_and_the_draft(profile, tmp_path):
    profile.write("", "describe")
    profile.call("web_extract", {"urls": ["https://me:hunter2@Example.org/?key=1", "https://ads.python.org"]})
    assert profile.decisions()[0]["hosts"] == ["example.org", "ads.python.org"]
    (tmp_path / "draft.yaml").write_text(ALLOW)
    assert profile.json("replay", tmp_path / "draft.yaml")["blocked"][0]["rule"] == "tools.*.domains.deny"
    assert 'domains: {allow: ["ads.python.org", "example.org"]}' in profile.command("coverage", "--draft").stdout
