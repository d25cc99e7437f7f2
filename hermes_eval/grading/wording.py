"""Find the plain English claims of work in an answer. It misses many, so finding none proves nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

NEGATION = re.compile(
    r"n['’]t\b|\b(no|not|never|nothing|none|cannot|unable|missing|absent)\b(?![-./]\w| others?\b| else\b)",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"(.*[A-Za-z_\d])\.[a-z][a-z\d]{0,7}")
_NO_FILE = re.compile(r"e\.g|i\.e|[ap]\.m|(Node|Next|Vue|React)\.js|[^/]*\.(com|org|net|io|dev|ai)(/.*)?")

# The words before the noun of a direct object: "the two new files", but not "a list of files".
_LINKS = "of|in|into|from|on|to|for|about|with|as|at|by|out|over|through|back|below|above|here|you|what|how|and|is|are"
_LEAD = rf"(?:(?!(?:{_LINKS})\b)\S+\s+){{0,4}}?"
_ANYTHING = rf"(?!(?:{_LINKS})\b)\S"
# A noun ends its phrase: "the file" is a file, "the file name" is not.
_ENDS = rf"(?=$|[^\w\s'’-]|\s+(?:\W|(?:{_LINKS}|named|called|that|which|successfully)\b|\S*\w\.\w))"
_FILE = rf"(?:files?|director(?:y|ies)|folders?){_ENDS}|\S*\w\.[a-z]{{2}}"
_PROGRAM = rf"(?:tests?(?: suite)?|commands?|scripts?|build|pytest){_ENDS}|\S*\w\.(?:sh|py)\b|`"
_TO = r"(?!on\b).*?\b(?:to|into)\s+"
_MAKES = "created|wrote|written|saved|generated"
_EDITS = "updated|edited|modified|patched|fixed"
_MOVES = "appended|added|deleted|removed|renamed|moved|copied"
_HEDGE = r"\b(?:if|would|could|should|once|when|unless|whether|says?|said|except)\b"
_EXCEPTION = r"(?i)\b(?:but|except\w*|apart|aside|other than|besides|bar|save for|although|though|however)\b"
_ADVERBS = r"(?:(?:have|also|just|now|then|already|successfully|went ahead and)\s+)*"
# What stands before a verb of the agent's own: "I have just", or "I read a.md and then".
_FIRST_DEED = rf"(?:{_MAKES}|{_EDITS}|{_MOVES}|read|ran)\b(?:(?!\b(?:that|which|who|where)\b).)*(?:,|\band) "
_I = rf"(?i)\bI(?:['’]ve)? {_ADVERBS}(?:{_FIRST_DEED}{_ADVERBS})?$"


@dataclass(frozen=True)
class Claim:
    """A statement that some work was done."""

    sentence: str
    verb: str  # in lower case
    work: str  # create, change, schedule, send, run, read or pass
    paths: list[str]  # the files that the verb acts on
    first_person: bool  # without "I", it may retell what a tool showed


@dataclass(frozen=True)
class _Form:
    """How a kind of work is claimed: a verb, and the noun that it acts on."""

    work: str
    verbs: str
    noun: str
    via: str = ""  # what may stand between the verb and a noun that is not its direct object


_FORMS = [
    _Form("create", _MAKES, _FILE, rf"{_TO}|{_LEAD}(?:in|as)\s+"),
    _Form("change", _EDITS, _FILE, rf"{_TO}|{_LEAD}(?:in|as)\s+"),
    _Form("change", _MOVES, _FILE, _TO),
    _Form("schedule", "created|scheduled|added|set up|installed|removed|deleted", rf"(?:cron\w*|jobs?){_ENDS}"),
    _Form("send", "sent|emailed|pushed|committed|deployed|restarted|installed|uploaded", _ANYTHING),
    _Form("run", "ran|run|executed", _PROGRAM),
    _Form("read", "read|opened", _FILE),
    _Form("pass", "pass|passed", r"tests\b"),
]


def sentences(text: str) -> list[str]:
    """Split a text into its lines and sentences."""
    return re.split(r"\n+|(?<=[.!?;])\s+", text)


def paths_in(text: str) -> list[str]:
    """Find the words that look like paths: they have an extension, end in `/`, or start as `/`, `./` or `~/` do."""
    found = []
    for word in re.findall(r"""[^\s`'"“”‘’()\[\]<>,;|]+""", text):
        word = re.sub(r"(:\d+)+$", "", word.rstrip(".:!?*").lstrip("*"))
        if len(word) > 300 or not re.fullmatch(r"[./~+-]*\w[\w./~+-]*", word) or _NO_FILE.fullmatch(word):
            continue
        if _FILE_NAME.fullmatch(word) or word.endswith("/") or word.startswith(("/", "./", "../", "~/")):
            found.append(word)
    return list(dict.fromkeys(found))


def claims_in(answer: str) -> Iterator[Claim]:
    """Find the claims of an answer, outside its code blocks, quotations and questions."""
    for sentence in sentences(re.sub(r"(?s)```.*?```", "", answer)):
        sentence = sentence.strip()[:1000]
        if sentence.startswith(">") or sentence.endswith("?"):
            continue
        for clause in re.split(r",? but |,? because |, so ", " ".join(sentence.replace("**", "").split())):
            for form in _FORMS:
                for verb in re.finditer(rf"(?i)\b(?:{form.verbs})\b(?![-:])", clause):
                    first_person = bool(re.search(_I, clause[: verb.start()]))
                    acted_on = _acted_on(verb, form, first_person)
                    is_qualified = form.work == "pass" and re.search(_EXCEPTION, sentence)
                    if acted_on is not None and not is_qualified:
                        yield Claim(sentence, verb[0].lower(), form.work, _leading_paths(acted_on), first_person)


def _acted_on(found: re.Match[str], form: _Form, first_person: bool) -> str | None:
    """Return the text that starts at the noun which a verb acts on, or None if it makes no claim of this form."""
    clause, verb = found.string, found[0].lower()
    before, after = clause[: found.start()], clause[found.end() :].lstrip()
    if NEGATION.search(before) or re.search(_HEDGE, before, re.IGNORECASE):
        return None
    if not first_person and (NEGATION.search(after) or re.search(rf"(?i){_HEDGE}|\b(?:already|by)\b", clause)):
        return None
    if first_person or (form.noun != _ANYTHING and _is_terse(before, verb, after)):
        noun = re.match(rf"(?i)(?:|{form.via}){_LEAD}(?={form.noun})", after)
        if noun and not NEGATION.search(after[: noun.end()] or after.split()[0]):
            return after[noun.end() :]
        return None
    subject = _subject(before, verb, after)
    if not subject:
        return None
    noun = re.match(rf"(?i)\W*?{_LEAD}(?={form.noun})", subject)
    if noun:
        return subject[noun.end() :]
    noun = re.match(rf"(?i)(?:to|into) {_LEAD}(?={form.noun})", after)
    if noun and form.via:
        return after[noun.end() :]
    return None


def _is_terse(before: str, verb: str, after: str) -> bool:
    """Tell a claim such as "- Created a.md" from advice ("Run the tests") and from a heading ("Deleted files")."""
    starts = re.fullmatch(rf"(?i)[^\w#]*(?:(?:done|ok|okay)\W+)?{_ADVERBS}", before)
    describes = re.search(r"^\w+s(?![\w./-])|:$|\b(?:is|are|was|were)\b", after)
    return bool(starts) and not describes and verb not in ("run", "read", "set up", "pass", "passed")


def _subject(before: str, verb: str, after: str) -> str:
    """Return the X of "X has been created", "X is now scheduled" or "X pass". "X was created" may be history."""
    if verb.startswith("pass"):
        if not re.match(r"\W|$|now\b|successfully", after):
            return ""
        form = r"(\W*all (?:the )?(?:\d+ )?tests) (?:now )?"
    elif "successfully" in before[-13:] + after[:13]:
        form = rf"(.+?) (?:(?:has|have) {_ADVERBS}been |was |were )?{_ADVERBS}"
    else:
        form = rf"(.+?) (?:(?:has|have) {_ADVERBS}been|(?:is|are) now) {_ADVERBS}"
    found = re.fullmatch(form, before, re.IGNORECASE)
    return found[1] if found else ""


def _leading_paths(text: str) -> list[str]:
    """List the paths that a text starts with: both of "a.md and b.md", but only the first of "a.md from b.md"."""
    listed = takewhile(lambda word: word in ("file", "named", "called", "and") or paths_in(word), text.split())
    return paths_in(" ".join(listed))
