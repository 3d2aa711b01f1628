"""Tables on standard output, messages on standard error."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from comity.report.blocks import Sheet

_MOST_ROWS = 60


def tell(message: str) -> None:
    from comity.core.terminal import printable

    print(printable(message), file=sys.stderr)


def print_sheets(sheets: Iterable["Sheet"]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from comity.core.terminal import printable

    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)
    for sheet in sheets:
        more = f"and {len(sheet.rows) - _MOST_ROWS} more rows" if len(sheet.rows) > _MOST_ROWS else None
        table = Table(
            title=printable(sheet.title), caption=more, box=box.SIMPLE_HEAD, title_justify="left", title_style="bold"
        )
        for column in sheet.columns:
            table.add_column(printable(column), overflow="fold")
        for row in sheet.rows[:_MOST_ROWS]:
            table.add_row(*map(printable, row))
        console.print(table)
