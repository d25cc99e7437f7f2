"""Parse bash's grammar by recursive descent, and refuse what is not known. It never goes back, so time is linear.

script    = { and_or ( ";" | "&" | line break ) }
and_or    = pipeline { ( "&&" | "||" ) pipeline }
pipeline  = { "!" | "time" } command { ( "|" | "|&" ) command }
command   = simple command | function | compound { redirection }
compound  = ( ) | { } | (( )) | [[ ]] | if | while | until | for | case
"""

from __future__ import annotations

import re

from .simple import SimpleParser
from .syntax import MAX_CHARS, Block, Command, Computed, Node, Notes, Unreadable, Word
from .variables import printed_date, prints_number
from .words import Expansion

_KEYWORD = re.compile(
    r"(?:if|then|elif|else|fi|while|until|for|select|in|do|done|case|esac|function|coproc|time|[{}!]|\[\[|\]\])"
    r"(?=(?:\\\n)*(?:[ \t\n;&|()]|[<>](?!\()|\Z))"
)
_CLOSERS = ("then", "elif", "else", "fi", "do", "done", "esac", "}")
_SPLIT_OPERATOR = re.compile(r"(?:\\\n)+[(>]")
_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
# These are compiled when used: most lines need none, and the shell hook loads this module anew for each call.
_FUNCTION_NAME = r"[\w.:-]+"
_PARENTHESES = r"[ \t]*\([ \t]*\)"
_TIME_OPTIONS = r"(?:-p[ \t]+)?(?:--[ \t]+)?"
_CASE_END = r";;&?|;&"


def parse(text: str, notes: Notes, depth: int = 0) -> Block:
    """Parse a line into its commands, or raise Unreadable. `depth` is that of the command that runs this text."""
    if len(text) > MAX_CHARS:
        raise Unreadable(f"it is longer than {MAX_CHARS:,} characters")
    if "\0" in text or "\x01" in text or "\x7f" in text:  # bash marks quoting with the last two
        raise Unreadable("it holds a control character")
    parser = Parser(text, notes, depth)
    rows = parser.rows()
    if parser.at < len(text):
        raise parser.error("a syntax error")
    return Block("rows", [Block("sequence", row) for row in rows])


def plain_words(text: str) -> list[str] | None:
    """Return the words of one simple command with nothing to expand or redirect, or None for any other text."""
    parser = Parser(text, Notes(), 0)
    try:
        command = parser.simple_command()
    except Unreadable:
        return None
    words = [word for word in command.words if isinstance(word, str) and word.isprintable()]
    if words != command.words or command.redirected or parser.notes.assignments or parser.at < len(text):
        return None
    return words


