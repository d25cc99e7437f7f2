"""Lines for the real `sed`, `find`, `git` and their like, in a scratch repository. Every path in them is relative."""

import re

# Each of these changes a file there, or runs the program `bad`.
WRITING_LINES = r"""
sed -n 1p -i a
sed -ni.old 1p a
sed --in-pl 1d a
sed -n -f script a
sed -n --expr='w new' a
sed -n -e p -e 'W new' a
sed -n '/[/]/!w new' a
sed 's/1/2/gw new' a
sed 's|.*|bad|e' a
sed '$e bad' a
sed -n ':x;w new' a
sed 'y/1/2/;w new' a
sed -n $'1a x\nw new' a
f=-i; sed 1d "$f" a
echo 'w new' | xargs --rep=p sed -n p -- a
echo 'w new' | xargs -ri sed -n {} -- a
echo new | xargs -en touch ls
echo new | xargs -I X -n 2 uniq a
awk '{print > "new"}' a
awk '/"/ {x = 1} {print | "bad"} /"/' a
awk 'BEGIN {system("bad")}'
awk 'BEGIN {"bad" | getline}'
find . -name a -delete
find . -fprintf new %p
find . -fls new
find . -fprint0 new
find a -exec bad {} +
find a -execdir sed -i 1d {} \;
find a b -exec uniq {} +
find a b -exec xxd {} +
xxd a new
xxd -ps a new
xxd a -p
dd if=a of=new
env -S 'sort a\_-o\_new'
git branch new
git branch -v new
git branch --list --no-list new
git branch --del old
git branch -m old new
git -C . branch -f -c old new
git -C . log --output=new
git --no-pager -c diff.external=bad diff
git reflog expire --expire=all --all
git reflog --output=new
git remote -v add new ./new
git stash list -- --output=new
git config --list --no-list a.b c
""".strip().splitlines()

# The start of a command, and the words that may follow it in any order.
_WORDS = {
    "sed": "-n -e -E -i -s -f --in --expression=p -ne -- p 1d 'w new' s/1/2/ s/1/2/w\\ new script a b \"$x\"",
    "awk": "-F: -F -v n=1 -f -- 1 '{print}' '{print>\"new\"}' '$1>1' script a b \"$x\"",
    "find": "a b . -name -type f -o ! -print -printf -fprint -delete -exec -execdir ls uniq bad {} + ';' \"$x\" $x",
    "find a b -exec": "ls uniq xxd sed -n 1p -i {} {} + + ';' ';' -delete \"$x\"",
    "xxd": '-p -ps -r -l -s -c 4 -c4 -- - a b new "$x"',
    "dd": 'if=a of=new bs=1 count=1 conv=notrunc "$x"',
    "ls a | xargs": "-I -i -n 1 -e -en -r -l {} X ls uniq sed p bad a --",
    "git branch": "-a -v -l --list --no-list --contains --merged --sort --format refname -d -m --color -- old new",
    "git -C .": "-C . --no-pager -c branch log status tag -l old new --output=new",
    "git reflog": "show expire delete --all --expire=all -n 1 -- HEAD@{0} --output=new",
    "git remote": "-v get-url add remove origin new --",
    "git stash list": "-p -n 1 -- --output=new drop",
    "git stash show": "-p -- --output=new",
    "git tag -l": "-n -d --no-list --sort --contains -- new",
    "git config --get": "--no-get --add --unset -f new a.b c --",
    "git shortlog": "HEAD -s -- --output=new",
}
_SED_PIECES = [
    *("p", "d", "1", "$", ",", "!", "{", "}", ";", ";", " ", "\n", "\\", "/", "/", "|", "[", "]", "^", "#", ":x", "bx"),
    *("s/a/b/", "s|a|b|", "s/", "y/a/b/", "/a/", "\\|a|", "[/]", "[[:alpha:]]", "[:", "a ", "i\\", "g", "I", "q"),
    *("w x", "w x", "W x", "e", "e"),
]


def generate_reading(random):
    """Return a command with a reading form, and a few of its harmless and harmful words. `$x` is one of its options."""
    start = random.choice(list(_WORDS))
    words = re.findall(r"(?:'[^']*'|\\ |\S)+", _WORDS[start])
    value = random.choice(["-i", "-delete", "';'", "of=new", "new"])
    return f"x={value}; {start} {' '.join(random.choices(words, k=random.randrange(1, 6)))}"


def generate_sed_script(random):
    return "".join(random.choices(_SED_PIECES, k=random.randrange(1, 8)))
