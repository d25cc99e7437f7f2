"""Turn tasks into systemd units by filling in the templates of systemd/, and read a unit's task back."""

import os
import pwd
import re
import shlex
from pathlib import Path

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from .tasks import COLLECTOR, FAILURES, FAILURES_FILE, GRADE, Tasks, program

# A user's own systemd cannot apply these everywhere, and an ordinary user has none of the powers that they remove.
_SYSTEM_ONLY = re.compile(
    r"(?m)^(IPAddressDeny|CapabilityBoundingSet|PrivateDevices|Protect(Clock|ControlGroups|Hostname|Kernel\w+|Proc))=.*\n"
)


def unit_files(home: Home, system: bool, tasks: Tasks) -> dict[str, str]:
    """Return the services and timers of these tasks, by file name. `grade` has no timer: the collector pulls it in."""
    files = {}
    for name, arguments in tasks.items():
        files[f"{name}.service"] = _service(name, arguments, home, system)
        if name != GRADE:
            files[f"{name}.timer"] = _template(f"{name}.timer")
    return files


def read_arguments(service: str) -> list[str]:
    """Return the arguments that the text of a service gives to `hermes-eval`. They are empty if it runs no such one."""
    command = service.partition("\nExecStart=")[2].partition("\n")[0]
    try:
        words = shlex.split(command.replace("%%", "%").replace("$$", "$"))
    except ValueError:
        return []
    for place, word in enumerate(words):
        if os.path.basename(word) == "hermes-eval":
            return words[place + 1 :]
    return []


def _service(name: str, arguments: list[str], home: Home, system: bool) -> str:
    directives = {"ExecStart": f"{_program()} {_words(*arguments)}"}
    if name == COLLECTOR:
        directives["ExecStartPre"] = f"+{_make_eval_dir(home, system)}"
        directives["ReadWritePaths"] = _word(f"-{home.eval_dir}", expands_variables=False)
    elif name == FAILURES:
        redirect = _words("sh", "-c", '"$@" >"$0"', home.eval_dir / FAILURES_FILE)
        directives["ExecStart"] = f"{redirect} {directives['ExecStart']}"
    else:  # these start Hermes or commands of the user's
        directives["Environment"] = _word(f"PATH={os.environ.get('PATH', os.defpath)}", expands_variables=False)
    if system:
        directives["User"] = _word(_owner(home).pw_name)
    service = _with_directives(_template(f"{name}.service"), directives)
    if not system:
        service = _SYSTEM_ONLY.sub("", service)
    return service


def _with_directives(template: str, directives: dict[str, str]) -> str:
    """Replace the template's directives of these names, and add those that it lacks."""
    missing = dict(directives)
    lines = []
    for line in template.splitlines():
        key = line.partition("=")[0]
        if key in missing:
            line = f"{key}={missing.pop(key)}"
        lines.append(line)
    place = lines.index("Type=oneshot") + 1
    lines[place:place] = [f"{key}={value}" for key, value in missing.items()]
    return "\n".join(lines) + "\n"


def _make_eval_dir(home: Home, system: bool) -> str:
    mkdir = ["mkdir", "-p", "-m", "0700", home.eval_dir]
    if system:  # outside the sandbox a system unit's command would run as root
        owner = _owner(home)
        mkdir = ["setpriv", f"--reuid={owner.pw_uid}", f"--regid={owner.pw_gid}", "--init-groups", *mkdir]
    return _words(*mkdir)


def _template(name: str) -> str:
    folder = Path(__file__).with_name("templates")  # where a wheel has the checkout's systemd/
    if not folder.is_dir():
        folder = Path(__file__).parents[2] / "systemd"
    return (folder / name).read_text()


def _word(value: object, expands_variables: bool = True) -> str:
    """Quote a value so that systemd reads it as one word."""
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
    """Return the start of a command line that runs this installation's `hermes-eval`."""
    path = program()
    if set(str(path)) & set("$\"'\\"):  # systemd takes these in arguments, but not in the program's own name
        return _words("env", path)
    return _word(path)


def _owner(home: Home) -> pwd.struct_passwd:
    try:
        return pwd.getpwuid(home.root.stat().st_uid)
    except KeyError:
        raise Error(f"the owner of {home.root} is not a user of this machine") from None
