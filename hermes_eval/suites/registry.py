"""Load users' graders and final-state values from their Python files, with or without a decorator."""

import copy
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
    """A registered function, with the arguments that a task gives it."""

    function: Callable[..., Any]
    arguments: dict[str, Any]  # by parameter, as `inspect.BoundArguments` has them
    trace_parameter: str | None

    @classmethod
    def of(cls, function: Callable[..., Any], options: Any = None) -> "UserFunction":
        """Bind a task's options: a mapping by name, any other value to the first parameter that is not `trace`.

        Raises TypeError, with the end of a sentence about the function, if they do not fit.
        """
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.name != "trace"]
        trace_parameter = "trace" if "trace" in signature.parameters else None
        if options is None and own and not trace_parameter and _may_be_the_trace(own[0]):
            trace_parameter = own.pop(0).name  # without options, the trace's parameter may have any name
        if options is not None and not own:
            raise TypeError("takes no options")
        if options is not None and not isinstance(options, dict):
            options = {own[0].name: options}
        try:
            bound = signature.replace(parameters=own).bind(**(options or {}))
        except TypeError as error:
            raise TypeError(f"takes ({', '.join(signature.parameters)}): {error}") from None
        return cls(function, dict(bound.arguments), trace_parameter)

    def __call__(self, trace: dict[str, Any]) -> Any:
        bound = inspect.signature(self.function).bind_partial()
        bound.arguments.update(copy.deepcopy(self.arguments))
        if self.trace_parameter:
            is_variadic = bound.signature.parameters[self.trace_parameter].kind is inspect.Parameter.VAR_POSITIONAL
            bound.arguments[self.trace_parameter] = (trace,) if is_variadic else trace
        return self.function(*bound.args, **bound.kwargs)


def _may_be_the_trace(parameter: inspect.Parameter) -> bool:
    """Tell whether a parameter can take the trace. One with a default, as in `disk_free(least_gb=5)`, cannot."""
    has_value = parameter.default is not None and parameter.default is not parameter.empty
    return parameter.kind < parameter.KEYWORD_ONLY and not has_value


@dataclass
class Registry:
    """What one evals directory adds."""

    graders: dict[str, Callable[..., Any]] = field(default_factory=dict)
    states: dict[str, UserFunction] = field(default_factory=dict)
    plain: dict[str, list[Callable[..., Any]]] = field(default_factory=dict)  # functions with no decorator, by name

    def plain_grader(self, name: str) -> Callable[..., Any]:
        """Return the function of that name that has no decorator. Raises ValueError if several files define one."""
        first, *others = self.plain[name]
        if others:
            raise ValueError(f"the grader {name!r} is defined at {_place(first)} and at {_place(others[0])}")
        return first


_loading: list[Registry] = []  # outside of `load`, as in a user's own tests, the decorators register nothing


def grader(name: str) -> Callable[[F], F]:
    """Register a grader. It may take `trace` and parameters of its own, and returns a bool or `(passed, detail)`."""
    return _decorator("grader", name)


def final_state(name: str) -> Callable[[F], F]:
    """Register a value of the final state, for comparisons and graders. It takes the trace or nothing."""
    return _decorator("final_state", name)


def _decorator(kind: str, name: str) -> Callable[[F], F]:
    if not isinstance(name, str) or not name.strip():
        raise TypeError(f'write @{kind}("name")')

    def register(function: F) -> F:
        for registry in _loading:
            if kind == "grader":
                earlier = registry.graders.setdefault(name.strip(), function)
            else:
                earlier = registry.states.setdefault(name.strip(), _state_function(function)).function
            if _place(earlier) != _place(function):  # the same place: one file imported by another
                raise ValueError(f"the {kind} {name!r} is also defined at {_place(earlier)}")
        return function

    return register


def _place(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else repr(function)


def _state_function(function: Callable[..., Any]) -> UserFunction:
    try:
        return UserFunction.of(function)
    except TypeError:
        raise TypeError("the function must take the trace or no argument") from None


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
            _add_plain_functions(module, registry)
    finally:
        _loading.pop()
    return registry


def _add_plain_functions(module: types.ModuleType, registry: Registry) -> None:
    """Offer as graders the public functions that a file defines itself and did not register."""
    registered = [*registry.graders.values(), *(state.function for state in registry.states.values())]
    places = {_place(function) for function in registered}
    for name, value in vars(module).items():
        is_own = callable(value) and not inspect.isclass(value) and getattr(value, "__module__", "") == module.__name__
        if is_own and not name.startswith("_") and _place(value) not in places:
            registry.plain.setdefault(name, []).append(value)
