"""The `commands` key, through the plugin and the commands of `hermes-tool-policy`."""

import json
import subprocess
import sys

import pytest

from hermes_tool_policy.engine.bash.allow_list import WRITING_OPTIONS
from hermes_tool_policy.engine.bash.effects import effects_of
from hermes_tool_policy.engine.bash.syntax import MAX_CHARS
from hermes_tool_policy.engine.paths import Workspace
from tests.policy.conftest import event

from .lines import ORDINARY, SCRIPTED

ALLOW = "allow: [git log, git status, ls, cat, grep, head, wc, cd, echo, sort, stat, id, date, exit, '[', ~/bin/report]"


def terminal(profile, commands, more=""):
    profile.write(f"tools:\n  terminal:\n    commands: {{{commands}}}\n    {more}")


def rule(profile, command, **args):
    return (profile.rule("terminal", command=command, **args) or "").removeprefix("tools.terminal.")


@pytest.mark.parametrize(
    "line",
    [
        "git log | head",
        "git 'log' -3 && git \"status\" || l\\s",
        "gi\\\nt log \\\n  --oneline # ; touch x",
        "echo 'a; touch x' \"\\$(touch x)\" \\; touch",
        "cat <<'EOF' | grep x\n$(touch x)\nEOF\nls",
        "cat <<EOF\ntouch x; \\$(touch x) $(ls)\nEOF",
        'for f in *.txt; do if [ -f "$f" ]; then wc -l "$f"; fi; done',
        "case $1 in a|b) ls;; *) echo no;; esac",
        'show() { git log "$1"; }; twice() { show a; show b; }; twice',
        "ls 2>/dev/null >&2 2>&1 &>/dev/null >/dev/stderr <in.txt",
        "LC_ALL=C FOO=1 GIT_PAGER=cat git log",
        "n=$(ls | wc -l); echo $((n + 1)); [[ $n -gt 2 ]]",
        "time ls",
        "GIT_EDITOR=true git status",
        "f=notes.md; [ -f $f ] && wc -w $f",
        'end=$(date -d "$day" +%s); echo $(((end - $(date +%s%N)) / 60))',
        "n=1\ncd /srv; show() { local=$1; }; twice() { show; }\nshow; twice",
        "n=1; show() { ls; }; show",
        'size=$(stat -c %s "$f"); echo $((size / 1024)); [ $(id -u) -eq 0 ]',
        "~/bin/report; $HOME/bin/report",
        "# nothing",
    ],
)
def test_an_allow_list_passes_ordinary_lines(profile, line):
    terminal(profile, ALLOW)
    assert profile.call("terminal", {"command": line}) is None


@pytest.mark.parametrize(
    "line",
    [
        "git log; touch x",
        "ls\ntouch x",
        "ls & touch x",
        "ls |& touch x",
        "(ls; { ! touch x; })",
        "while ls; do touch x; done",
        "ls() { touch x; }",
        "(touch() { ls; }); touch x",
        'echo "a $(echo `touch x`)"',
        "cat <(touch x)",
        "a=$(touch x)",
        "a=(1 $(touch x))",
        "echo ${a:-$(touch x)}",
        "echo $((1 + $(touch x)))",
        "cat <<EOF\n'$(touch x)'\nEOF",
        "cat <<-EOF\n\ttext\n\tEOF\ntouch x",
        "cat <<EOF\nEO\\\nF\ntouch x\nEOF",
        "cat < $(touch x)",
        "[[ -n $(touch x) ]]",
        "case a in $(touch x)) ;; esac",
        "ls a#b; touch x",
        "echo $((1/0)); touch() { ls; }\ntouch x",
        "echo $unset; touch() { ls; }\ntouch x",
        "UID=1; touch() { ls; }\ntouch x",
        "echo ${1:=a}; touch() { ls; }; ls # a\ntouch x",
        "f() { echo $((08)); }\nf; touch() { ls; }\ntouch x",
    ],
)
def test_every_simple_command_is_judged_and_the_deny_names_it(profile, line):
    terminal(profile, ALLOW)
    assert "`touch x` is not one of the allowed commands (git log, " in profile.call("terminal", {"command": line})


@pytest.mark.parametrize(
    "line", ["git logs", "git", "git -c core.pager=x log", "./ls", "/tmp/ls", "git $a", "timeout 5 ls", "'git log'"]
)
def test_words_match_whole(profile, line):
    terminal(profile, ALLOW)
    assert rule(profile, line) == "commands.allow"


