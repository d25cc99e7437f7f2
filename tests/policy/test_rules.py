"""Decisions by name and by argument."""

import json
import os
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_tool_policy.engine import paths
from hermes_tool_policy.engine.paths import Workspace

from .conftest import event


@pytest.mark.parametrize(
    ("mode", "decision", "blocked"), [("describe", None, False), ("observe", "deny", False), ("enforce", "deny", True)]
)
def test_only_enforce_blocks(profile, mode, decision, blocked):
    profile.write("defaults: {write: deny}", mode)
    messages = [profile.call("surprise"), profile.shell(event("surprise", {}))]
    assert messages[0] == messages[1] and bool(messages[0]) == blocked
    facts = [(line["access"], line["known"], line["decision"], line["blocked"]) for line in profile.decisions()]
    assert facts == [("write", False, decision, blocked)] * 2


@pytest.mark.parametrize(
    ("entries", "tool", "rule"),
    [
        ("{'web_*': deny, web_search: allow}", "web_search", None),
        ("{'web_*': deny, web_search: {access: read}}", "web_search", None),
        ("{'web_*': allow, '*_extract': deny}", "web_extract", "tools.*_extract"),
        ("{'*_extract': deny, 'web_*': allow}", "web_extract", "tools.*_extract"),
        ("{'x*': {access: read}, '*y': {access: write}}", "xy", "defaults.write"),
        ("{'mcp__github__get_*': {access: read}}", "mcp_github_get_issue", None),
        ("{'mcp_github_get_*': {access: read}}", "mcp__github__get_issue", None),
        ("{'mcp__github__*': allow}", "mcp__github_internal__drop", "defaults.write"),
        ("{'*': allow, '*__delete_*': deny}", "mcp__github__delete_repo", "tools.*__delete_*"),
        ("{'*': allow, '*__delete_*': deny}", "mcp_github_delete_repo", "tools.*__delete_*"),
        ("{'*': allow, '*__delete_*': deny}", "notes_delete_one", None),
        ("{mcp__my-server__Look: allow}", "mcp_my_server_Look", None),
        ("{cronjob: allow}", "cronjob_manage", None),
        ("{todo_list: allow}", "todo", None),
        ("{'*_manage': allow}", "process", None),
        ("{Read-File: Deny}", "read_file", "tools.Read-File"),
        ("{}", "mcp__filesystem__read_file", None),
        ("{}", "browser_console", "defaults.write"),
    ],
)
def test_which_entry_applies(profile, entries, tool, rule):
    profile.write(f"defaults: {{write: deny}}\ntools: {entries}")
    assert profile.rule(tool) == rule


@pytest.fixture
def site(profile):
    for folder in ("site/docs/sub", "site/docs-old", "keys", "plain"):
        (profile.user / folder).mkdir(parents=True)
    links = {".ssh": "keys", "site/docs/out": "../docs-old", "in": "site/docs", "plain/.env": "x", "loop": "loop"}
    for link, target in links.items():
        (profile.user / link).symlink_to(target)
    (profile.user / "site/docs/dangling").symlink_to(profile.user / "new-file")
    (profile.user / "link.md").symlink_to("site/docs/a.md")
    (profile.user / "site/docs/sub/.env").touch()
    never = "{never: [~/.ssh, '**/.env', '*.pem', ~/plain/*/private]}"
    profile.write(
        f"tools:\n  read_file: &never {{paths: {never}}}\n  search_files: *never\n  'mcp__*': *never\n"
        "  write_file: {paths: {within: [~/in]}}\n  patch: {paths: {within: ~/site/docs/, never: .env}}\n"
        "  vision_analyze: *never"
    )
    return profile


