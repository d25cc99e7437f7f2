"""A rule that denies holds in every spelling that a disk may take for the same. A rule that allows stays exact."""

import pytest

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


@pytest.mark.parametrize(
    ("never", "path"),
    [
        ("~/.ssh", ".SSH/id_rsa"),
        ("~/Private", "private"),
        ("**/.env", "app/.Env"),
        ("*.PEM", "a/key.pem"),
        ("~/.ssh", ".\u017f\u017fh/id_rsa"),
        (f"~/{COMPOSED}", f"{DECOMPOSED.upper()}/a"),
        (f"**/{DECOMPOSED}*", f"a/{COMPOSED}s"),
        ("~/[!a-z]*", "Keys"),
    ],
)
def test_never_covers_a_place_in_any_spelling(profile, never, path):
    profile.write(f"tools: {{'*': {{paths: {{never: ['{never}']}}, commands: {{deny: [rm]}}}}}}")
    assert profile.rule("read_file", path=f"{profile.user}/{path}") == "tools.*.paths.never"
    assert profile.rule("terminal", command=f"ls > '{profile.user}/{path}'") == "tools.*.paths.never"
    assert profile.rule("read_file", path=f"{profile.user}/notes") is None


def test_a_search_cannot_reach_a_place_through_another_spelling(profile):
    (profile.user / "app").mkdir()
    (profile.user / "app/.ENV").touch()
    profile.write("tools: {search_files: {paths: {never: [/srv/site/keys, .env]}}}")
    assert "would reach /srv/site/keys" in profile.call("search_files", {"path": "/SRV/Site", "pattern": "a"})
    assert "would reach .env" in profile.call("search_files", {"path": f"{profile.user}/app", "pattern": "a"})


@pytest.mark.parametrize("line", ["RM a", "/BIN/Rm a", "SUDO rm a", "BASH -c 'rm a'", "Git -C . push", "rscript a"])
def test_deny_covers_a_program_in_any_case(profile, line):
    profile.write("tools: {terminal: {commands: {deny: [rm, git push, Rscript]}}}")
    assert profile.rule("terminal", command=line) == "tools.terminal.commands.deny"


def test_within_and_allow_stay_exact(profile):
    profile.write(
        f"tools: {{'*': {{paths: {{within: [/srv/{COMPOSED}]}}, commands: {{allow: [ls, git -C, git log]}}}}}}"
    )
    assert profile.rule("write_file", path=f"/srv/{COMPOSED}/a") is None
    for path in (f"/SRV/{COMPOSED}/a", f"/srv/{DECOMPOSED}/a"):
        assert profile.rule("write_file", path=path) == "tools.*.paths.within"
    for line in ("LS", "GIT -C . log"):
        assert profile.rule("terminal", command=line) == "tools.*.commands.allow"
