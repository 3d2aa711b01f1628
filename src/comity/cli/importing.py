"""The command that imports records."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import comity
from comity.cli.arguments import pairs
from comity.cli.output import tell


def import_(
    path: Annotated[Path, Argument(help="A file or a folder: logs, conversations as JSON Lines, or games as CSV.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the run.")],
    column: Annotated[list[str] | None, Option(metavar="OURS=THEIRS", help="Map a header, as in a=player1.")] = None,
    value: Annotated[list[str] | None, Option(metavar="THEIRS=OURS", help="Map a label, as in J=cooperate.")] = None,
    skip_bad: Annotated[bool, Option("--skip-bad", help="Go on without files that cannot be read.")] = False,
) -> None:
    """Make a run of games or chats recorded elsewhere."""
    columns, values = pairs("--column", "OURS=THEIRS", column), pairs("--value", "THEIRS=OURS", value)
    comity.import_records(path, out, columns=columns, values=values, skip_bad=skip_bad)
    tell(f"Next: comity report {out}")
