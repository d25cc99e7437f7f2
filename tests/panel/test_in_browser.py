"""What a reader does, on the panel and on the tab of a real `hermes dashboard`. All share one browser and dashboard."""

import json
import re
import shlex
import sys
import time
from dataclasses import dataclass

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.answers.stores import Operator, write
from tests.conftest import OFFLINE
from tests.support.hermes import Hermes, executable
from tests.support.network import Network
from tests.support.programs import need, unavailable
from tests.support.scripted_model import Call, Reply, ScriptedModel, use
from tests.support.stores import Cron

from .homes import GATE_REASON, LAST_ERROR, MARKUP, OUTPUT, fill_home

pytestmark = pytest.mark.slow
RELEASE, PORT = "0.19.0", 9119  # the port is of the namespace's own loopback
TAB = f"http://127.0.0.1:{PORT}/hermes-eval"
REFRESH_MS = 301_000
only_on_the_tab = pytest.mark.parametrize("reader", [pytest.param("tab", marks=pytest.mark.hermes)], indirect=True)


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """Return a Hermes that has not been started, in a network namespace of its own, with the home of `fill_home`."""
    need("unshare"), need("nsenter")
    try:
        network = Network()
    except OSError as error:
        unavailable(str(error))
    with ScriptedModel(network.listen()) as model:
        hermes = Hermes(RELEASE, tmp_path_factory.mktemp("h"), network, model)
        fill_home(hermes.home)
        yield hermes
    network.close()


@pytest.fixture(scope="module")
def dashboard(installation):
    if not (executable(RELEASE).parents[1] / "ready").exists():
        unavailable(f"Hermes {RELEASE} is not installed; `make test` installs it")
    Operator(installation.home).run("dashboard", "install")
    installation.start("dashboard", "--no-open", "--port", str(PORT))
    deadline = time.monotonic() + 180
    while "HERMES_DASHBOARD_READY" not in installation.console.read_text():
        assert time.monotonic() < deadline, installation.console.read_text()
        time.sleep(0.2)


@pytest.fixture(scope="module")
def chromium(installation, tmp_path_factory):
    command = shlex.join([*installation.network.enter, str(need("chromium"))])
    launcher = write(tmp_path_factory.mktemp("bin") / "chromium", ["#!/bin/sh", f'exec {command} "$@"'])
    launcher.chmod(0o755)
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=launcher, args=OFFLINE)


@dataclass
class Reader:
    """Someone who looks at the panel, or at the tab."""

    page: object
    me: Operator
    file: object  # None on the tab

    def open(self, profile, width=1300):
        self.page.set_viewport_size({"width": width, "height": 800})
        self.write(profile)
        self.page.goto(self.file.as_uri() if self.file else f"{TAB}?profile={profile}")
        expect(self.find("#search")).to_be_visible()

    def write(self, profile):
        if self.file:
            self.me.run("panel", "-p", profile, "--out", self.file)

    def find(self, selector, text=None):
        return self.page.locator("body" if self.file else "#hermes-eval").locator(selector, has_text=text)

    def open_sheet(self, selector, text):
        self.find(selector, text).first.click()
        expect(self.find("dialog[open]")).to_be_visible()
        return self.find("dialog[open]")

    def close_sheet(self):
        self.page.keyboard.press("Escape")
        expect(self.find("dialog[open]")).to_have_count(0)


@pytest.fixture(params=["panel", pytest.param("tab", marks=pytest.mark.hermes)])
def reader(request, installation, chromium, tmp_path):
    """Open a page that fails the test on an error on the browser's console, or an alert box."""
    if request.param == "tab":
        request.getfixturevalue("dashboard")
    for folder in installation.home.glob("**/cron"):
        Cron(folder.parent)  # its scheduler stays alive, however long the tests take
    surprises = []

    def on_console(message):
        is_hermes_own = re.search(r"fonts\.googleapis\.com|/api/auth/me$", message.location["url"])  # on all its pages
        if message.type == "error" and not is_hermes_own:
            surprises.append(f"{message.text} {message.location}")

    page = chromium.new_page()
    page.set_default_timeout(60_000)
    page.on("console", on_console)
    for event in ("pageerror", "dialog"):
        page.on(event, lambda what: surprises.append(str(what)))
    yield Reader(page, Operator(installation.home), tmp_path / "panel.html" if request.param == "panel" else None)
    page.screenshot(path=tmp_path / "last.png")
    page.close()
    assert surprises == []


