"""Our parser and tree-sitter-bash find the same programs and the same written files, or we know why not."""

import re
from random import Random

import pytest
import tree_sitter
import tree_sitter_bash

from hermes_tool_policy.engine.bash.parser import parse
from hermes_tool_policy.engine.bash.simple import DECLARATIONS
from hermes_tool_policy.engine.bash.syntax import Block, Notes, Unreadable

from .lines import ORDINARY, expand

THEIRS = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
KEYWORDS_TO_THEM = (*DECLARATIONS, "unset", "[")
# Where tree-sitter-bash departs from bash: the lines concerned, one of them, and the programs that bash runs for that.
DIFFERENCES = {
    "it takes `time` for a program": (r"\btime ", "time ok", ["ok"]),
    "it reads only a simple command after `!`": (r"! (?!ok|no|vcs|echo|cd)", "! { ok; }", ["ok"]),
    "it misreads expansions inside ${...}": (r"(?s)\$\{[xy][:#/].*(`|[$<]\()", "ok ${y:-`no`}", ["no", "ok"]),
    "it does not join continued lines inside a word": (r"\S\\\n", "o\\\nk", ["ok"]),
    "it misses backticks in a here-document": (r"(?s)<<-?E.*`", "ok <<E\n`no`\nE", ["no", "ok"]),
    "it misreads a line that starts with a tab or backslash": (r"\n[\t\\]", "ok <<-E\n\t$(no)\n\tE", ["no", "ok"]),
    "it misses quotes at the end of a delimiter": (r'(?s)<<E"".*\$\(', 'ok <<E""\n$(no)\nE', ["ok"]),
    "it joins two backtick pairs": (r"` ?`", "ok `no` `no`", ["no", "no", "ok"]),
}


def plain(name):
    """Return a name without quotes, which tree-sitter leaves on; `$` for one that looks computed."""
    return "$" if re.search(r"[$`{*]", name) else re.sub(r"['\"\\]", "", name)


def our_programs(line):
    """Return each program's name and each write (as `>`), in no order."""
    found, ahead = [], [parse(line, Notes())]
    while ahead:
        node = ahead.pop()
        if isinstance(node, Block):
            ahead += node.parts
            continue
        ahead += node.substitutions
        found += [">"] * len(node.writes)
        for name in node.words[:1]:
            if name not in KEYWORDS_TO_THEM:
                found.append(plain(name) if isinstance(name, str) else "$")
    return sorted(found)


def their_programs(line):
    """List the programs and writes that tree-sitter finds; None if it finds a syntax error."""
    found, ahead = [], [THEIRS.parse(line.encode()).root_node]
    if ahead[0].has_error:
        return None
    while ahead:
        node = ahead.pop()
        ahead += node.children
        text = node.text.decode().replace("$'\\x62ad'", "bad")
        if node.type == "command_name":
            found.append(plain(text))
        elif node.type == "file_redirect" and re.match(r"\d*(&?>(?!& ?[\d-])|<>)", text):
            found.append(">")
    return sorted(found)


def test_the_parsers_agree():
    random = Random(1)
    compared, differing = 0, []
    for line in ORDINARY + [expand("list", random) for _ in range(3000)]:
        try:
            ours, theirs = our_programs(line), their_programs(line)
        except Unreadable:
            continue  # we refuse it
        if theirs is None:
            continue
        compared += 1
        if ours != theirs and not any(re.search(lines, line) for lines, _, _ in DIFFERENCES.values()):
            differing.append((line, ours, theirs))
    assert not differing, "\n".join(map(repr, sorted(differing, key=lambda found: len(found[0]))))
    assert compared > 2000


def test_they_agree_on_all_but_two_ordinary_lines():
    unread, timed = [line for line in ORDINARY if our_programs(line) != their_programs(line)]
    assert "<<'PY' 2>&1 | tail" in unread and their_programs(unread) is None
    assert timed == "time make test"


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_where_they_differ_bash_agrees_with_us(folder, difference):
    lines, line, programs = DIFFERENCES[difference]
    assert re.search(lines, line)
    assert sorted(run[0] for run in folder.run(line, "open")[0]) == our_programs(line) == programs
    assert their_programs(line) != programs
