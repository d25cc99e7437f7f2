"""A store and a state that version 1 left in mid-run go on to the records of a collector that saw the whole log."""

import json
import shutil
from datetime import UTC
from pathlib import Path

import pytest

from hermes_eval import score_text
from tests.support.logs import CASES

from .home import comparable

# Each folder is eval/ after one pass, in UTC, over the first bytes of the case of that name: CASE@BYTES.
FOLDERS = sorted((Path(__file__).parents[1] / "released" / "v1" / "collector").glob("*@*"))


def without_host(records):
    """The records without their host, and without the keys that version 1 did not write."""
    return [record | dict.fromkeys(["host", "job_name", "card_state", "unmet"]) for record in comparable(records)]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_it_goes_on_without_reading_anything_twice(home, folder):
    name, size = folder.name.split("@")
    data = CASES[f"0.19/{name}"].read_bytes()
    shutil.copytree(folder, home.eval)
    stored = home.store.read_bytes()
    (profile,) = json.loads((folder / "state.json").read_text())["profiles"].values()
    assert profile["tracker"]["runs"] and profile["cursors"][0]["offset"] <= int(size)

    home.write(data)
    home.age(86400)
    assert home.collect(UTC).messages == []
    assert home.store.read_bytes().startswith(stored)
    assert without_host(home.records()) == without_host(score_text(data, profile="default", tz=UTC, finished=True))