@pytest.mark.parametrize(
    "line",
    [
        "$a",
        "a=ls; $a",
        "$(echo ls)",
        "l?",
        "{ls,-l}",
        "eval ls",
        'bash -c "$a"',
        "echo ls | bash",
        "echo ls | sudo -s",
        "source <(echo ls)",
        "bash <<< ls < script",
        "cat script | bash 3<<< ls",
        "bash <(cat script) <<< ls",
        "bash /proc/self/fd/0 < script",
        "cat script | sudo su - deploy",
        "xargs --process-slot-var=PATH ls",
        "echo $((http_proxy))",
        "echo $(($(stat -c %s -c %n f)))",
        "PATH=. ls",
        "LD_PRELOAD=x.so ls",
        "GIT_EXTERNAL_DIFF=x git log -p",
        "PATH=.; ls",
        "for PATH in .; do ls; done",
        "env PATH=. ls",
        "export PATH=.",
        "echo ${BASH_ENV:=x}",
        "((PATH = 1)); ls",
        "a=$(cat f); echo $((a))",
        "a='b[$(touch x)]'",
        "a=$(cat f); [ -f $a ]",
        "a='-v b[c]'; [ $a ]",
        "echo $(($(date +%a)))",
        "echo $(($(date -f f +%s)))",
        "GIT_EDITOR=vi git status",
        "cat f; echo $((_))",
        "echo ${!a}",
        "echo ${a@P}",
        'echo "${a:-"$"(touch x)}"',
        "echo {Z..a}",
        "echo >&'$(touch x)'",
        "[ -v 'a[$(touch x)]' ]",
        "cat < /dev/tcp/example.test/80",
        "coproc ls",
        "echo 'open",
        "ls )",
        "ls\0",
        ["ls"],
    ],
)
def test_what_cannot_be_judged_never_passes_an_allow_list(profile, line):
    terminal(profile, ALLOW.replace("[git", "[eval, source, bash, env, export, sudo, su, xargs, git"))
    assert rule(profile, line) == "commands"


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "ls && 'git' p\\ush origin",
        "/usr/bin/git push",
        "$'\\x67it' push",
        "git -C . -c a=b --no-pager push",
        "git --git-dir .git push",
        "sudo -u deploy -E git push",
        "env -i A=1 git push",
        "env -S 'git push'",
        "timeout -s KILL 5 nice -n 1 nohup git push",
        "echo a | xargs -n 1 git push",
        "xargs -I{} git push {}",
        "sh -c 'cd a; git push'",
        "bash -euo pipefail -lc \"sudo sh -c 'git push'\"",
        "su deploy -c 'git push'",
        "runuser -l deploy -c 'git push'",
        "runuser -u deploy -- git push",
        "doas -s <<< 'git push'",
        "bash <<EOF\ngit push\nEOF",
        "eval git push",
        'eval git push "$remote"',
        'sh -c "cd $folder && git push"',
        "su - deploy <<EOF\ngit push $remote\nEOF",
        "command git push",
        "time git push",
        "find . -exec git push \\;",
        "watch -n 1 git push",
        "trap 'git push' EXIT",
        "PATH=. git push",
        "rm -fr a",
        "rm -Rf a",
        "rm --recursive --force a",
        "bash -oo pipefail errexit -c 'git push'",
        ". /dev/stdin <<< 'git push'",
        "rm a -r -v -f",
        "kubectl -n prod delete pod a",
        "docker system --debug prune",
    ],
)
def test_a_deny_list_sees_through(profile, line):
    terminal(profile, "deny: [git push, rm -rf, kubectl delete, docker system prune]")
    assert rule(profile, line) == "commands.deny"


@pytest.mark.parametrize(
    "line",
    [
        "git pushy",
        "git stash push",
        "git commit -m push",
        'git -C "$a" status',
        "git -C push status",
        "echo git push > notes",
        "command -v git push",
        "sudo -u git ls push",
        "sudo -v",
        'source .venv/bin/activate; . "$HOME/.profile"; bash run.sh < in.txt',
        "rm --recursive a",
        "rm -r a",
        "rm -r -- -f",
        "cat <<EOF\ngit push\nEOF",
    ],
)
def test_a_deny_list_passes_the_rest(profile, line):
    profile.write("on_error: deny\ntools: {terminal: {commands: {deny: [git push, rm -rf]}}}")
    assert rule(profile, line) == ""