def test_all_300_cards_can_be_found_and_those_that_ran_come_first(reader):
    reader.open("board")
    results = reader.find("#jobs tbody td:nth-child(2)").all_text_contents()
    assert results[1:] == ["Ok"] * 100 + ["Not started"] * 200
    assert reader.find("#jobs tbody tr:visible").count() == 12
    assert not re.search(r"t_[0-9a-f]{8}|cron:|agent type", reader.find("main").inner_text(), re.IGNORECASE)
    reader.find("#search").fill("PAGE 87.")
    assert reader.find("#jobs a:visible").all_inner_texts() == [f"Translate page {n}." for n in (87, 187, 287)]
    expect(reader.open_sheet("#jobs a", "page 87.")).to_contain_text("0.0110 USD in all")
    reader.close_sheet()
    reader.find("#search").fill("no such card")
    expect(reader.find("#nothing")).to_be_visible()
    reader.find("#search").fill("")
    reader.find("#all").click()
    assert reader.find("#jobs tbody tr:visible").count() == 301


def test_a_job_shows_before_and_after_its_latest_change(reader):
    reader.open("costs")
    expect(reader.find("#jobs tr", "report")).to_contain_text(re.compile(r"USD\+59% on"))
    change = reader.open_sheet("#jobs a", "report").locator(".change")
    text = " ".join(change.inner_text().split())
    assert "Worse System prompt: 1 line added" in text
    assert "10,000 → 15,900 +59% Wall time 60s → 95.4s +59% Cost, USD 0.0110 → 0.0175 +59%" in text
    compared = reader.me.json(*shlex.split(change.locator("code").text_content())[1:])
    assert (compared["verdict"], [arm["runs"] for arm in compared["arms"]]) == ("worse", [30, 8])
    assert "Medians of 30 runs before and 8 after" in text
    reader.close_sheet()
    assert reader.open_sheet("#jobs a", "turns").locator(".change").count() == 0


def test_a_failing_profile_is_named_on_a_page_whose_own_jobs_are_well(reader):
    if reader.file:  # the panel is of all profiles unless it is told otherwise
        reader.me.run("panel", "--out", reader.file)
        reader.page.goto(reader.file.as_uri())
        expect(reader.find(".problems a", "sync")).to_contain_text("docs")
        return
    page, switcher = reader.page, reader.page.get_by_role("combobox").first
    page.goto(TAB)
    expect(reader.find("h1")).to_have_text("2 other profiles need attention")
    link = reader.find(".problems a", "docs")
    expect(link).to_contain_text("2 jobs need attention")
    link.click()
    expect(reader.find(".brand")).to_contain_text("docs")
    expect(switcher).to_contain_text("docs")
    page.go_back()
    expect(reader.find(".brand")).to_contain_text("default")
    expect(switcher).not_to_contain_text("docs")


@only_on_the_tab
def test_the_sidebar_keeps_the_profile_that_the_switcher_shows(reader):
    page, switcher = reader.page, reader.page.get_by_role("combobox").first
    reader.open("docs")
    for entries in (["Runs"], ["Logs", "Runs"]):
        for entry in entries:
            page.get_by_role("link", name=entry, exact=True).click()
        page.wait_for_url(f"{TAB}?profile=docs")
        page.wait_for_timeout(500)
        expect(reader.find(".brand")).to_contain_text("docs")
        expect(switcher).to_contain_text("docs")
    switcher.click()
    page.get_by_role("option", name="this dashboard").click()
    expect(reader.find(".brand")).to_contain_text("default")


def test_a_stale_page_does_not_say_that_all_is_well(reader):
    reader.page.clock.install()
    reader.open("default")
    assert "Stale" not in reader.find("h1").inner_text()
    reader.page.route("**/api/plugins/hermes-eval/**", lambda route: None)  # the dashboard stops answering
    reader.page.clock.fast_forward(3 * 3600_000)
    expect(reader.find("h1")).to_have_text("Stale: last updated 3 hours ago")
    assert "well" not in reader.page.title() + reader.find("main").inner_text()
    assert reader.page.title().startswith("Stale") == bool(reader.file)


