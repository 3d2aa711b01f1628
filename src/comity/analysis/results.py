"""All the analysis of one run, each part computed when it is first needed."""

from functools import cached_property

import polars as pl

from comity.analysis import claims, comparisons, estimates
from comity.analysis.language import identity, social, style, words
from comity.analysis.language.markers import built_in_marks
from comity.analysis.measuring import Measured, measure_all
from comity.analysis.seats import counted_seats
from comity.analysis.strategies import derived_metrics
from comity.core.tables import Tables
from comity.games.observations import Observations


class Results:
    """`marks` has ConvoKit's marks for each utterance, to use in place of the built-in ones."""

    def __init__(self, tables: Tables, marks: pl.DataFrame | None = None) -> None:
        self.tables = tables
        self.marks = marks
        self.seats = counted_seats(tables)

    @cached_property
    def spoken(self) -> pl.DataFrame:
        who = self.seats.select("id", "seat", "experiment", "condition", "player", "family", "cluster")
        return self.tables.utterances.join(who, on=["id", "seat"], maintain_order="left")

    @cached_property
    def _marked(self) -> pl.DataFrame:
        utterances = self.tables.utterances
        return utterances.drop("text").hstack(built_in_marks(utterances["text"]) if self.marks is None else self.marks)

    @cached_property
    def measured(self) -> dict[str, dict[str, Measured]]:
        """By experiment, and then by metric."""
        return measure_all(self.tables, self.seats, self._language() if len(self.spoken) else {})

    def _language(self) -> Observations:
        families = tuple(sorted(filter(None, self.spoken["family"].unique())))
        return (
            style.style_metrics(self.spoken)
            | social.politeness_metrics(self._marked)
            | identity.self_description(self.spoken, families)
            | {"recognisability": identity.recognisability(self.spoken, families)}
        )

    @cached_property
    def metrics(self) -> pl.DataFrame:
        parts = [pl.DataFrame(schema=estimates.SCHEMA)]
        parts += [estimates.estimates(found) for metrics in self.measured.values() for found in metrics.values()]
        if len(self.spoken):
            parts += [social.coordination(self._marked, self.seats), words.distinctive_words(self.spoken)]
        table = pl.concat(parts)
        return self._ordered(pl.concat([table, derived_metrics(table, self.tables, self.seats)]))

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        parts = [pl.DataFrame(schema=comparisons.SCHEMA)]
        for found in (found for metrics in self.measured.values() for found in metrics.values()):
            if found.metric.tested:
                samples = comparisons.Samples(found, self.tables.study.seed)
                parts.append(comparisons.comparisons(found, samples, self.tables))
        return self._ordered(pl.concat(parts))

    @cached_property
    def claims(self) -> pl.DataFrame:
        samples = {
            (claim.experiment, claim.metric): comparisons.Samples(found, self.tables.study.seed)
            for claim in self.tables.study.claims
            if (found := self.measured.get(claim.experiment, {}).get(claim.metric))
        }
        return claims.verdicts(self.tables, samples)

    def _ordered(self, table: pl.DataFrame) -> pl.DataFrame:
        """In the order of the study file, with pooled rows before the rows that they pool."""
        study, players = self.tables.study, ["", *self.tables.study.players]
        orders = {
            "experiment": list(study.experiments),
            "condition": [name for _, name in study.conditions],
            "metric": [name for metrics in self.measured.values() for name in metrics],
            "player": players,
        }

        def place(column: str, names: list[str]) -> pl.Expr:
            places = {name: number for number, name in enumerate(dict.fromkeys(names))}
            return pl.col(column).replace_strict(places, default=len(places), return_dtype=pl.Int64)

        keys = [place(column, names) for column, names in orders.items()]
        rest = [name for name in ("metric", "kind", "seat") if name in table.columns]
        return table.sort(*keys, *rest, place("partner", players), "item")