class Parser(SimpleParser):
    """A parser with one method for each rule of the grammar, which reads that rule from the present position."""

    def keyword(self) -> str:
        """Return the reserved word that comes next, or "" if none does."""
        found = _KEYWORD.match(self.text, self.at)
        return found[0] if found else ""

    def take_keyword(self, keyword: str) -> bool:
        """Move past a reserved word if it comes next."""
        return self.keyword() == keyword and self.take(keyword)

    def expect(self, closer: str) -> None:
        """Move past the reserved word or parenthesis that must come next."""
        self.line_breaks()
        if not (self.take(")") if closer == ")" else self.take_keyword(closer)):
            raise self.error(f"`{closer}` is missing")

    def refuse_split_operator(self) -> None:
        """Refuse `&` or `(` before a continued line: bash joins lines first, so it may be half of `&>` or `((`."""
        if _SPLIT_OPERATOR.match(self.text, self.at):
            raise self.error("a line break inside an operator")

    def script(self) -> Block:
        """Read commands up to whatever closes them."""
        return Block("sequence", [part for row in self.rows() for part in row])

    def rows(self) -> list[list[Node]]:
        """Read commands up to whatever closes them, and group them by the line breaks between them."""
        self.descend()
        rows: list[list[Node]] = []
        ends_row = True
        while self.line_breaks() not in ("", ")", ";"):
            keyword = self.keyword()
            if keyword in _CLOSERS:
                break
            if ends_row:
                rows.append([])
            parts = rows[-1]
            parts.append(self._and_or(keyword))
            if self.sees((";;", ";&")):
                break
            if self.take("&"):
                self.refuse_split_operator()
                parts[-1] = Block("background", [parts[-1]])
            elif not self.take(";") and not self.sees("\n"):
                break
            ends_row = self.blanks() == "\n"
        self.depth -= 1
        return rows

    def substitution(self) -> Expansion:
        self.refuse_split_operator()
        if self.sees("("):
            raise self.error("(( that could be arithmetic or a subshell")
        outer = self.command, self.waiting, self.in_substitution
        begin, self.waiting, self.in_substitution = self.at, [], True
        script = self.script()
        self.expect(")")
        if self.waiting or (outer[1] and self.text.find("\n", begin, self.at) >= 0):
            raise self.error("a substitution between << and its text")
        self.command, self.waiting, self.in_substitution = outer
        return self._output_of(script)

    def backtick_commands(self, text: str) -> Expansion:
        return self._output_of(parse(text, self.notes, self.depth))

    def _output_of(self, script: Block) -> Expansion:
        self.command.substitutions.append(script)
        self.command.can_abort = True
        output = Expansion(number_if=[] if prints_number(script) else None)
        output.date = printed_date(script)
        return output

    def _and_or(self, keyword: str) -> Node:
        first = self._pipeline(keyword)
        if not self.sees(("&&", "||")):
            return first
        chain = Block("and-or", [first])
        while self.sees(("&&", "||")):
            chain.operators.append(self.text[self.at : self.at + 2])
            self.at += 2
            self.line_breaks()
            chain.parts.append(self._pipeline(self.keyword()))
        return chain

    def _pipeline(self, keyword: str) -> Node:
        negated = False
        while keyword in ("!", "time"):
            self.take(keyword)
            if self.sees("("):
                raise self.error("an extended glob")
            self.blanks()
            if keyword == "time":
                self.match(re.compile(_TIME_OPTIONS))
                if self.blanks() == "-":
                    raise self.error("an unknown option of `time`")
            else:
                negated = not negated
            keyword = self.keyword()
        parts = [self._command(keyword)]
        while self.sees("|") and not self.sees("||"):
            self.at += 1
            self.take("&")
            self.line_breaks()
            parts.append(self._command(self.keyword()))
        pipeline = parts[0] if len(parts) == 1 else Block("subshell", parts)
        return Block("not", [pipeline]) if negated else pipeline

    def _command(self, keyword: str) -> Node:
        if keyword == "function":
            self.take(keyword)
            self.blanks()
            return self._function()
        if keyword not in ("", "time") or self.sees("("):  # after a pipe, `time` is a program
            return self._compound(keyword)
        begin = self.at
        command = self.simple_command()
        if len(command.words) == 1 and self.sees("(") and not command.substitutions:
            self.at = begin  # the one word was a function's name
            return self._function()
        return command

    def _function(self) -> Block:
        name = self.match(re.compile(_FUNCTION_NAME))
        if not name or not self.sees((" ", "\t", "\n", "(")):
            raise self.error("a syntax error")
        self.match(re.compile(_PARENTHESES))
        self.line_breaks()
        return Block("function", [self._compound(self.keyword())], name[0])

    def _compound(self, keyword: str) -> Node:
        """Read a compound command. Its redirections, and the words of its head, go into a command before it."""
        head = self.command = Command()
        self.take(keyword)
        body = self._compound_body(keyword)
        self.command = head
        self.blanks()
        while self.redirection():
            self.blanks()
        if head.redirected:  # it does not run if a file cannot be opened
            body = Block("maybe", [body])
        return Block("sequence", [head, body])

    def _compound_body(self, keyword: str) -> Node:
        if keyword == "{":
            return self._closed_by("}")
        if keyword == "if":
            return self._if()
        if keyword in ("while", "until"):
            return Block("loop", [self._closed_by("do"), self._closed_by("done")])
        if keyword == "for":
            return self._for()
        if keyword == "case":
            return self._case()
        if keyword == "[[":
            self._conditional()
        elif keyword in ("select", "coproc"):
            raise self.error(f"`{keyword}` is not supported")
        elif not keyword and self.take("(("):
            self.arithmetic("))")
        elif not keyword and self.take("("):
            self.refuse_split_operator()
            return Block("subshell", [self._closed_by(")")])
        else:
            raise self.error("a syntax error")
        return Command()

    def _closed_by(self, closer: str) -> Block:
        script = self.script()
        self.expect(closer)
        return script

    def _if(self) -> Block:
        parts: list[Node] = [self._closed_by("then"), Block("maybe", [self.script()])]
        while self.take_keyword("elif"):
            parts += [Block("maybe", [self._closed_by("then")]), Block("maybe", [self.script()])]
        if self.take_keyword("else"):
            parts.append(Block("maybe", [self.script()]))
        self.expect("fi")
        return Block("sequence", parts)

    def _for(self) -> Block:
        self.blanks()
        if self.take("(("):
            self.arithmetic("))")
        else:
            name = self.variable_name(self.needed_word())
            values: list[Word] = [Computed("$@")]
            self.line_breaks()
            if self.take_keyword("in"):
                values = [""]
                while self.blanks() not in (";", "\n"):
                    values.append(self.needed_word())
            self.notes.assignments += [(name, value) for value in values]
        self.blanks()
        self.take(";")
        self.expect("do")
        return Block("loop", [self._closed_by("done")])

    def _case(self) -> Block:
        head = self.command
        self.needed_word()
        self.expect("in")
        branches: list[Node] = []
        while self.line_breaks() and self.keyword() != "esac":
            self.command = head
            self.take("(")
            self.needed_word()
            while self.blanks() == "|":
                self.at += 1
                self.needed_word()
            self.expect(")")
            branches.append(Block("maybe", [self.script()]))
            if not self.match(re.compile(_CASE_END)):
                break
        self.expect("esac")
        return Block("sequence", branches)

    def _conditional(self) -> None:
        """Read up to `]]`. Only expansions can run anything here, and the operands that bash evaluates."""
        words: list[Word] = []
        parentheses = 0
        while True:
            begin = self.at
            char = self.blanks()
            if self.text.find("#", begin, self.at) >= 0 or (char == "\n" and self.waiting):
                raise self.error("a comment or here-document inside [[ ]]")
            if self.keyword() == "]]":
                if parentheses or self.text[self.at - 1] not in " \t":
                    raise self.error("a syntax error")
                break
            word = self.word()
            if word is not None:
                words.append(word)
            elif char in ("", ";"):
                raise self.error("`]]` is missing")
            else:
                parentheses += (char == "(") - (char == ")")
                self.at += 1
        self.take("]]")
        for index, word in enumerate(words[:-1]):
            if word in _COMPARISONS:
                self.notes.evaluated += [words[index - 1], words[index + 1]]
            elif word == "-v":
                self.variable_name(words[index + 1])
