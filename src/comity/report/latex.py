"""A table as LaTeX, for the booktabs package."""

from collections.abc import Sequence

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "±": r"$\pm$", "–": "--"}
    | dict.fromkeys(map(chr, range(32)), " ")
)


def latex_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = (" & ".join(cell.translate(_ESCAPES) for cell in row) + r" \\" for row in (columns, *rows))
    start = rf"\begin{{tabular}}{{{'l' * len(columns)}}}"
    return "\n".join([start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])
