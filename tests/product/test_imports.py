"""Data flows one way, and so do imports."""

import ast
import graphlib
import importlib.util
import subprocess
import sys

import pytest

from tests.support.programs import ROOT

LIBRARIES = {"click", "orjson", "watchdog", "ruamel", "rich", "jinja2", "markupsafe"}
LIBRARIES |= {"cronsim", "dotenv", "opentelemetry", "google"}
POLICY = "hermes_tool_policy"
# The parts of hermes_eval in the order in which data flows. Each may import only those before it.
ORDER = """
    record pricing durations intervals outbound scoring config score_run collector store words hermes grading timers
    trials status reports notify suites rehearsal panel export setup doctor
"""
PARTS = [part for part in ORDER.split() if any((ROOT / "hermes_eval").glob(f"{part}*"))]


def imports(path):
    """Return every module that a file imports, inside functions too."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imported_by(part):
    place = ROOT.joinpath(*part.split("."))
    paths = list(place.rglob("*.py")) or [place.with_suffix(".py")]
    return {name for path in paths for name in imports(path) if name.split(".")[0] not in sys.stdlib_module_names}


def test_every_part_has_a_rule():
    found = {path.stem for path in (ROOT / "hermes_eval").iterdir() if path.suffix == ".py" or any(path.glob("*.py"))}
    assert found == {*PARTS, "cli", "__init__"}


@pytest.mark.parametrize("part", PARTS)
def test_a_part_imports_only_what_comes_before_it(part):
    own = {name.split(".")[1] for name in imported_by(f"hermes_eval.{part}") if name.startswith("hermes_eval.")}
    assert own - {"score_files", "score_text"} <= set(PARTS[: PARTS.index(part) + 1])


def test_there_is_no_import_cycle():
    modules = {}
    for path in ROOT.glob("hermes_*/**/*.py"):
        modules[".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")] = path
    graph = {}
    for module, path in modules.items():
        names = {name if name in modules else name.rpartition(".")[0] for name in imports(path)}
        graph[module] = (names & modules.keys()) - {module}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules)  # raises on a cycle


def test_only_the_named_libraries_are_used():
    in_hermes = set(imports(ROOT / "hermes_eval/panel/plugin/routes.py"))  # the dashboard runs this file itself
    assert {name.split(".")[0] for name in in_hermes} - sys.stdlib_module_names == {"fastapi"}
    ours = imported_by("hermes_eval") - in_hermes
    assert {name.split(".")[0] for name in ours} <= {*LIBRARIES, POLICY, "hermes_eval"}
    assert {name.split(".")[0] for name in imported_by(POLICY)} <= {*LIBRARIES, POLICY, "hermes_eval"}


def test_the_policy_imports_hermes_eval_in_one_command_module_alone():
    paths = (ROOT / POLICY).rglob("*.py")
    users = [path for path in paths if any(name.startswith("hermes_eval") for name in imports(path))]
    assert users == [ROOT / POLICY / "cli" / "troubles.py"]


def test_the_scoring_core_needs_the_standard_library_alone():
    core = ("hermes_eval.scoring.", "hermes_eval.record.", f"{POLICY}.common.masking.", f"{POLICY}.common.text.")
    assert all(name.startswith(core) for name in imported_by("hermes_eval.scoring") | imported_by("hermes_eval.record"))


def test_only_command_modules_use_click():
    users = {path.relative_to(ROOT) for path in ROOT.glob("hermes_*/**/*.py") if "click" in imports(path)}
    assert users and all(path.parts[1] == "cli" or path.name == "commands.py" for path in users)


def loaded_after(code, home):
    listing = "import sys; print(*{name.split('.')[0] for name in sys.modules})"
    printed = subprocess.check_output([sys.executable, "-c", f"{code}\n{listing}"], env={"HERMES_HOME": str(home)})
    return set(printed.decode().split()) & {*LIBRARIES, "hermes_eval"}


def test_a_hook_loads_ruamel_only_when_the_manifest_has_changed(tmp_path):
    (tmp_path / "tool-policy").mkdir()
    (tmp_path / "tool-policy" / "policy.yaml").write_text("mode: enforce\ndefaults: {write: deny}\n")
    call = (
        "import types, hermes_tool_policy.shell_hook, hermes_tool_policy.plugin as plugin; hooks = {}\n"
        "plugin.register(types.SimpleNamespace(register_hook=hooks.__setitem__))\n"
        "assert hooks['pre_tool_call'](tool_name='terminal', args={})"
    )
    assert loaded_after(call, tmp_path) == {"ruamel"}
    assert loaded_after(call, tmp_path) == set()


def test_a_pass_of_the_collector_loads_no_library_of_the_reports(tmp_path):
    collect = "from hermes_eval.cli import main; main(['collect'], standalone_mode=False)"
    assert loaded_after(collect, tmp_path) == {"hermes_eval", "click", "orjson"}
