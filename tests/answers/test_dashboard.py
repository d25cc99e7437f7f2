"""The tab in Hermes' dashboard: its installation. tests/panel has its pages."""

import pytest

from tests.support.stores import fingerprints

from .stores import write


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
