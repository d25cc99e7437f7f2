"""Shorten a call's arguments to what the decision log keeps for `replay`.

The masker removes the secrets that it knows. A log needs far less than a reader does, so this module also leaves out
file contents and every other word that may be private.
"""

import json
import re

from ..common.masking import MASK, mask
from ..common.secret_shapes import KEY_PREFIX

GAP = "…"
MAX_CHARS = 200
MAX_ARGUMENTS = 30
_MASKED_CHARS = 1000  # enough to hold the whole of a secret that starts in the part that is kept
_MASKED_COMMAND_CHARS = 4000  # a hook must stay quick, and a longer command is mostly a here-document
_PATH_KEYS = ("paths", "path_aliases", "unresolved_paths")

_ALWAYS_KEPT = {"command", "url", "urls", "action", "method", "mode", "target", "domain", "service"}
_CONTENT = ("content", "text", "string", "body", "code", "patch", "message", "prompt", "data", "value", "script")
_SECRET = ("pass", "pwd", "secret", "token", "key", "auth", "bearer", "cookie", "credential", "login")
_SECRET_WORD = re.compile("|".join(_SECRET))
_SECRET_OPTIONS = {"-p", "-P", "-u", "-U", "-a", "-w", "-k", "-b", "-d", "-H", "-F", "--user", "--header", "--body"}
_NO_SECRET_OPTIONS = {"git", "ls", "mkdir", "cp", "mv", "rm", "find", "grep", "rg", "diff", "sort", "ps", "du", "tar"}
_OPERATORS = {"&&", "||", "|", ";", "&", ">", ">>", "2>&1"}
_QUOTED_WORD = r"""(?:[^ '"\\]+|\\.?|'[^']*'?|"(?:[^"\\]+|\\.?)*"?)+|(?<= ) """
_PUNCTUATION = dict.fromkeys(map(ord, " *./_-'\""))
_MIN_KEY_CHARS = 10  # a shorter text is not taken for a key or a token
_PIECE = re.compile(r"""[^\s/.,:;@'"()\[\]{}<>|&$`]+""")


def short_arguments(args: dict[str, object], checked: set[str]) -> tuple[dict[str, object], list[str]]:
    """Return the arguments to log, and the names of all that are not logged in full; `*` stands for any name.

    `checked` names those that the manifest's checks read.
    """
    kept: dict[str, object] = {}
    partial: list[str] = []
    for name, value in args.items():
        if len(partial) + len(kept) >= MAX_ARGUMENTS or not isinstance(name, str) or len(name) > 60:
            partial.append("*")
            break
        if name in _ALWAYS_KEPT or _may_keep(name.lower(), checked):
            if isinstance(value, str):
                kept[name] = shorten(value)
            elif isinstance(value, bool) or (isinstance(value, int) and abs(value) < 10_000):
                kept[name] = value = json.dumps(value)
            elif isinstance(value, list) and len(value) <= 5 and all(isinstance(item, str) for item in value):
                if name == "urls":
                    kept[name] = [shorten(item) for item in value]
                else:  # the words of a command tell on each other
                    kept[name] = shorten(" ".join(value))
        if value is not None and (name not in kept or kept[name] != value):
            partial.append(name)
    return kept, partial


def _may_keep(name: str, checked: set[str]) -> bool:
    return name in checked and not any(word in name for word in _CONTENT + _SECRET)


def shorten(text: str) -> str:
    """Keep the first line up to a here-document or 200 characters, with GAP for each word that may be private."""
    shown = _harmless_words(text)
    start = text[:_MASKED_CHARS]
    masked = _masked(start)
    if masked == start:
        return shown
    return _masked(_without_masked_words(shown, start, masked))


def _harmless_words(text: str) -> str:
    head = text[:MAX_CHARS].partition("<<")[0]
    if not head.isprintable():
        head = head[: next(at for at, char in enumerate(head) if not char.isprintable())]
    words = head.split(" ")
    if "'" in head or '"' in head:
        words = re.findall(_QUOTED_WORD, head)
    if words and len(head) == MAX_CHARS < len(text):
        words.pop()  # half a secret no longer looks like one
    redirects = ">" in head or "|" in head
    kept: list[str] = []
    program = before = ""
    for word in words:
        if word in ("", " "):
            kept.append("")
            continue
        if word in _OPERATORS:
            kept.append(word)
            program = before = ""
            continue
        if (redirects and program in ("echo", "printf")) or (before and announces_secret(before, program)):
            kept.append(GAP)
        elif program in ("sed", "perl") and word.lstrip("'\"").startswith(("s/", "s|", "s#", "s,")):
            kept.append(GAP)  # the text that it puts in a file
        elif len(word) > 2 and word[:2] in _SECRET_OPTIONS and _takes_secrets(program):
            kept.append(word[:2] + GAP)
        else:
            kept.append(_word(word))
        if word.endswith(("(echo", "`echo", "(printf", "`printf")):
            program = "echo"
        elif word in ("echo", "printf") or before == "-exec" or (not program and "=" not in word and word != "sudo"):
            program = word.rpartition("/")[2]
        elif ";" in word or "|" in word or "&" in word:
            program = "echo" if word.endswith(("echo", "printf")) or program in ("echo", "printf") else "?"
        before = word
    return " ".join(kept) + (GAP if len(head) < len(text) else "")


