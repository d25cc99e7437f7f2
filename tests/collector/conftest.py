import pytest

from .home import FakeHome


@pytest.fixture
def home(tmp_path):
    return FakeHome(tmp_path / "home")
