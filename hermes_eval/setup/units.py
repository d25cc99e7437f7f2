"""Fill this installation's paths into the units of systemd/."""

import os
import pwd
import re
import sys
from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

NAMES = ("hermes-eval", "hermes-eval-gate", "hermes-eval-failures", "hermes-eval-notify")
COLLECTOR, GATE, FAILURES, NOTIFY = NAMES

# A user's own systemd cannot apply these everywhere, and an ordinary user has none of the powers that they remove.
_SYSTEM_ONLY = re.compile(
    r"(?m)^(IPAddressDeny|CapabilityBoundingSet|PrivateDevices|Protect(Clock|ControlGroups|Hostname|Kernel\w+|Proc))=.*\n"
)


class Gate(NamedTuple):
    """What the daily gate runs."""

    suite: str
    evals_dir: Path
    hermes: Path
    profile: str | None
    like_profile: bool = False


def _template(name: str) -> str:
    folder = Path(__file__).with_name("templates")  # where a wheel has the checkout's systemd/
    if not folder.is_dir():
        folder = Path(__file__).parents[2] / "systemd"
    return (folder / name).read_text()


def _word(value: object, expands_variables: bool = True) -> str:
    """One word of a unit file, whatever it holds."""
    text = str(value)
    if not text.isprintable():
        raise Error(f"{text!r} holds a character that a systemd unit cannot")
    text = text.replace("%", "%%")
    if expands_variables:
        text = text.replace("$", "$$")
    if re.fullmatch(r"[\w/.+=:@%-]+", text, re.ASCII):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _words(*values: object) -> str:
    return " ".join(map(_word, values))


def _program() -> str:
    """This installation's `hermes-eval`, as the start of a command line."""
    path = Path(sys.argv[0]).absolute()
    if path.name != "hermes-eval" or not path.is_file():
        path = Path(sys.executable).with_name("hermes-eval")
    if not path.is_file():
        raise Error(f"cannot find the hermes-eval program; it is not at {path}")
    # systemd takes quotes, backslashes and variables in arguments, but not in the program's own name.
    return _words("env", path) if set(str(path)) & set("$\"'\\") else _word(path)


def _owner(home: Home) -> pwd.struct_passwd:
    try:
        return pwd.getpwuid(home.root.stat().st_uid)
    except KeyError:
        raise Error(f"the owner of {home.root} is not a user of this machine") from None


def _fill(name: str, home: Home, system: bool, **values: str) -> dict[str, str]:
    """A service and its timer by file name. `values` replace the service's directives, or are added to them."""
    lines = []
    for line in _template(f"{name}.service").splitlines():
        key = line.partition("=")[0]
        lines.append(f"{key}={values.pop(key)}" if key in values else line)
    if system:
        values["User"] = _word(_owner(home).pw_name)
    place = lines.index("Type=oneshot") + 1
    lines[place:place] = [f"{key}={value}" for key, value in values.items()]
    service = "\n".join(lines) + "\n"
    if not system:
        service = _SYSTEM_ONLY.sub("", service)
    return {f"{name}.service": service, f"{name}.timer": _template(f"{name}.timer")}


def _home_options(home: Home, profile: str | None) -> list[object]:
    if profile:
        return ["--home", home.root, "-p", profile]
    return ["--home", home.root]


def _path() -> str:
    return _word(f"PATH={os.environ.get('PATH', os.defpath)}", expands_variables=False)


def serves(service: str, home: Home) -> bool:
    """Whether the text of a service names this home."""
    return f" --home {_word(home.root)} " in service.replace("\n", " ")


def collector_units(home: Home, system: bool, zone: str | None) -> dict[str, str]:
    """The collector's service and timer, by file name."""
    options = _home_options(home, home.profile)
    if zone:
        options.append(f"--tz={zone}")
    mkdir = ["mkdir", "-p", "-m", "0700", home.eval_dir]
    if system:  # outside the sandbox a system unit's command would run as root
        owner = _owner(home)
        mkdir = ["setpriv", f"--reuid={owner.pw_uid}", f"--regid={owner.pw_gid}", "--init-groups", *mkdir]
    return _fill(
        COLLECTOR,
        home,
        system,
        ExecStartPre=f"+{_words(*mkdir)}",
        ExecStart=f"{_program()} {_words('collect', *options)}",
        ReadWritePaths=_word(f"-{home.eval_dir}", expands_variables=False),
    )


def gate_units(home: Home, system: bool, gate: Gate) -> dict[str, str]:
    """The daily gate's service and timer. Its tools get the PATH of whoever installs it."""
    options = [f"--suite={gate.suite}", "--evals-dir", gate.evals_dir, "--hermes", gate.hermes, "--standalone"]
    options += _home_options(home, gate.profile)
    if gate.like_profile:
        options.append("--like-profile")
    return _fill(GATE, home, system, ExecStart=f"{_program()} {_words('run', *options)}", Environment=_path())


def notify_units(home: Home, system: bool, hermes: Path | None) -> dict[str, str]:
    """The notifier's service and timer. Its command gets the PATH of whoever installs it."""
    options = _home_options(home, home.profile)
    if hermes:
        options += ["--hermes", hermes]
    return _fill(NOTIFY, home, system, ExecStart=f"{_program()} {_words('notify', *options)}", Environment=_path())


def failures_units(home: Home, system: bool) -> dict[str, str]:
    """The weekly failure report's service and timer."""
    redirect = _words("sh", "-c", '"$@" >"$0"', home.eval_dir / "failures.md")
    options = ["--week", "last", "--markdown", "--save", *_home_options(home, home.profile)]
    return _fill(FAILURES, home, system, ExecStart=f"{redirect} {_program()} {_words('failures', *options)}")