def _masked(text: str) -> str:
    return mask(text, keep_ids=True).replace(MASK, GAP)


def mask_targets(line: dict[str, object], command: object) -> None:
    """Mask the secrets in what a log line says of a call besides `args`: its paths, hosts and simple commands."""
    for key in _PATH_KEYS:
        if _mask_list(line, key):
            line["paths_partial"] = True
    if _mask_list(line, "hosts"):
        line["hosts_partial"] = True
    shell = line.get("shell")
    if not isinstance(shell, dict) or not isinstance(command, str):
        return
    for key in ("writes", "write_aliases"):
        if _mask_list(shell, key):
            shell["partial"] = True
    command = command[:_MASKED_COMMAND_CHARS]
    masked = mask(command, keep_ids=True)
    if masked != command:
        shell["commands"] = [_without_masked_words(shown, command, masked) for shown in shell["commands"]]


def _mask_list(fields: dict[str, object], key: str) -> bool:
    """Mask the list of texts under a key, and say whether that changed it."""
    texts = fields.get(key)
    if not isinstance(texts, list):
        return False
    fields[key] = [_masked(text) for text in texts]
    return fields[key] != texts


def _without_masked_words(shown: str, command: str, masked: str) -> str:
    """Put GAP in place of each word of `shown` that the masker took out of the command from which it was made."""
    words = shown.split(" ")
    for index, word in enumerate(words):
        original = word.removesuffix(GAP)
        if original in command and original not in masked:
            words[index] = GAP
    return " ".join(words)


def _has_secret_word(text: str) -> bool:
    return _SECRET_WORD.search(text.lower()) is not None


def _takes_secrets(program: str) -> bool:
    """Say whether an option such as `-p` may give this program a secret."""
    return program != "" and program not in _NO_SECRET_OPTIONS


def announces_secret(word: str, program: str) -> bool:
    """Say whether the word after this one, in a command of this program, may be a secret."""
    if word.startswith("-") and _takes_secrets(program):
        is_cluster = len(word) <= 4 and word[1:].isalpha()  # in `-xw` the last letter takes the value
        option = f"-{word[-1]}" if is_cluster else word
        if option in _SECRET_OPTIONS or option.startswith(("--data", "--json", "--form")):
            return True
    if not _has_secret_word(word):
        return False
    name = word.rpartition("/:")[2]  # as in npm's //host/:_authToken
    return "/" not in name and "=" not in word[:-1]


def _word(word: str) -> str:
    """Return one word of a command, with GAP for any part that looks private by its own shape."""
    if len(word) < 16 and word.isalpha() and word.isascii():
        return word
    if "://" in word and " " not in word:
        return _url(word)
    place, _, query = word.partition("?")
    if query and "." in place and "/" in place:  # a URL without a scheme
        return f"{_word(place)}?{GAP}"
    if "=" in word:
        name, _, value = word.partition("=")
        plain = value.isdigit() and len(value) < 4 and not _has_secret_word(name)
        if plain and _word(name) == name:
            return word
        return GAP if name[:1] in ("", "'", '"') else f"{_word(name)}={GAP}"
    if "'" in word or '"' in word:  # quoted text stays only if it is a few plain words, such as a glob
        letters = word.translate(_PUNCTUATION)
        plain = not letters or (letters.isascii() and letters.islower() and letters.isalpha())
        if " -" in word and any(f" {option}" in word for option in _SECRET_OPTIONS):  # a command for `sh -c` or `ssh`
            return GAP
        return word if plain and len(word) <= 42 and not _has_secret_word(word) else GAP
    if ":" in word:
        name, _, value = word.partition(":")
        is_port = value.isdigit() and len(value) < 6
        if value and not is_port:
            return f"{_word(name)}:{GAP}"
    return GAP if looks_random(word) else word


def _url(word: str) -> str:
    scheme, _, rest = word.partition("://")
    if "@" in rest:
        rest = f"{GAP}@{rest.rpartition('@')[2]}"
    for mark in "?#;":
        place, found, _ = rest.partition(mark)
        if found:
            rest = place + mark + GAP
    if not scheme.strip("'\"").isalpha():
        scheme = GAP
    pieces = (GAP if looks_random(piece) else piece for piece in rest.split("/"))
    return f"{scheme}://{'/'.join(pieces)}"


def looks_random(word: str) -> bool:
    """Say whether a word holds something like a key or a token."""
    if len(word) < _MIN_KEY_CHARS:
        return False
    for piece in _PIECE.findall(word):
        if len(piece) < _MIN_KEY_CHARS:
            continue
        if re.match(KEY_PREFIX, piece):
            return True
        is_path = word.startswith(("/", "./", "../", "~/"))
        runs = piece.replace("-", "_").split("_") if is_path else [piece]
        for run in runs:
            digits = len(run) >= _MIN_KEY_CHARS and any(map(str.isdigit, run))
            if digits or (len(run) >= 16 and not run.islower()) or (len(run) >= 24 and run.isalpha()):
                return True
    return False
