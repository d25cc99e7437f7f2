"""Lay out rich tables so that they fit the terminal and no id is split."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

GAP = 2  # between columns
LONGEST_ID = 48  # a longer word may be split over lines


def table_lines(
    headers: list[str], rows: list[list[str]], right: Collection[str], notes: Sequence[str]
) -> Iterator[tuple[str, bool]]:
    """Yield each line of a table, and whether it belongs to the header. Cells are text, never markup.

    If not even the longest words of the columns fit side by side, each row is a block of headers and values.
    """
    console = Console(width=max(shutil.get_terminal_size().columns, 40))
    flush_right = [header in right for header in headers]
    widths = _widths([headers, *rows], console.width, flush_right)
    if widths:
        for line in _render(console, _grid([headers], widths, flush_right)):
            yield line, True
    # Each row is drawn by itself, so that its note can follow it and a long table starts at once.
    for row, note in zip_longest(rows, notes):
        if widths:
            lines = _render(console, _grid([row], widths, flush_right))
        else:
            left = min(max(map(cell_len, headers)), console.width // 3)
            pairs = list(zip(headers, row, strict=True))
            lines = ["", *_render(console, _grid(pairs, [left, console.width - left - GAP], [False, False]))]
        if note:
            lines += _render(console, Padding(Text(note, overflow="fold"), (0, 0, 0, 4)))
        for line in lines:
            yield line, False


def _widths(rows: list[list[str]], room: int, flush_right: list[bool]) -> list[int] | None:
    """Choose column widths that split no word, or None if there are none. Headers wrap first, and figures last."""
    widths, longest_words, longest_cells = [], [], []
    for column in zip(*rows, strict=True):
        longest_word = max((cell_len(word) for cell in column for word in cell.split()), default=1)
        widths.append(min(max(1, *map(cell_len, column)), room))
        longest_words.append(min(longest_word, LONGEST_ID))
        longest_cells.append(max(longest_words[-1], *map(cell_len, column[1:]), 1))
    room -= GAP * (len(widths) - 1)
    whole_figures = [longest_cells[i] if right else longest_words[i] for i, right in enumerate(flush_right)]
    for least in (longest_cells, whole_figures, longest_words):
        while sum(widths) > room:
            spare = [width - floor for width, floor in zip(widths, least, strict=True)]
            if max(spare) <= 0:
                break
            widths[spare.index(max(spare))] -= 1
    return widths if sum(widths) <= room else None


def _grid(rows: Sequence[Sequence[str]], widths: list[int], flush_right: list[bool]) -> Table:
    columns = [
        Column(width=width, justify="right" if right else "left", overflow="fold")
        for width, right in zip(widths, flush_right, strict=True)
    ]
    table = Table.grid(*columns, padding=(0, GAP, 0, 0))
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _render(console: Console, drawing: RenderableType) -> list[str]:
    return ["".join(segment.text for segment in line).rstrip() for line in console.render_lines(drawing, pad=False)]
