"""A table of text, and its forms for a terminal, Markdown and LaTeX. Users' labels stay text in each."""

import math
import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from rich.box import Box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table

RULE_UNDER_HEADER = Box("    \n    \n -  \n" + "    \n" * 5, ascii=True)
MOST_ZEROS = 8
# In the widths of a digit, of which the article class has 81 to a line at this size.
LATEX_WIDTH = 78
LATEX_ROWS = 40
LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After a line break, LaTeX would read these as its options.
    **{character: "{" + character + "}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\ensuremath{\sim}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "≤": r"\ensuremath{\leq}",
    "≥": r"\ensuremath{\geq}",
    "∞": r"\ensuremath{\infty}",
    **{
        letter: rf"\ensuremath{{\{name.capitalize() if letter.isupper() else name}}}"
        for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
        for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
    },
}


@dataclass(frozen=True)
class DisplayTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    keys: int = 1
    """How many of the first columns name a row."""

    def widths(self, measure: Callable[[str], float]) -> list[float]:
        columns = zip(self.header, *self.rows, strict=True)
        return [max(measure(line) for text in column for line in text.split("\n")) for column in columns]

    def narrowed(self, width: int, measure: Callable[[str], float] = cell_len) -> Iterator["DisplayTable"]:
        """The same table in pieces of at most this width, each of which repeats the keys."""
        widths, keys = self.widths(measure), range(self.keys)
        first = sum(widths[: self.keys]) + 2 * (self.keys - 1)
        pieces, used = [[*keys]], first
        for j, wide in enumerate(widths[self.keys :], start=self.keys):
            if used + 2 + wide > width and len(pieces[-1]) > self.keys:
                pieces.append([*keys])
                used = first
            pieces[-1].append(j)
            used += 2 + wide
        for piece in pieces:
            rows = [[row[j] for j in piece] for row in self.rows]
            yield DisplayTable(
                self.title if piece is pieces[0] else f"{self.title} (continued)",
                [self.header[j] for j in piece],
                rows if piece is pieces[0] else [row for row in rows if any(row[self.keys :])],
                self.note if piece is pieces[-1] else "",
                self.keys,
            )


def with_error(value: float, error: float, sign: str = "") -> str:
    """`0.809 (0.004)`: the error to one digit, or two if it starts with 1 or 2, and the value to match."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "∞"
    if not 1e-12 * abs(value) < error < math.inf:
        return f"{value:{sign}z.3g}" + ("" if math.isnan(error) else " (∞)" if math.isinf(error) else " (0)")
    decimals = -math.floor(math.log10(error / 3))
    form = ".6g" if abs(decimals) > MOST_ZEROS else f".{max(decimals, 0)}f"
    return f"{round(value, decimals):{sign}z{form}} ({round(error, decimals):{form}})"


def as_text(table: DisplayTable) -> str:
    width = shutil.get_terminal_size(fallback=(130, 0)).columns
    pieces = (
        "\n".join([piece.title, "", *_aligned(piece), *textwrap.wrap(piece.note, min(width, 110))])
        for piece in table.narrowed(width)
    )
    return "\n\n".join(pieces)


def _aligned(table: DisplayTable) -> list[str]:
    grid = Table(*table.header, box=RULE_UNDER_HEADER, show_edge=False, padding=(0, 1, 0, 0))
    for row in table.rows:
        grid.add_row(*row)
    # So wide that rich never cuts a number short, and with labels as plain text.
    console = Console(width=sys.maxsize, markup=False, emoji=False, highlight=False, color_system=None)
    with console.capture() as captured:
        console.print(grid)
    return [line.rstrip() for line in captured.get().splitlines()]


def as_markdown(table: DisplayTable) -> str:
    rows = [[_markdown(text) for text in row] for row in [table.header, *table.rows]]
    rows.insert(1, ["---"] * len(table.header))
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"### {_markdown(table.title)}\n\n{lines}\n\n{_markdown(table.note)}".rstrip()


def as_latex(table: DisplayTable) -> str:
    """Floats that need the booktabs package alone, cut to fit a page."""
    header = [name.replace("[", "\n[", 1) for name in table.header]
    pages = (table.rows[start : start + LATEX_ROWS] for start in range(0, len(table.rows), LATEX_ROWS))
    pieces = (
        piece
        for rows in pages
        for piece in replace(table, header=header, rows=rows).narrowed(LATEX_WIDTH, _typeset_width)
    )
    return "\n\n".join(map(_latex_table, pieces))


def _typeset_width(text: str) -> float:
    """Computer Modern's, roughly: punctuation is narrower than a digit, and capitals and signs are wider."""
    narrow, wide = sum(map(text.count, ".,() il")), len(re.findall("[-+=%mwA-Z]", text))
    return cell_len(text) - 0.3 * narrow + 0.5 * wide


def _latex_column(texts: Sequence[str]) -> list[str]:
    """Beside negative numbers, the others leave room for a sign."""
    cells = list(map(_latex, texts))
    has_signs = any(cell.startswith("$-$") for cell in cells)
    return [r"\phantom{$-$}" * (has_signs and cell[:1].isdigit()) + cell for cell in cells]


def _latex_table(table: DisplayTable) -> str:
    stacks = (r"\\".join(map(_latex, name.split("\n"))) for name in table.header)
    lines = [
        r"\begin{table}[!htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_latex(table.title)}}}\smallskip",
        rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
        r"\toprule",
        " & ".join(rf"\shortstack[l]{{{name}}}" if r"\\" in name else name for name in stacks) + r" \\",
        r"\midrule",
        *(
            " & ".join(row) + r" \\"
            for row in zip(*map(_latex_column, zip(*table.rows, strict=True)), strict=True)
        ),
        r"\bottomrule",
        r"\end{tabular}",
        *([rf"\par\smallskip {_latex(table.note)}"] if table.note else []),
        r"\end{table}",
    ]
    return "\n".join(lines)


FORMATS: dict[str, Callable[[DisplayTable], str]] = {
    "table": as_text,
    "markdown": as_markdown,
    "latex": as_latex,
}


def _markdown(text: str) -> str:
    # An underscore inside a word is no emphasis, so names such as l1_support stay readable.
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex(text: str) -> str:
    escaped = "".join(LATEX_ESCAPES.get(character, character) for character in " ".join(text.split()))
    return re.sub(r"^-(?=\d)", "$-$", re.sub("-(?=-)", "-{}", escaped))
