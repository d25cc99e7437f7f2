"""Fixtures that all tests share."""

import os

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from hermes_tool_policy.common.masking import forget_secrets
from tests.support.hermes import Hermes, executable
from tests.support.network import Network
from tests.support.programs import need, unavailable
from tests.support.scripted_model import ScriptedModel

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--hermes", metavar="RELEASE", help="run the tests that name several releases on this one")
    parser.addoption("--python", action="append", help="test every way to install, with this Python; repeatable")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes seconds or needs the browser, so `make quick` leaves it out")


def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_generate_tests(metafunc):
    """Run a test once for each release in its `@pytest.mark.hermes("0.19.0", "0.13.0")`, or else on 0.19.0."""
    if "hermes" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("hermes")
        releases = marker.args if marker and marker.args else ["0.19.0"]
        if chosen := metafunc.config.getoption("hermes"):
            releases = [chosen] if len(releases) > 1 else []
        marked = [pytest.param(release, marks=pytest.mark.hermes) for release in releases]
        metafunc.parametrize("hermes", marked, indirect=True)


@pytest.fixture(autouse=True)
def no_real_home(tmp_path_factory, monkeypatch):
    """Hide the user's own Hermes home and systemd units, and the keys of other tests."""
    forget_secrets()
    for name in [name for name in os.environ if name.startswith("HERMES_")]:
        monkeypatch.delenv(name)
    nowhere = tmp_path_factory.getbasetemp() / "no-home"
    monkeypatch.setenv("HERMES_HOME", str(tmp_path_factory.mktemp("empty-home")))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(nowhere))


@pytest.fixture
def network():
    need("unshare"), need("nsenter")
    try:
        namespace = Network()
    except OSError as error:
        unavailable(str(error))
    yield namespace
    namespace.close()


@pytest.fixture
def hermes(request, network, tmp_path_factory):
    if not (executable(request.param).parents[1] / "ready").exists():
        unavailable(f"Hermes {request.param} is not installed; `make test` installs it")
    with ScriptedModel(network.listen()) as model:
        yield Hermes(request.param, tmp_path_factory.mktemp("h"), network, model)


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, "--disable-sync", "--no-first-run"])