@pytest.mark.parametrize(
    ("tool", "path", "rule"),
    [
        ("write_file", "~/site/docs/new/deep.md", None),
        ("write_file", "~//in/./a.md", None),
        ("write_file", "~/link.md", None),
        ("write_file", "~/site/docs-old/a.md", "paths.within"),
        ("write_file", "~/site/docs/../a.md", "paths.within"),
        ("write_file", "~/site/docs/out/a.md", "paths.within"),
        ("write_file", "~/site/docs/out/../a.md", "paths.within"),
        ("write_file", "~/site/docs/missing/../out/a.md", "paths.within"),
        ("write_file", "~/site/docs/dangling", "paths.within"),
        ("read_file", "~/.ssh/id", "paths.never"),
        ("read_file", "~/keys/id", "paths.never"),
        ("read_file", "~/.ssh-notes", None),
        ("read_file", "~/plain/.env", "paths.never"),
        ("read_file", "/.env", "paths.never"),
        ("read_file", "/srv/a.env", None),
        ("read_file", "/srv/line\nbreak/site.pem", "paths.never"),
        ("read_file", "~/plain/a/private/b", "paths.never"),
        ("read_file", "~/plain/a/b/private", None),
        *[
            ("read_file", path, "paths")
            for path in ("a.md", "", None, 7, ["/a"], "/a\0b", "/\udcc3", "~/loop/a", "~no-such-user/a", "/a" * 3000)
        ],
        ("read_file", "/proc/self/cwd/a", "paths"),
        ("search_files", "~", "paths.never"),
        ("search_files", "/", "paths.never"),
        ("search_files", "~/site", "paths.never"),
        ("search_files", "~/site/docs-old", None),
    ],
)
def test_paths(site, tool, path, rule):
    assert site.rule(tool, path=path) == (rule and f"tools.{tool}.{rule}")


