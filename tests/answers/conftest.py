import sys
import time
from subprocess import run

import pytest

from tests.support.programs import ROOT

from .stores import Operator


@pytest.fixture
def me(tmp_path):
    (tmp_path / "home").mkdir()
    return Operator(tmp_path / "home")


@pytest.fixture
def berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Return the example history, after the real collector has scored it."""
    operator = Operator(tmp_path_factory.mktemp("demo") / "home")
    run([sys.executable, "-I", "-S", ROOT / "examples" / "make_history.py", operator.home], check=True)
    operator.run("collect")
    return operator
