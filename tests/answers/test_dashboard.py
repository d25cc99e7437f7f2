"""The tab in Hermes' dashboard: its installation, its pages, and the whole of it in real Hermes and Chromium."""

import json
import re
import shlex
import sys
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import OFFLINE
from tests.support.programs import need
from tests.support.scripted_model import Call, Reply, use
from tests.support.stores import fingerprints

from .stores import Operator, ended, record, write

MARKUP = '<img src=x onerror="alert()">'
PORT = 9119  # of the namespace's own loopback
TAB = f"http://127.0.0.1:{PORT}/hermes-eval"


@pytest.mark.parametrize(
    "config",
    [
        None,
        b"# mine\nmodel: x  # keep\n",
        b"\xef\xbb\xbfplugins:\r\n  # why\r\n  enabled:\r\n    - other  # keep\r\n",
        b"plugins: {enabled: []}\n",
        b"plugins:\n",
    ],
)
def test_uninstall_leaves_the_home_as_install_found_it(me, config):
    path = me.home / "config.yaml"
    if config:
        path.write_bytes(config)
    before = fingerprints(me.home)
    me.run("dashboard", "install")
    me.run("dashboard", "install")
    assert path.read_text().count("hermes-eval") == 1
    assert path.read_bytes().count(b"#") == (config or b"").count(b"#")
    assert "Removed" in me.text("dashboard", "uninstall")
    assert fingerprints(me.home) == before
    assert "not installed" in me.text("dashboard", "uninstall")


def test_a_broken_config_is_refused_and_nothing_is_written(me):
    write(me.home / "config.yaml", ["plugins: {enabled: yes please}"])
    assert "plugins.enabled" in me.refused("dashboard", "install")
    assert not (me.home / "plugins").exists()


def test_another_plugin_of_that_name_is_left_alone(me):
    theirs = write(me.home / "plugins" / "hermes-eval" / "plugin.yaml", ["name: hermes-eval"])
    assert "holds another plugin" in me.refused("dashboard", "install")
    me.run("dashboard", "uninstall")
    assert theirs.exists()


def test_a_page_is_of_one_profile_and_a_run_is_found_in_any(me):
    theirs = record(profile="docs", agent_type="sync", **ended())
    me.store([record(agent_type="digest"), theirs])
    assert "All jobs are well" in me.text("dashboard", "page")
    assert "digest" not in me.text("dashboard", "page", "-p", "docs")
    assert "No transcript" in me.text("dashboard", "page", "-p", "default", "--run", theirs["run_id"])
    assert "No profile fits 'dogs'" in me.refused("dashboard", "page", "-p", "dogs")


@pytest.fixture
def page(network, tmp_path):
    """A page of a Chromium in the namespace. An error on its console, or a dialog, fails the test."""
    launcher = write(
        tmp_path / "chromium", ["#!/bin/sh", f'exec {shlex.join([*network.enter, str(need("chromium"))])} "$@"']
    )
    launcher.chmod(0o755)
    surprises = []

    def on_console(message):
        is_hermes_own = re.search(r"fonts\.googleapis\.com|/api/auth/me$", message.location["url"])  # on all its pages
        if message.type == "error" and not is_hermes_own:
            surprises.append(f"{message.text} {message.location}")

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=launcher, args=OFFLINE).new_page()
        page.on("console", on_console)
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: surprises.append(str(what)))
        expect.set_options(timeout=60_000)
        yield page
    assert surprises == []


def start_dashboard(hermes):
    hermes.start("dashboard", "--no-open", "--port", str(PORT))
    deadline = time.monotonic() + 180
    while "HERMES_DASHBOARD_READY" not in hermes.console.read_text():
        assert time.monotonic() < deadline, hermes.console.read_text()
        time.sleep(0.2)