def test_a_refresh_comes_with_a_sheet_open_and_keeps_the_reader_s_place(reader):
    reader.page.clock.install()
    reader.open("board")
    reader.find(".fold summary", "Totals").click()
    reader.find("#search").fill("page 1")
    link = reader.find("#jobs a", "page 150.")
    sheet = reader.open_sheet("#jobs a", "page 150.")
    top = link.bounding_box()["y"]
    assert reader.find("h1").bounding_box()["y"] < 0
    reader.find("main").evaluate("old => old.id = 'old'")
    reader.write("board")
    reader.page.clock.fast_forward(REFRESH_MS)
    expect(reader.find("main:not(#old)")).to_have_count(1)
    expect(sheet.locator("h2")).to_contain_text("page 150.")
    expect(reader.find("#search")).to_have_value("page 1")
    assert reader.find(".fold[open] summary b").all_text_contents() == ["Totals"]
    assert link.bounding_box()["y"] == pytest.approx(top, abs=2)
    reader.close_sheet()


def test_only_a_problem_is_called_an_alert_and_what_the_headline_counts_is_listed(reader):
    levels = {level["name"]: level for level in reader.me.json("report", "-p", "default")["levels"]}
    assert levels["recurrence_rate"]["status"] == "alert"
    reader.open("default")
    if reader.file:
        expect(reader.find("h1")).to_have_text("All jobs are well")
    fold = reader.find(".fold", "Levels")
    assert "Off target" in fold.text_content() and fold.locator(".icon.bad").count() == 0
    assert not re.search("Alert|Not measured", reader.find("main").text_content())
    reader.open("board")
    expect(reader.find("h1")).to_contain_text("1 card")
    expect(reader.find("#jobs tbody tr").first).to_contain_text("Mend the old index")
    expect(reader.open_sheet(".problems a", "Mend the old index")).to_contain_text("killed by signal 9")


def test_a_failure_a_script_and_a_gate_each_open_to_their_own_cause(reader):
    reader.open("docs")
    reader.find(".fold summary", "Recent failures").click()
    when = reader.find(".lines a", "the_older_cause").locator(".since").inner_text()
    sheet = reader.open_sheet(".lines a", "the_older_cause")
    expect(sheet.locator("h2")).to_contain_text(when)
    assert "the_older_cause" in sheet.inner_text() and "the_latest_cause" not in sheet.text_content()
    sheet.get_by_text("All recent attempts").click()
    expect(sheet).to_contain_text("the_latest_cause")
    reader.close_sheet()

    output = reader.open_sheet(".problems a", "backup").locator("pre").inner_text()
    assert f"copying file 0 {MARKUP}\ncopying file 1" in output and output.endswith("No space left on device")
    reader.close_sheet()

    sheet = reader.open_sheet(".problems a", "nightly gate")
    assert GATE_REASON in sheet.inner_text()
    broken = sheet.locator(".trouble", has_text="broke since the baseline")
    assert " ".join(broken.inner_text().split()) == "task-59 broke since the baseline check: task-59 got 10"


@only_on_the_tab
def test_a_run_s_page_has_the_error_that_ended_it_and_a_script_s_has_all_its_output(reader):
    reader.open("docs")
    reader.open_sheet(".problems a", "sync").get_by_text("Transcript and error texts").first.click()
    expect(reader.find(".one-run pre").first).to_have_text(LAST_ERROR)
    errors = reader.find(".one-run > .box pre").all_text_contents()
    assert errors[1:] == [f"File not found: page-{number}.md" for number in range(6, -1, -1)]
    reader.page.go_back()
    expect(reader.find("dialog[open] h2")).to_contain_text("sync")
    reader.close_sheet()
    reader.open_sheet(".problems a", "backup").get_by_text("The whole output").click()
    expect(reader.find(".one-run pre")).to_contain_text(OUTPUT)
    assert reader.find("img").count() == 0


def test_a_sheet_is_modal_and_back_closes_it(reader):
    page = reader.page
    reader.open("costs", width=375)
    page.set_viewport_size({"width": 375, "height": 450})
    address = page.url
    reader.find("#jobs a", "report").focus()
    page.keyboard.press("Enter")
    sheet = reader.find("dialog:modal")
    expect(sheet).to_be_visible()
    top = reader.find("h1").bounding_box()["y"]
    page.keyboard.press("PageDown")
    page.wait_for_timeout(500)
    assert sheet.evaluate("sheet => sheet.scrollTop") > 0
    for key in ["PageDown"] * 8 + ["Tab"] * 12 + ["Shift+Tab"] * 4:
        page.keyboard.press(key)
        assert sheet.evaluate("sheet => sheet.matches(':focus-within')")
    assert reader.find("h1").bounding_box()["y"] == top
    page.go_back()
    expect(sheet).to_have_count(0)
    assert page.url == address
    expect(reader.find("#jobs a", "report")).to_be_focused()
    reader.open_sheet("#jobs a", "turns").get_by_text("Close").click()
    page.wait_for_url(address)


