"""The decorators with which users add graders and final-state values, and the loading of their files."""

import inspect
import sys
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from hermes_tool_policy.common.errors import BadFile

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class UserFunction:
    """A registered function, and whether it wants the trace."""

    function: Callable[..., Any]
    takes_trace: bool

    def __call__(self, trace: dict[str, Any]) -> Any:
        return self.function(trace) if self.takes_trace else self.function()


@dataclass
class Registry:
    """What one evals directory adds."""

    graders: dict[str, UserFunction] = field(default_factory=dict)
    states: dict[str, UserFunction] = field(default_factory=dict)


_loading: list[Registry] = []  # outside of `load`, as in a user's own tests, the decorators register nothing


def grader(name: str) -> Callable[[F], F]:
    """Register a grader. It takes the trace or nothing, and returns a bool or `(passed, detail)`."""
    return _decorator("grader", name)


def final_state(name: str) -> Callable[[F], F]:
    """Register a value of the final state, for comparisons and graders. It takes the trace or nothing."""
    return _decorator("final_state", name)


def _decorator(kind: str, name: str) -> Callable[[F], F]:
    if not isinstance(name, str) or not name.strip():
        raise TypeError(f'write @{kind}("name")')

    def register(function: F) -> F:
        entry = UserFunction(function, _takes_trace(function))
        for registry in _loading:
            table = registry.graders if kind == "grader" else registry.states
            earlier = table.setdefault(name.strip(), entry)
            if _place(earlier.function) != _place(function):  # the same place: one file imported by another
                raise ValueError(f"the {kind} {name!r} is also defined at {_place(earlier.function)}")
        return function

    return register


def _place(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else repr(function)


def _takes_trace(function: Callable[..., Any]) -> bool:
    for arguments in (["trace"], []):
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError:
            continue
        return bool(arguments)
    raise TypeError("the function must take the trace or no argument")


def load(folder: Path) -> Registry:
    """Run each Python file of a graders folder, and return what they register. They may import each other."""
    folder = folder.absolute()
    registry = Registry()
    _loading.append(registry)
    if folder.is_dir() and str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        for path in sorted(folder.glob("[!.]*.py")):
            module = sys.modules[f"_graders_{path.stem}"] = types.ModuleType(f"_graders_{path.stem}")
            vars(module).update(__file__=str(path), grader=grader, final_state=final_state)
            try:
                exec(compile(path.read_bytes(), path, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                frames = traceback.extract_tb(error.__traceback__)
                lines = [frame.lineno for frame in frames if frame.filename == str(path)]
                line = lines[-1] if lines else getattr(error, "lineno", None)
                raise BadFile(str(path), line, "", f"{type(error).__name__}: {error}") from None
    finally:
        _loading.pop()
    return registry