@pytest.mark.parametrize(
    ("header", "allowed"),
    [
        ("*** Update File: ~/site/docs/b.md\r", True),
        ("+*** Delete File: /etc/passwd", True),
        ("*** Move File: ~/site/docs/b.md->~/site/docs/c.md", True),
        ("***Delete\tFile:~/b.md", False),
        ("*** Move File: ~/site/docs/b.md -> ~/b.md", False),
        ("*** Move File: ~/b.md -> ~/site/docs/b.md", False),
        ("*** Delete File: ~/link.md", False),
        ("*** Add File: ~/site/docs/.env ", False),
        ("*** Add File: b.md", False),
        ("*** Move File:" + " " * 100_000 + "x", False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_every_file_of_a_patch_counts(site, header, allowed):
    patch = f"*** Begin Patch\n*** Add File: ~/site/docs/a.md\n+text\n{header}\n*** End Patch"
    assert (site.rule("patch", mode="patch", patch=patch) is None) == allowed


def test_a_search_is_judged_by_what_it_can_show(site, monkeypatch):
    assert not site.rule("search_files", path="~/site", file_glob="*.md")
    assert site.rule("search_files", path="~/site", file_glob="!*.md")
    assert site.rule("search_files", path="~/site", file_glob="*.md", target="files", pattern="env")
    assert site.rule("search_files", path="~/site/docs-old", pattern="--hidden")
    assert site.rule("search_files", pattern="x") == "tools.search_files.paths"
    monkeypatch.setattr(paths, "MAX_SEARCH_ENTRIES", 2)
    assert "narrower" in site.call("search_files", {"path": "~/site", "file_glob": "*.md"})


def test_other_tools_are_judged_by_arguments_that_are_named_like_paths(site):
    assert site.rule("mcp__fs__read", paths=["/srv/a", f"{site.user}/keys/id"]) == "tools.mcp__*.paths.never"
    assert site.rule("mcp__fs__move", source="~/a") == "tools.mcp__*.paths"
    assert site.rule("vision_analyze", image_url=f"file://{site.user}/keys/a.png")
    assert not site.rule("vision_analyze", image_url="https://example.org/a.png")
    assert not site.rule("mcp__fs__status", verbose=True)


def test_a_profile_with_a_home_of_its_own_makes_the_tilde_doubtful(site):
    (site.home / "home").mkdir()
    assert "absolute" in site.shell(event("read_file", {"path": "~/a"}))
    assert site.rule("read_file", path=f"{site.home}/home/.ssh/id") == "tools.read_file.paths.never"


def test_on_a_remote_backend_only_plain_absolute_paths_are_certain(site, monkeypatch):
    monkeypatch.setenv("TERMINAL_ENV", "docker")
    rules = [site.rule("read_file", path=path) for path in ("/desk/a", "/desk/.env", "/desk/../a", "~/a")]
    assert rules == [None, "tools.read_file.paths.never", "tools.read_file.paths", "tools.read_file.paths"]


def test_the_plugin_asks_hermes_for_the_profile_at_each_event(profile, monkeypatch):
    other = profile.home / "profiles" / "other"
    (other / "tool-policy").mkdir(parents=True)
    (other / "tool-policy" / "policy.yaml").write_text("mode: enforce\ndefaults: {read: deny}")
    homes = iter([other, profile.home, other])
    monkeypatch.setitem(sys.modules, "hermes_constants", SimpleNamespace(get_hermes_home=lambda: next(homes)))
    assert [bool(profile.call("web_search")) for _ in range(3)] == [True, False, True]
    assert len(profile.decisions()) == 1


@given(st.lists(st.sampled_from(["site", "docs", "out", "in", "..", ".", "", "dangling", ".ssh", "new"]), max_size=7))
def test_following_a_path_agrees_with_the_standard_library(site, names):
    path = "/".join([str(site.user), *names])
    assert Workspace(str(site.home)).follow(path)[0] == os.path.realpath(path)


@pytest.mark.parametrize(
    ("command", "denied"),
    [
        ("cd x &&\n git  push", True),
        ("git pushd", False),
        (["git", "push"], True),
        ({"line": ["git push"]}, True),
        (None, False),
        ("x" * 500_000 + " git push", True),
        ("x" * 500_000, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_deny_args(profile, command, denied):
    profile.write(r"tools: {terminal: {deny_args: {Command: ['\bgit\s+push\b'], background: 'true'}}}")
    assert profile.rule("terminal", command=command) == ("tools.terminal.deny_args.command" if denied else None)
    assert profile.rule("terminal", background=True) == "tools.terminal.deny_args.background"


@pytest.mark.parametrize(("pattern", "text"), [("(a+)+$", "a" * 60 + "!"), ("a.*a.*a.*a.*b", "a" * 5000)], ids="ab")
def test_a_pattern_that_runs_away_is_left_to_on_error_and_hides_no_other(profile, pattern, text):
    entries = json.dumps({"terminal": {"deny_args": {"command": [pattern, "(ev+)+il"]}}})
    profile.write(f"on_error: allow\ntools: {entries}")
    assert profile.rule("terminal", command=f"{text} evil") == "tools.terminal.deny_args.command"
    assert profile.rule("terminal", command=text) is None and "out of time" in profile.decisions()[-1]["error"]
    profile.write(f"tools: {entries}")
    assert profile.rule("terminal", command=text) == "on_error"


@pytest.mark.parametrize("tool", ["kanban_complete", "kanban_request_review"])
def test_artifacts_are_paths(profile, tool):
    profile.write("tools: {'kanban_*': {paths: {within: [/srv/out]}}}")
    assert not profile.rule(tool, summary="Done.") and not profile.rule(tool, artifacts=["/srv/out/a.pdf", ""])
    for args in ({"artifacts": ["/etc/a"]}, {"artifacts": " /etc/a"}, {"metadata": {"artifacts": ["/etc/a"]}}):
        assert profile.rule(tool, **args) == "tools.kanban_*.paths.within"
    assert profile.rule(tool, artifacts=["a.pdf"]) == "tools.kanban_*.paths"


def test_a_name_inside_a_skill_or_on_a_card_is_no_path(profile):
    profile.write("tools: {'*': {paths: {within: [/srv]}}}")
    assert not profile.rule("skill_view", name="a", file_path="references/api.md")
    assert not profile.rule("kanban_attach", filename="report.pdf")
    assert profile.rule("mcp__disk__save", filename="report.pdf")


def test_after_cd_each_tool_is_judged_in_its_own_directory(profile, monkeypatch):
    """The modules of a Hermes after 0.19, whose shell has moved while its file tools have not."""
    here, there = profile.user / "here", profile.user / "there"
    here.mkdir(), there.mkdir()
    modules = {
        "tools.file_tools": SimpleNamespace(
            _authoritative_workspace_root=lambda task: str(here), _rewrite_v4a_patch_paths_for_host=None
        ),
        "tools.terminal_tool": SimpleNamespace(
            _active_environments={"default": SimpleNamespace(cwd=str(there))},
            _resolve_container_task_id=lambda task: "default",
            get_session_cwd={"session": str(there)}.get,
        ),
        "tools.approval": SimpleNamespace(get_current_session_key=lambda default: "session"),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    profile.write("tools: {'*': {paths: {within: [~/here]}, commands: {allow: [echo]}}}")
    assert not profile.rule("write_file", path="a.md")
    assert str(there / "a.md") in profile.call("terminal", {"command": "echo hi > a.md"})
    assert profile.rule("search_files", pattern="a") == "tools.*.paths"
