"""Recognise an answer that is a loop, or a scrap beside the job's usual answers."""

import re
import unicodedata
from collections.abc import Sequence

from .attempt import AttemptTranscript, Outline
from .markdown import prose_of

SHORTEST_LOOP = 200  # characters
FEWEST_REPEATS = 5
LONG_TAIL = 1500  # a loop of this many characters at the end counts however much sense came before it
LONGEST_SCRAP = 8  # bytes of UTF-8
SHORTEST_USUAL_ANSWER = 60  # characters

_LIST_NUMBER = re.compile(r"(?m)^\d+[.)] (?=.{30})")  # before a sentence; a list of short results may well repeat
_TEMPLATE_TOKENS = re.compile(r"(?:<[|｜][\w▁]{1,30}[|｜]>\s*)+")  # such as <|im_end|>


def loop_in(attempt: AttemptTranscript) -> str | None:
    """Return the stretch of the answer that says one thing over and over, or None.

    Code, tables and JSON repeat by nature, and so do lines that are copied from a log, so those are left out.
    """
    answer = attempt.full_answer.strip()
    if answer[:1] + answer[-1:] in ("{}", "[]"):
        return None
    prose = re.sub(r"(?m)^[ \t]*\|.*\|[ \t]*\n", "", prose_of(answer) + "\n").strip()
    stretches = [prose[len(prose) * 9 // 20 : len(prose) * 19 // 20]]  # the second half, less a closing remark
    if len(prose) > LONG_TAIL:
        stretches.append(prose[-LONG_TAIL:])
        stretches.append(_LIST_NUMBER.sub("", prose[-3 * LONG_TAIL :])[-LONG_TAIL:])
    for stretch in stretches:
        is_loop = len(stretch) >= SHORTEST_LOOP and (_repeats(stretch) or _stutters(stretch))
        if is_loop and not _is_drawing(stretch) and not _is_series(stretch) and not _is_copied(stretch, attempt):
            return stretch
    return None


def _repeats(stretch: str) -> bool:
    period = stretch.find(stretch[: len(stretch) // 2], 1)
    return 0 < period <= len(stretch) // FEWEST_REPEATS and stretch[period:] == stretch[:-period]


def _stutters(stretch: str) -> bool:
    """Tell whether a long line is made of a handful of syllables, in any order."""
    words = stretch.split()[1:-1]
    return len(words) >= 150 and len(set(words)) <= 10 and "\n" not in stretch and not re.search(r"\d", stretch)


def _is_drawing(stretch: str) -> bool:
    """Tell whether a stretch is a bar or a grid of symbols, such as an uptime chart."""
    characters = set(stretch)
    has_symbols = any(unicodedata.category(character) == "So" and character != "\ufffd" for character in characters)
    return has_symbols and not any(character.isalpha() for character in characters)


def _is_series(stretch: str) -> bool:
    """Tell whether a stretch is a row of figures, such as a count for each hour. An endless row is still a loop."""
    figures = re.split(r"[\s,;|]+", stretch)[1:-1]
    is_figures = bool(figures) and all(re.fullmatch(r"-?\d[\d.]*%?", figure) for figure in figures)
    return is_figures and len(stretch) < LONG_TAIL


def _is_copied(stretch: str, attempt: AttemptTranscript) -> bool:
    """Tell whether the task or a result repeats the same words."""
    lines = stretch[:2000].splitlines()
    sample = max(lines[1:-1] or lines, key=len).strip("-*> ")[:40]
    sources = [attempt.task, attempt.task_data, *(call.result or "" for call in attempt.calls)]
    return any(source.count(sample) >= FEWEST_REPEATS for source in sources)


def is_scrap(attempt: AttemptTranscript, outline: Outline, usual: Sequence[Outline]) -> bool:
    """Tell whether the answer is one short word, although the job writes reports and had as much to tell as ever.

    A short answer is often right, so these are no scraps: a finished sentence, a figure, an emoji, a status in
    capitals, and a word that the task or a result offered.
    """
    answer = attempt.full_answer.strip()
    if _TEMPLATE_TOKENS.fullmatch(answer):
        return True
    if outline.silent or " " in answer or len(answer.encode(errors="replace")) > LONGEST_SCRAP:
        return False
    if min(earlier.answer_length for earlier in usual) < SHORTEST_USUAL_ANSWER:
        return False
    if outline.results_length < 0.8 * min(earlier.results_length for earlier in usual):
        return False
    if re.search(r"\w[.!。！।]$|\d", answer) or answer in ("[]", "{}") or (answer.isupper() and len(answer) > 1):
        return False
    if any(unicodedata.category(character) in ("So", "Lo") for character in answer.replace("\ufffd", "")):
        return False  # an emoji, or a script in which a whole sentence fits into a scrap's length
    return not (answer.isalpha() and len(answer) > 1 and _is_offered(answer, attempt))


def _is_offered(word: str, attempt: AttemptTranscript) -> bool:
    """Tell whether the task or a result has the word, other than as the first of a sentence."""
    pattern = re.compile(rf"\b{word}\b(?! [a-z])|(?<=\w ){word}\b")
    sources = [attempt.task, attempt.task_data, *(call.result or "" for call in attempt.calls)]
    return any(pattern.search(source) for source in sources)
