"""An allowed program that can also write is held to its reading forms, in the preset and in a user's own list."""

import click
import pytest

from hermes_eval import cli
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.manifest.presets import only_reads

from .test_check import rule, terminal

READS = r"""
sed -n '5,9p;20q' a | sed -E -e 's/[^/]*$//' -e '/^#/d'
sed -ne '/^def /,+3{/pass/!p;}' --quiet -- "$file"
sed -n '\|/usr|Ip; 0~2 = ; $ { s,w,e,2gp }' src/*.py
sed ':top;N;$!btop;s/\n/ w /g' a
sed '1i we write' a; sed y/we/ew/ a; sed --expression=3q a
awk -F: -v min="$n" '$3 > min || /a|b/ {print $1 " -> " $7}' a
find ~/src ./"$dir" -maxdepth 2 \( -iname "$name" -o -newermt yesterday \) ! -empty -printf '%p\n'
find . -name -delete -print0 | xargs -0 -n 5 grep -l x
find . -type f -exec sed -n 1p {} \; -execdir wc -l {} +
git branch -avv --sort=-committerdate; git branch --list 'fix/*'; git branch --merged main
git -C "$repo" --no-pager -C sub branch --contains HEAD; git --no-pager log
git reflog; git reflog show main; git remote get-url origin; git stash show -p; git tag -l 'v*'
git config --get user.name; git config --list --show-origin
xxd -l 64 -s -16 -c8 a; xxd -r -p; od -An -tx1 a; dd if="$file" bs=1 count=4
pip list --format=json; pip3 show -f a; node --version; java -version
journalctl -u "$unit" -n 50 -b -1 --since today --no-pager; ss -tlnp; ip addr show lo; hostname -I
tmux capture-pane -p -t main -S -50; env LC_ALL=C sort a; env | grep -i proxy
hermes-eval status --json; hermes-eval cost --week last; hermes-eval expect digest; hermes-eval check -p docs
hermes-tool-policy explain terminal '{"command": "ls"}'
""".strip().splitlines()
# These are never run. The lines that real programs can try in a scratch folder are in test_against_bash.py.
DOES_MORE = r"""
sed -n "$script" a
sed -n 1p "$file"
sed -n 1p *
sed 'w b' -e p a
sed -I '' s/a/b/ a
echo -i | xargs sed p a
echo b | xargs -J sort touch sort
awk -f script a
awk -i inplace 1 a
awk '@load "x"'
awk 1 /inet/tcp/0/example.test/80
find "$dir"
find . -name $pattern
find . -exec echo "$end" -delete -exec echo \;
find . -files0-from list
find . -ok sort {} + -o b \;
git branch "$name"
git -C $dir log
git -C . -c core.pager=x log
git -C . push
git -C
git remote show origin
git remote -v update
rg -z a
rg -iz a
rg --search-zip a
file -z a
file --uncompress a
tree -ao b
base64 -o b a
ss -tK
journalctl --vacuum-time=1d
journalctl -n --rotate
hostname box
ip addr flush lo
crontab -l -r
tmux ls \; kill-server
tmux ls -F '#(touch b)'
pip list --log b
PIP_LOG=b pip list
ruby -v a.rb
env 'BASH_FUNC_exec%%=() { touch b; }' python3 --version
hermes-eval check --once
hermes-eval check --state b
hermes-eval failures --save
hermes-eval failures --week last "$flag"
hermes-eval expect digest --write
hermes-eval cost --to telegram
hermes-eval notify
hermes-eval grade
hermes-eval panel
hermes-tool-policy init --force
""".strip().splitlines()


@pytest.mark.parametrize("line", READS)
def test_the_preset_runs_a_line_that_only_reads(line):
    assert only_reads(line)


@pytest.mark.parametrize("line", DOES_MORE)
def test_the_preset_refuses_a_line_that_may_do_more(line):
    assert not only_reads(line)


@pytest.mark.parametrize("name", ["jobs", "check", "runs", "show", "report", "failures", "compare", "doctor"])
def test_the_preset_runs_our_commands_with_their_usual_options(name):
    command = cli.main.get_command(click.Context(cli.main), name)
    options = [option for param in command.params for option in param.opts if option in ("--json", "--since", "-p")]
    assert options and all(only_reads(f"hermes-eval {name} {option} 7d") for option in options)


@pytest.mark.parametrize(
    ("entries", "passes", "refused"),
    [
        ("sed -n", "sed -n 1p a", "sed -n -i 1p a"),
        ("/usr/bin/sed", "/usr/bin/sed s/a/b/ a", "/usr/bin/sed s/a/b/e a"),
        ("sed, sed -i", "sed -i s/a/b/ a", "sed 'w b' a"),
        ("sed ...", "sed -E -i 'w b' a", "find ."),
        ("find, ls", r"find . -exec ls {} \;", "find . -delete"),
        ("find ...", "find . -delete", r"find . -exec rm {} \;"),
        ("sort ...", "sort -o b a", "uniq a"),
        ("git branch, git branch -d", "git branch -d old", "git branch new"),
        ("git, git branch", "git branch new", "git log --output=b"),
        ("git -C, git log", "git -C ~/a log", "git -C ~/a status"),
        ("git -C /srv", "git -C /srv pull", "git -C /etc pull"),
        ("git log", "git log", "git -C . log"),
        ("sudo sed", "sudo sed 1q a", "sudo sed -i 1q a"),
        ("sudo sed ...", "sudo sed -i 1q a", "sed 1q a"),
    ],
)
def test_a_user_can_list_a_reading_form_or_every_form(profile, entries, passes, refused):
    terminal(profile, f"allow: [{entries}]")
    assert (rule(profile, passes), rule(profile, refused)) == ("", "commands.allow")


def test_only_reads_takes_more_entries():
    assert only_reads("git -C a pull | head", ("git pull",)) and not only_reads("git pull | head")
    with pytest.raises(Error, match="first words"):
        only_reads("ls", ("git *",))


def test_the_deny_names_what_does_more_than_read(profile):
    terminal(profile, "allow: [sed, find]")
    assert "only for reading, not with -delete." in profile.call("terminal", {"command": "find . -delete"})
    assert '"$f", whose value is not known' in profile.call("terminal", {"command": 'sed 1q "$f"'})


@pytest.mark.parametrize(
    ("line", "entry"),
    [
        ("sed -n '12,48p' App.py", "sed"),
        ("sed -i 's/A/B/' App.py", "sed ..."),
        ("git branch Spike", "git branch ..."),
        ("sort -o b a", "sort ..."),
    ],
)
def test_a_draft_allows_every_form_only_where_a_call_needed_it(profile, line, entry):
    profile.write("", "describe")
    profile.call("terminal", {"command": f"{line}\n"})
    profile.manifest.write_text(profile.command("coverage", "--draft").stdout.replace("mode: observe", "mode: enforce"))
    assert profile.json("explain", "terminal")["checks"] == {"tools.terminal.commands": f"allow [{entry}]"}
    assert profile.json("replay", profile.manifest)["allowed"] == 1
    assert rule(profile, line) == ""


def test_check_warns_of_every_form_under_deny(profile):
    terminal(profile, "deny: [rm ...]")
    assert "`rm ...` denies nothing" in profile.command("check").output