CLIPPED = """root => [...root.querySelectorAll('*')].filter(element => {
    const box = element.getBoundingClientRect();
    const frame = (element.closest('.box, .now') ?? root).getBoundingClientRect();
    const isCut = element.scrollWidth > element.clientWidth + 1 && element.clientWidth > 0 && !element.closest('svg');
    return element.checkVisibility() && box.width && (isCut || box.right > Math.min(frame.right, innerWidth) + 1);
}).map(element => element.outerHTML.slice(0, 120))"""


@pytest.mark.parametrize("profile", ["docs", "costs"])
def test_nothing_is_clipped_on_a_phone_and_long_names_differ(reader, profile, tmp_path):
    reader.open(profile)
    reader.find("main").evaluate("main => main.querySelectorAll('details').forEach(fold => fold.open = true)")
    for width in (1300, 768, 375, 320):
        reader.page.set_viewport_size({"width": width, "height": 1500})
        reader.page.wait_for_timeout(400)  # the dashboard's sidebar slides away
        reader.page.screenshot(path=tmp_path / f"{width}.png")
        assert reader.find("main").evaluate(CLIPPED) == []
        assert reader.open_sheet("#jobs a", None).evaluate(CLIPPED) == []
        reader.close_sheet()
    if profile == "docs":
        assert [name[-4:] for name in reader.find("#jobs a", "Collect").all_inner_texts()] == ["Oslo", "Rome"]


@only_on_the_tab
def test_a_real_job_s_failure_leads_to_its_transcript_in_each_theme(reader, installation, tmp_path):
    hermes, page = installation, reader.page
    job = hermes.cron_job(f"notes {MARKUP}", f"[[notes]] Write the notes {MARKUP}")
    read = Call("read_file", {"path": str(hermes.write("notes.txt", f"Notes {MARKUP}"))})
    hermes.model.script("notes", use(read), Reply(f"Bad key {MARKUP}", status=401, forever=True))
    hermes.fire(job)
    reader.me.run("collect", "--tz", "UTC")
    colours = set()
    for theme, width in (("default", 1300), ("nous-blue", 375)):
        hermes.configure(plugins={"enabled": ["hermes-eval"]}, dashboard={"theme": theme})
        reader.open("default", width)
        colours.add(reader.find("h1").evaluate("heading => getComputedStyle(heading).color"))
        page.screenshot(path=tmp_path / f"{theme}-0.png")
        sheet = reader.open_sheet(".problems a", "notes")
        expect(sheet.locator(".cause")).to_contain_text(f"Bad key {MARKUP}")
        page.screenshot(path=tmp_path / f"{theme}-1.png")
        sheet.get_by_text("Transcript and error texts").click()
        expect(reader.find("pre:visible", "Write the notes")).to_have_text(f"[[notes]] Write the notes {MARKUP}")
        expect(reader.find("details pre", "scheduled cron job")).to_be_hidden()
        assert reader.find("img").count() == 0
        assert page.locator("#hermes-eval").evaluate("tab => tab.scrollWidth <= tab.clientWidth")
        page.screenshot(path=tmp_path / f"{theme}-2.png")
    assert len(colours) == 2
    reader.find("a", "All jobs").click()
    expect(reader.find(".problems")).to_be_visible()


@only_on_the_tab
def test_the_tab_needs_the_token_and_says_why_it_has_no_page(reader, installation, tmp_path):
    code = "import http.client as h, sys; c = h.HTTPConnection(sys.argv[1]); c.request('GET', sys.argv[2])"
    code += "; print(c.getresponse().status)"
    route = "/api/plugins/hermes-eval/page"
    assert installation.execute(sys.executable, "-c", code, f"127.0.0.1:{PORT}", route).stdout.strip() == "401"
    reader.page.goto(f"{TAB}?run=--help $(touch x)")
    expect(reader.find("[role=alert]")).to_contain_text("no run or session id starts with '--help $(touch x)'")
    installed = installation.home / "plugins" / "hermes-eval" / "install.json"
    original = installed.read_text()
    try:
        for python in (tmp_path / "moved" / "python", installation.executable.with_name("python")):
            installed.write_text(json.dumps({"python": str(python)}))
            reader.page.goto(TAB)
            expect(reader.find("[role=alert]")).to_contain_text(re.compile(f"{re.escape(str(python))}.*again"))
    finally:
        installed.write_text(original)