@pytest.mark.parametrize("line", ["$a push", "git $a", "echo push | xargs git", "git pus{h,}"])
def test_without_an_allow_list_on_error_decides_what_cannot_be_judged(profile, line):
    profile.write("on_error: allow\ntools: {terminal: {commands: {deny: [git push]}}}")
    assert rule(profile, line) == "" and profile.decisions()[-1]["rule"] == "on_error"
    terminal(profile, "deny: [git push]")
    assert rule(profile, line) == "on_error"
    terminal(profile, "allow: [git, echo, xargs], deny: [git push]")
    assert rule(profile, line) == "commands"


def test_an_allowed_wrapper_runs_only_what_is_allowed(profile):
    terminal(profile, "allow: [timeout, xargs, ls, sudo systemctl status]")
    assert not rule(profile, "timeout 5 ls | xargs ls; timeout 5 sudo systemctl status a")
    for line in ("timeout 5 touch x", "ls | xargs rm", "sudo ls", "systemctl status", "sudo systemctl stop a"):
        assert rule(profile, line) == "commands.allow"


@pytest.mark.parametrize("line", ["> f", "ls >> f", "ls &> f", "ls >| f", "ls <> f", "ls >& f", "{ ls; } 2> f"])
def test_without_paths_an_allow_list_lets_nothing_be_written(profile, line):
    terminal(profile, ALLOW)
    assert "A redirection writes" in profile.call("terminal", {"command": line})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ls > ~/reports/a", ""),
        ('ls > "$HOME/reports/a b"', ""),
        ("cd ~/reports && ls > a", ""),
        ("cd ~/reports\ncat > a <<EOF\ntext\nEOF", ""),
        ("cd ~/reports/new || exit 1; ls > a", ""),
        ("cd ~/reports; (cd ..); cd .. | ls; ls > a", ""),
        ("echo start; cd ${HOME}/reports && echo $((1 + 1))\nls > a", ""),
        ("echo $((1/0)); cd ~/reports\nls > a", "paths.within"),
        ("cd ~/reports/new || exit 1\nls > a", ""),
        ("ls > a", "paths.within"),
        ("ls > '~/reports/a'", "paths.within"),
        ("ls > ~/reports/../a", "paths.within"),
        ("ls > ~/reports/link/a", "paths.within"),
        ("ls > ~/reports/.env", "paths.never"),
        ("cd ~/reports && cd .. && ls > a", "paths.within"),
        ("cd ~/reports/new; ls > a", "paths.within"),
        ("(cd ~/reports); ls > a", "paths.within"),
        ("cd ~/reports > a", "paths.within"),
        ("ls && cd ~/reports; ls > a", "paths.within"),
        ("cd ~/reports; cd .. && ls & ls > a", "paths.within"),
        ("cd ~/reports; for i in 1 2; do ls > a; cd ..; done", "paths"),
        ("up() { cd ..; }; cd ~/reports; up; ls > a", "paths"),
        ('cd "$a" && ls > a', "paths"),
        ("ls > ~/reports/$(date +%F).md; ls > $HOME/reports/`date -u +%Y%m%d-%H%M`", ""),
        ('OUT=~/reports/a.md\nif ls; then ls > "$OUT"; fi', ""),
        ('day=$(date -I); dir="$HOME/reports"; out="$dir/my $day" && ls >> "${out}.md"', ""),
        ("cd ~/reports; a=b; ls > $a", ""),
        ("a=~/reports; ls > $a/../b", "paths.within"),
        ("a=~/reports; ls > ${a}-old", "paths.within"),
        ("a=.env; ls > ~/reports/$a", "paths.never"),
        ("ls > ~/$(date +%F)", "paths.within"),
        ("ls > ~/reports/$(date +../%F)", "paths"),
        ("ls > ~/reports/$(date +%D)", "paths"),
        ("ls > $a; a=~/reports/b", "paths"),
        ("a=~/reports/b; for i in 1 2; do ls > $a; a=~/b; done", "paths"),
        ("a=~/reports/b; for a in ~/b; do ls > $a; done", "paths"),
        ("ls || a=~/reports; ls > $a/b", "paths"),
        ("a=~/reports | ls; ls > $a/b", "paths"),
        ("a=~/reports & ls > $a/b", "paths"),
        ("a=~/reports ls; ls > $a/b", "paths"),
        ("a+=~/reports; ls > $a/b", "paths"),
        ("echo $((1/0)); a=~/reports\nls > $a/b", "paths"),
        ("z[-5]=1 a=~/reports\nls > $a/b", "paths"),
        ("a='~/reports'; ls > $a/b", "paths"),
        ("a=l*; ls > ~/reports/$a/b", "paths"),
        ("a='l*'; ls > ~/reports/$a/b", "paths"),
        ("a=link+; IFS=+; ls > ~/reports/$a", "paths"),
        ("a=1; ((a++)); ls > ~/reports/$a", "paths"),
        ("_=b; echo ../b; ls > ~/reports/$_", "paths"),
        ("ls > ~/reports/$a", "paths"),
        ("ls > ~/reports/l*/a", "paths"),
        ("ls 63< ~/a > /dev/fd/63", "paths"),
        ("ls 1< ~/a > /dev/stdout", "paths"),
    ],
)
def test_paths_judges_redirections(profile, line, expected):
    (profile.user / "reports").mkdir()
    (profile.user / "reports/link").symlink_to(profile.user)
    terminal(profile, ALLOW, "paths: {within: [~/reports], never: [.env]}")
    arguments = ("explain", "terminal", json.dumps({"command": line}), "--cwd", profile.user)
    assert profile.json(*arguments)["rule"] == (f"tools.terminal.{expected}" if expected else "defaults.write")


