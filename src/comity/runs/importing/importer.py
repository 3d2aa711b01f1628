"""Find the files to import, and recognise the format of each."""

import logging
from collections.abc import Mapping
from pathlib import Path

from comity.core.description import ImportDescription
from comity.core.errors import ComityError
from comity.files.records import json_values
from comity.files.text import read_text
from comity.runs.importing import conversations, games, who_is_who
from comity.runs.importing.recorded import Recorded, Spellings
from comity.runs.importing.storing import store_recorded
from comity.store.database import check_usable

log = logging.getLogger("comity")

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")
_MOST_LISTED = 20


def import_path(path: Path, out: Path, columns: Mapping[str, str], values: Mapping[str, str], skip_bad: bool) -> None:
    check_usable(out)
    games.check_mappings(columns, values)
    found, bad = [], []
    for file in _files(path):
        try:
            found += _read(file, file.relative_to(path).as_posix() if file != path else file.name, columns, values)
        except ComityError as error:
            bad.append(str(error))
    listed = "\n".join(
        [*bad[:_MOST_LISTED], *([f"and {len(bad) - _MOST_LISTED} more."] if len(bad) > _MOST_LISTED else [])]
    )
    if bad and not (skip_bad and found):
        raise ComityError(f"{listed}\nNothing was imported." + (" --skip-bad goes on without these." if found else ""))
    if not found:
        raise ComityError(
            f"{path} holds no logs, conversations or games: no file there ends in {', '.join(_SUFFIXES)}."
        )
    if bad:
        log.warning("Left out %d files:\n%s", len(bad), listed)
    spellings = Spellings()
    for trial in found:
        trial.a, trial.b = spellings.first(trial.a), spellings.first(trial.b)
    skipped = [cause.replace(str(path), path.name) for cause in bad]
    store_recorded(found, out, ImportDescription(source=path.resolve().name, skipped=skipped))
    log.info("Imported %s trials into %s.", f"{len(found):,}", out)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES and file.is_file())
    return sorted(
        file for file in files if not any(part.startswith((".", "__")) for part in file.relative_to(path).parts)
    )


def _read(file: Path, label: str, columns: Mapping[str, str], values: Mapping[str, str]) -> list[Recorded]:
    text = read_text(file)
    if file.suffix.lower().endswith(("json", "jsonl")) or text.lstrip().startswith(("{", "[{")):
        items = list(json_values(file, text))
        if not items:
            raise ComityError(f"{file} is empty.")
        if who_is_who.is_log(items[0][1]):
            return [who_is_who.read_log(item, label) for _, item in items]
        if any(conversations.is_conversation(item) for _, item in items):
            return list(conversations.read_conversations(items, label, file.stem))
        if not columns and "action" not in text[:5000].lower():
            raise ComityError(f"{file} is not a log, a conversation (with speakers and messages) or a table of rounds.")
    return games.read_games(file, columns, values)
