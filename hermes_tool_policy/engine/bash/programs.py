"""List what common programs can do, for the warnings of `check` and for a draft."""

import re

from .allow_list import AllowEntry
from .options import VALUED, may_be_option, program_name
from .syntax import Word
from .wrappers import SHELLS, WRAPPERS

_RUN_ANYTHING = (
    "python pypy ipython node nodejs deno bun perl ruby php lua rscript r julia java tclsh expect pwsh fish csh tcsh "
    "source . awk gawk mawk nawk sed find fd ed ex vi vim nvim nano emacs less more man make cmake ninja just parallel "
    "script screen tmux at crontab ssh scp rsync tar zip sqlite psql mysql gdb gcc cc pytest tox npx uvx pipx "
    "ansible ansible-playbook systemd-run nsenter unshare"
)
_WRITE_ANYTHING = (
    "tee cp mv dd install ln rm rmdir touch mkdir truncate shred chmod chown patch unzip gzip gunzip split csplit "
    "curl wget openssl xxd yq ffmpeg pandoc convert time strace flock"
)
_WRITE_IN_SOME_FORMS = ("sort", "uniq", "tree", "base64")
# Programs whose first operand says what they do, each with the subcommands that can run or write anything.
SUBCOMMANDS = {
    "git": "-c -C config rebase bisect submodule difftool mergetool filter-branch clone fetch pull push ls-remote "
    "apply am checkout restore archive",
    "docker": "run exec build compose cp create container",
    "podman": "run exec build compose cp create container",
    "kubectl": "run exec apply create cp debug patch edit",
    "npm": "run exec install i ci test start",
    "pnpm": "run exec dlx install add test",
    "yarn": "run exec dlx install add test",
    "pip": "install download wheel",
    "uv": "run tool pip sync add",
    "poetry": "run install add",
    "cargo": "run build test install check",
    "go": "run build test generate install",
    "gh": "alias extension api",
    "systemctl": "edit link enable",
    "apt": "install",
    "apt-get": "install",
    "brew": "install",
    "terraform": "apply plan",
    "helm": "install upgrade plugin",
    "aws": "s3 ssm",
    "hermes": "chat config cron plugins",
}


def risk_of(allowed: AllowEntry) -> str | None:
    """Describe what an allowed entry lets the agent do beyond its name. Return None if nothing is known."""
    if allowed.covers_only_reading() or allowed.is_git_prefix():
        return None
    entry = allowed.words
    program = program_name(entry[0])
    unversioned = re.sub(r"(?<=[a-z])[0-9.]+$", "", program)
    if program in WRAPPERS and program not in _WRITE_ANYTHING.split():
        named = [word for word in entry[1:] if not may_be_option(word) and not word[:1].isdigit()]
        if named and program != "command":
            return risk_of(AllowEntry(entry[entry.index(named[0], 1) :], every_form=allowed.every_form))
        return "can run the other allowed commands as another user" if program in ("sudo", "doas", "su") else None
    if unversioned in SUBCOMMANDS:
        subcommand = next((word for word in entry[1:] if word == "-c" or not may_be_option(word)), None)
        if "-C" in entry[1:2]:
            subcommand = next(iter(entry[3:]), None)
        is_open = subcommand is None or subcommand in SUBCOMMANDS[unversioned].split()
        return "can run or write anything" if is_open else None
    if program in SHELLS or unversioned in _RUN_ANYTHING.split():
        return "can run or write anything"
    if program in _WRITE_ANYTHING.split() or (allowed.every_form and program in _WRITE_IN_SOME_FORMS):
        return "can write or remove any file, which `paths` does not see"
    return None


def first_words(words: list[Word]) -> list[Word]:
    """Pick the words of a command for a drafted entry: the program, and its subcommand if it has subcommands."""
    program = re.sub(r"(?<=[a-z])[0-9.]+$", "", program_name(words[0]))
    if program == "python" and words[1:2] == ["-m"]:
        return words[:3]
    if program not in SUBCOMMANDS:
        return words[:1]
    end = 1
    while end < len(words) and may_be_option(words[end]):
        end += 2 if words[end] in VALUED.get(program, ()) else 1
    return words[: end + 1]