def test_a_line_starts_in_its_workdir(profile):
    terminal(profile, ALLOW, "paths: {within: [~/reports]}")
    assert rule(profile, "ls > a", workdir=f"{profile.user}/reports") == ""
    assert rule(profile, "ls > ../a", workdir=f"{profile.user}/reports") == "paths.within"
    assert "absolute path" in profile.shell(event("terminal", {"command": "ls > a"}))


def test_what_process_types_is_judged_too(profile):
    profile.write("tools: {process: {commands: {allow: [ls]}}}")
    assert profile.call("process", {"action": "poll"}) is None
    assert profile.call("process", {"action": "submit", "data": "ls"}) is None
    assert profile.call("process", {"action": "submit", "data": "touch x"})
    assert "only in part" in profile.call("process", {"action": "write", "data": "ls"})


@pytest.mark.parametrize("commands", [ALLOW, "deny: [git push]"])
def test_a_line_past_a_limit_is_refused(profile, commands):
    terminal(profile, commands)
    assert rule(profile, "ls " + "a" * (MAX_CHARS - 3)) == rule(profile, "echo $(" * 15 + "ls" + ")" * 15) == ""
    assert "longer than 131,072" in profile.call("terminal", {"command": "ls " + "a" * MAX_CHARS})
    for opening in ("( ", "echo $(", "{ ", '"${a:-', "if ", "sudo ", "eval ", "$((1+", "f() { ", "cat <("):
        assert "nested more than" in profile.call("terminal", {"command": opening * 2000 + "ls"}), opening
    line = "ls"
    for level in range(14):  # no single script is too deep
        line = "ls && ! { " * 15 + f"sh <<'E{level}'\n{line}\nE{level}\n" + "} | ls\n" * 15
    assert "nested more than" in profile.call("terminal", {"command": line})


@pytest.mark.parametrize(("lines", "figure"), [(ORDINARY, (1, 218)), (SCRIPTED, (11, 210))])
def test_few_ordinary_lines_are_beyond_judging(tmp_path, lines, figure):
    effects = [effects_of(line, Workspace(str(tmp_path)), str(tmp_path)) for line in lines]
    refused = [found for found in effects if found.unreadable or found.doubts or found.writes.unresolved]
    assert (len(refused), len(lines)) == figure  # as in docs/reference/policy-commands.md


@pytest.mark.parametrize("entry", ["git *", "ls | head", "ls > f", "A=1 ls", "$a", "", "ls, cat", "'open"])
def test_an_entry_must_be_plain_words(profile, entry):
    terminal(profile, f"allow: [{json.dumps(entry)}]")
    assert "commands.allow" in profile.command("check", code=1).output


def test_a_bare_list_is_told_where_it_belongs(profile):
    profile.write("tools: {terminal: {commands: [ls]}}")
    assert "put the list of commands under `allow` or `deny`" in profile.command("check", code=1).output


@pytest.mark.parametrize(
    ("more", "warns"), [("", True), ("overrides: [{when: {kind: chat}, defaults: {write: allow}}]", False)]
)
def test_check_warns_of_an_allow_list_that_is_never_asked(profile, more, warns):
    profile.write(f"defaults: {{write: deny}}\ntools: {{terminal: {{commands: {{allow: [ls]}}}}}}\n{more}")
    assert ("defaults.write denies every call" in profile.command("check").output) == warns


