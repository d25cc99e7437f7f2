"""Command lines for tests: a set of ordinary ones, and a seeded generator of awkward ones."""

import re
from pathlib import Path


def read_set(name):
    return Path(__file__).with_name(name).read_text("utf-8").removesuffix("\n").split("\n----\n")


ORDINARY = read_set("ordinary.txt")
SCRIPTED = read_set("scripted.txt")  # with more variables, arithmetic and computed file names

# <name> is replaced by a random item of that rule. `ok` and `vcs log` are allowed; `bad` and `vcs push` are not.
# The first two items of each rule end the recursion.
GRAMMAR = {
    "list": [
        "<simple>", "<simple>", "<command>", "<command>; <list>", "<command>\n<list>", "<command> && <list>",
        "<command> || <list>", "<command> | <list>", "<command> |& <list>", "<command> & <list>", "! <command>",
        "time <command>", "<command> # <text>\n<list>", "<command> &&\n<list>", "<command> \\\n && <list>",
        "<cd>; <list>", "<cd> && <list>", "<cd> || <list>", "<set>; <list>", "<set>; <evaluate>",
        "<error>; <cd>\n<simple> <redirection>", "<error>; bad() { ok; }\nbad", "x=<file>; <list>; ok > $x",
        "<error>; x=Ⓐ⁄\nok > ${x}file", 'x=<folder> && ok > "$x"-file; <list>',
    ],
    "error": ["ok $((1/0))", "UID=1", "ok ${1:=a}", "z[-5]=1", "<set>", "<evaluate>", "<command>"],
    "command": [
        "<simple>", "<simple> <redirection>", "<simple> <redirection>", "<redirection> <simple>", "<cd>", "<set>",
        "<set> <simple>", "<wrapper> <simple>", "<evaluate>", "( <list> )", "{ <list>; }", "{ <list>; } <redirection>",
        "if <list>; then <list>; fi", "if <list>; then <list>; elif <list>; then <list>; else <list>; fi",
        "for x in <word> <word>; do <list>; done", "for ((i=0; i<2; i++)); do <list>; done",
        "while <list>; do <list>; break; done", "case <word> in a|<word>) <list>;; (*) <list>;& b) ;; esac",
        "f() { <list>; }; f <word>", "function g { <list>; }", "bad() { ok; }", "[[ <word> == <word> ]]",
        "[[ <word> =~ ^(a|b)$ && -n <word> ]]", "bash -c '<simple>'", 'bash -c "<list>"', "eval <simple>",
        "trap '<simple>' EXIT", "find . -maxdepth 0 -exec <simple> \\;", "{ <document>\n}", "bash <<< '<simple>'",
    ],
    "simple": ["<program>", "<program> <word>", "<program> <word> <word>", "echo <word>", "vcs <verb> <word>"],
    "program": ["ok", "ok", "ok", "ok", "no", "no", "'ok'", 'o"k"', "\\ok", "o\\\nk", "vcs log", "<forbidden>"],
    "forbidden": ["bad", "vcs push", "b'a'd", "$'\\x62ad'", "$x", "$(echo bad)", "{bad,}", "vcs -C . push", "okay"],
    "verb": ["log", "log", "log", "'log'", "logs", "push", "$x", "pus{h,}", "-v push", '"$(echo push)"'],
    "wrapper": [
        "env", "env a=1", "env -u a", "timeout 5", "timeout -s KILL 5", "nice -n 1", "xargs", "xargs -I{}", "command",
        "builtin", "exec", "env -S", "nice -n1 env --", "command -v",
    ],
    "word": [
        "a", "1", "'<text>'", '"<text>"', "$x", '"$x"', "$(<list>)", '"$(<list>)"', "`<simple>`", '"`<simple>`"',
        "<(<list>)", "${y:-<word>}", '"${y:-<word>}"', '"${x#<word>}"', "${x/a/<word>}", '"${y:-<text>}"', "\\;", "a#b",
        "$((<sum>))", "$'<text>'", "<word><word>", "{a,<word>}", "*", '"$(<document>\n)"', "${y:=<word>}", "${#x}",
    ],
    "text": [
        "a b", "; bad", "$(bad)", "\\$(bad)", "`bad`", "\\`bad\\`", "\\\\$(bad)", "$(<simple>)", "'$(bad)'", "\n bad",
        "<text><text>", "}", ")", "#", "\\", '"', "'", "$", "(bad)", "$\\\n(bad)", "E", "\nE\n", "\\\n", "${y:-<text>}",
    ],
    "document": [
        "ok <<E\n<text>\nE", "ok <<'E'\n<text>\nE", "ok <<-E\n\t<text>\n\tE", 'ok <<E"" | <simple>\n<text>\nE',
        "ok <<E <<\\F\n<text>\nE\n<text>\nF", "ok <<E <redirection>\n<text>\nE\n<simple>", "bash <<E\n<simple>\nE",
    ],
    "sum": ["1 + 2", "x", "$x", "i + 1", "$(<simple>)", "z[<sum>]", "(<sum>) << 1", "x = <sum>", "PATH = 1"],
    "set": [
        "x=1", "x=<value>", "x=<value>", "x=<word>", "export x=<value>", "z=(a <word>)", "z[<sum>]=1", "PATH=.",
        "read x <<< <value>", "printf -v x %s <value>", "declare -a z=<value>", "declare -i x=<value>", "x+=<value>",
        "RANDOM=<value>", "z=(); declare z=<value>", "BASH_ENV='$(bad)'",
    ],
    "value": ["bad", "push", "'z[$(bad)]'", "\"$(echo 'z[$(bad)]')\"", "'($(bad))'", "'$(bad)'", "2", "-v"],
    "evaluate": [
        "((<sum>))", "[[ x -eq 1 ]]", "[[ $x -gt <word> ]]", "echo ${z[x]}", "echo ${x:x}", "echo ${!x}", "let x",
        "echo ${x@P}", '[ -v "$x" ]', '[ "$x" <value> ]', 'read "$x"', 'printf -v "$x" a', 'unset "$x"', "echo $[x]",
        "[[ -v $x ]]", 'declare "$x"=1', "echo $((x))",
    ],
    "cd": ["cd <folder>", "cd <folder>", "cd", "cd -", "cd $x", "pushd <folder>", "popd", "command cd <folder>"],
    "folder": ["Ⓐ", "Ⓑ", "Ⓒ", "Ⓓ", "Ⓔ", "Ⓕ"],
    "redirection": [
        "> <file>", "2>&1", ">> <file>", "&> <file>", ">| <file>", "<> <file>", ">& <file>", "3> <file>", ">&2",
        "> Ⓝ", "<<< <word>", "> >(<list>)", "2>&-",
    ],
    "file": ["file", "file", "'file'", "Ⓐ⁄file", "Ⓐ⁄file", "Ⓑ⁄file", "Ⓒ⁄file", "Ⓓ⁄file", "Ⓔ⁄file", "$x", "<word>"],
}  # fmt: skip
NOISE = [*"'\"\\`$(){};&|<>#\n !=", "\\\n", "$(", "((", "]]", " bad ", "<<"]


def expand(rule, random, depth=0):
    items = GRAMMAR[rule][:2] if depth > 4 else GRAMMAR[rule]
    return re.sub(r"<([a-z]+)>", lambda found: expand(found[1], random, depth + 1), random.choice(items))


def generate(random, root):
    """Return a line, in half the cases with a typing error. Paths are put in last, so that none leads out of `root`."""
    line = expand("list", random)
    for _ in range(random.choice([0, 0, 1, 2])):
        at = random.randrange(len(line) + 1)
        line = line[:at] + random.choice(["", random.choice(NOISE)]) + line[at + random.randrange(2) :]
    places = {"Ⓐ": f"{root}/open", "Ⓑ": f"{root}/closed", "Ⓒ": "./sub", "Ⓓ": "./link", "Ⓔ": "./link/..", "Ⓕ": "./none"}
    line = re.sub("([Ⓐ-Ⓕ])⁄", r"\1/", line).replace("⁄", "")
    return line.translate(str.maketrans(places | {"Ⓝ": "/dev/null "}))
