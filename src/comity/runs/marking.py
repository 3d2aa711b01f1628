"""Keep ConvoKit's marks beside a run, so that the slow parse is done once and every later report uses it."""

import logging
from pathlib import Path

import polars as pl

from comity.analysis.language.convokit import convokit_marks
from comity.core.errors import ComityError
from comity.core.files import replacing
from comity.core.keys import digest
from comity.core.tables import Tables

log = logging.getLogger("comity")

# The number is the version of the file's format.
_FILE = "convokit-1.parquet"


def stored_marks(tables: Tables, folder: Path) -> pl.DataFrame | None:
    """One row for each utterance, or `None` unless ConvoKit has seen them all."""
    if not (folder / _FILE).exists():
        return None
    marks = _keys(tables).join(_load(folder), on="key", how="left", maintain_order="left").drop("key")
    if marks["word:article"].null_count():
        log.warning("The run has new chats, so the built-in measures are used. Report with --convokit to add them.")
        return None
    return marks


def mark(tables: Tables, folder: Path, sample: int | None) -> None:
    """Politeness needs a parse, which `sample` limits to that many utterances. Coordination always uses all."""
    texts = _keys(tables).with_columns(text=tables.utterances["text"]).unique("key").sort("key")
    if texts.is_empty():
        raise ComityError(f"{folder} has no chats for ConvoKit to read.")
    # The keys are hashes, so the first of them are a random sample, and a larger sample holds a smaller.
    parsed = set(texts["text"][:sample])
    kept = _load(folder) if (folder / _FILE).exists() else None
    if kept is not None:
        known = texts.join(kept, on="key", how="left", maintain_order="left")
        unparsed = pl.col("polite").is_null() & pl.col("text").is_in(list(parsed))
        texts = known.filter(pl.col("word:article").is_null() | unparsed)
    if len(texts):
        marks = texts.select("key").hstack(convokit_marks(texts["text"].to_list(), parsed))
        with replacing(folder / _FILE) as partial:
            (marks if kept is None else pl.concat([marks, kept]).unique("key", keep="first")).write_parquet(partial)


def _keys(tables: Tables) -> pl.DataFrame:
    return pl.DataFrame({"key": [digest(text) for text in tables.utterances["text"]]}, schema={"key": pl.String})


def _load(folder: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet((folder / _FILE).read_bytes())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise ComityError(f"{folder / _FILE} is damaged. Delete it, and report with --convokit again.") from error