def test_check_warns_of_programs_that_can_do_anything(profile):
    risky = ["python3.12", "/usr/bin/find ...", "sed -i", "awk ...", "tee", "bash", "git", "git config", "sudo python"]
    risky += ["npm run", "sort ...", "git -C ...", "sudo sed ..."]
    safe = ["ls", "git log", "timeout", "sudo systemctl status", "find", "sed -n", "git -C", "python3 --version"]
    terminal(profile, f"allow: {risky + safe}")
    texts = [warning["text"] for warning in profile.json("check")["warnings"]]
    assert [text.split("`")[1] for text in texts if ".commands: " in text] == risky


def test_check_warns_of_the_ways_round_a_held_terminal(profile):
    terminal(profile, ALLOW, "paths: {within: ['~']}\n  write_file: deny\n  patch: deny\n  execute_code: deny")
    output = profile.command("check").output
    assert (
        "process is allowed and can type commands" in output
        and "rewrite this manifest with terminal, browser_exec;" in output
    )
    assert "terminal is allowed and can write" not in output and "sees only arguments" not in output


def test_an_entry_does_not_cover_an_option_that_writes_unless_it_names_it(profile):
    terminal(profile, "allow: [git log, sort, sort -T /tmp]")
    assert "not with --output" in profile.call("terminal", {"command": "git log --output=x"})
    assert rule(profile, "sort -T /tmp a") == rule(profile, 'git log "$range"') == ""


@pytest.mark.parametrize(
    "line",
    [
        "git grep -n -Otouch a",
        "git grep -nOtouch a",
        "git grep -cOtouch a",
        "git grep -G --open-files-in-pager=touch a",
        "git diff -C --output=a",
        "git log -c --output=a",
        "git blame -n --output=a b",
        "git branch --show-current --no-show-current a",
    ],
)
def test_an_option_that_writes_is_not_taken_for_the_value_of_a_flag(profile, line):
    terminal(profile, "allow: [git grep, git diff, git log, git blame, git branch --show-current]")
    assert "allowed only for reading" in profile.call("terminal", {"command": line})


def test_a_denied_option_is_seen_after_a_subcommands_flag(profile):
    terminal(profile, "deny: [git commit --amend, git push -f]")
    for line in ("git commit -n --amend", "git -C . commit -S --amend", "git push -nf"):
        assert rule(profile, line) == "commands.deny"


def test_the_preset_looks_but_does_not_touch(profile):
    profile.command("init", "--preset", "read-only-terminal", "--mode", "enforce")
    assert profile.json("check")["warnings"] == []
    looks = ["git log -5 | head", "sort -k2 -to a | uniq -c", 'sort -- "$f"', "date -Iseconds", "rg --pre-glob a b"]
    looks += ["set -euo pipefail; command -v jq", "systemctl --user status a", 'git log -n "$count" --since "$day"']
    for line in [*looks, 'date -d "$day" +%s', "grep -o a *.py", 'rg -e "$a" src/*.py', "git log -Oa"]:
        assert rule(profile, line) == "", line
    touches = ["sort -uo a", "sort --out=a", "sort $(echo -o) a", "sort -T -- -o a", "rg -e -- --pre=sh", "uniq a b"]
    touches += ["git -c core.pager=sh log", "git log $a", "git branch -D a", "date 01010101", "printf -v PATH ."]
    touches += ["set -a", "set -k", "command touch a", "systemctl --user stop a"]
    for line in [*touches, "ls > a", "find . -delete", *(f"{option} a" for option in WRITING_OPTIONS)]:
        assert rule(profile, line), line
    assert profile.call("process", {"action": "submit"}) and profile.call("execute_code")


def test_a_hook_loads_the_parser_only_where_it_needs_it(profile):
    def loads_parser(command):
        code = "import sys; from hermes_tool_policy.engine.events import handle, Workspace\n"
        code += f"handle('pre_tool_call', dict(tool_name='terminal', args=dict(command={command!r})), "
        code += f"Workspace({str(profile.home)!r}), 'shell'); print('hermes_tool_policy.engine.bash' in sys.modules)"
        return subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"

    profile.write("tools: {terminal: {deny_args: {command: [push]}}}")
    assert not loads_parser("git status --short | head") and loads_parser("ls\nls")
    terminal(profile, ALLOW)
    assert loads_parser("git status --short")