def status_without_token(hermes):
    code = "import http.client as h, sys; c = h.HTTPConnection(sys.argv[1]); c.request('GET', sys.argv[2])"
    code += "; print(c.getresponse().status)"
    return int(hermes.execute(sys.executable, "-c", code, f"127.0.0.1:{PORT}", "/api/plugins/hermes-eval/page").stdout)


def test_the_tab_in_a_real_dashboard(hermes, page, tmp_path):
    me = Operator(hermes.home)
    me.run("dashboard", "install")
    (hermes.home / "profiles" / "docs").mkdir(parents=True)
    job = hermes.cron_job(f"digest {MARKUP}", f"[[digest]] Write the digest {MARKUP}")
    read = Call("read_file", {"path": str(hermes.write("notes.txt", f"Notes {MARKUP}"))})
    missing = Call("read_file", {"path": "missing.txt"})
    hermes.model.script("digest", use(read, missing), Reply(f"Bad key {MARKUP}", status=401, forever=True))
    hermes.fire(job)
    me.run("collect", "--tz", "UTC")
    (run,) = me.json("runs")
    start_dashboard(hermes)
    assert status_without_token(hermes) == 401
    tab = page.locator("#hermes-eval")

    colours = set()
    for theme, width in (("default", 1300), ("nous-blue", 375)):
        hermes.configure(plugins={"enabled": ["hermes-eval"]}, dashboard={"theme": theme})
        page.set_viewport_size({"width": width, "height": 850})
        page.goto(TAB)
        expect(tab.locator("h1")).to_have_text("1 job needs attention")
        colours.add(tab.locator("h1").evaluate("heading => getComputedStyle(heading).color"))
        assert tab.evaluate("tab => tab.scrollWidth <= tab.clientWidth")
        page.screenshot(path=tmp_path / f"{theme}-0.png")
        tab.locator(".problems button").first.click()
        tab.locator(":popover-open summary").first.click()
        expect(tab.locator(":popover-open .cause")).to_contain_text(f"Bad key {MARKUP}")
        page.screenshot(path=tmp_path / f"{theme}-1.png")
        tab.locator(":popover-open a").click()
        expect(tab.locator("pre:visible", has_text="Write the digest")).to_have_text(
            f"[[digest]] Write the digest {MARKUP}"
        )
        expect(tab.locator("details pre", has_text="scheduled cron job")).to_be_hidden()
        assert page.url == f"{TAB}?run={run['run_id']}"
        assert tab.locator("img").count() == 0
        assert tab.evaluate("tab => tab.scrollWidth <= tab.clientWidth")
        page.screenshot(path=tmp_path / f"{theme}-2.png")
        page.set_viewport_size({"width": width, "height": 1700})
        page.screenshot(path=tmp_path / f"{theme}-3.png")
    assert len(colours) == 2

    page.go_back()
    expect(tab.locator(".problems")).to_be_visible()
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(tab.get_by_role("heading", name="Transcript")).to_be_visible()

    page.set_viewport_size({"width": 1300, "height": 850})
    page.goto(f"{TAB}?profile=docs&run={run['run_id']}")
    tab.get_by_text("All jobs").click(timeout=60_000)
    expect(tab.locator(".brand")).to_contain_text("docs")
    expect(tab).not_to_contain_text("digest")
    page.get_by_role("combobox").first.click()
    page.get_by_role("option", name="this dashboard").click()
    expect(tab.locator(".problems")).to_contain_text("digest")

    page.goto(f"{TAB}?run=--help $(touch x)")
    expect(tab.get_by_role("alert")).to_contain_text("no run or session id starts with '--help $(touch x)'")

    installed = hermes.home / "plugins" / "hermes-eval" / "install.json"
    for python in (tmp_path / "moved" / "python", hermes.executable.with_name("python")):
        installed.write_text(json.dumps({"python": str(python)}))
        page.goto(TAB)
        expect(tab.get_by_role("alert")).to_contain_text(re.compile(f"{re.escape(str(python))}.*dashboard install"))
    page.screenshot(path=tmp_path / "moved.png")
