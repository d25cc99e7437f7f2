"""Add settings to our config.yaml. No value that the user wrote is replaced, and comments stay."""

import io
import os
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.errors import BadFile
from hermes_tool_policy.common.homes import Home

from .plugins import write_if_changed


def add_settings(home: Home, section: str, values: dict[str, Any]) -> None:
    """Add keys to a top-level section. Raises BadFile, and writes nothing, if any other value would change."""
    path = home.eval_dir / "config.yaml"
    file, source = str(path), b""
    if os.path.lexists(path):
        source = yamlfile.read(path)
    text = yamlfile.decode(source, file)
    before = yamlfile.parse(source, file).data() or {}
    name = _as_written(section, before)
    present = before.get(name) or {}
    added = {}
    for key, value in values.items():
        written = present.get(_as_written(key, present))
        if written is None:
            added[_as_written(key, present)] = value
        elif written != value:
            raise BadFile(file, None, f"{section}.{key}", "has another value, which is not replaced; edit it yourself")
    if not added:
        return
    expected = {**before, name: present | added}
    for edit in (_appended, _rewritten):
        try:
            edited = edit(text, name, added)
            if b"\r\n" in source:
                edited = edited.replace("\n", "\r\n")
            is_right = yamlfile.parse(edited.encode(), file).data() == expected
        except (BadFile, YAMLError):
            continue
        if is_right:
            write_if_changed(path, edited.encode())
            return
    raise BadFile(file, None, section, f"cannot add {', '.join(added)} without changing something else; do it by hand")


def _as_written(key: str, mapping: dict[str, Any]) -> str:
    """Return a key as the file spells it. Keys are read in any letter case."""
    for written in mapping:
        if written.strip().lower() == key:
            return written
    return key


def _appended(text: str, section: str, added: dict[str, Any]) -> str:
    """Add a new section after the last line, which leaves every other byte as it is."""
    if text and not text.endswith("\n"):
        text += "\n"
    return text + _dump({section: added})


def _rewritten(text: str, section: str, added: dict[str, Any]) -> str:
    """Write the whole file anew, for a section that exists or a file that is JSON."""
    document = _yaml().load(text) or {}
    if not document.get(section):
        document[section] = {}
    document[section].update(added)
    return _dump(document)


def _dump(document: Any) -> str:
    stream = io.StringIO()
    _yaml().dump(document, stream)
    return stream.getvalue()


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
