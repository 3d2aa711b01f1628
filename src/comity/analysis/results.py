"""All the analysis of one run, each part computed when it is first needed."""

from functools import cached_property

import polars as pl

from comity.analysis import behaviour, claims, comparisons, estimates, guessing
from comity.analysis.language import identity, social, style, words
from comity.analysis.language.markers import built_in_marks
from comity.analysis.seats import Observations, counted_seats, observed
from comity.analysis.strategies import nearest_strategies, ranking
from comity.core.metrics import METRICS
from comity.core.tables import Tables


class Results:
    """`marks` has ConvoKit's marks for each utterance, to use in place of the built-in ones."""

    def __init__(self, tables: Tables, marks: pl.DataFrame | None = None) -> None:
        self.tables = tables
        self.marks = marks
        self.seats = counted_seats(tables)
        self._measured: dict[str, estimates.Measured] = {}

    @cached_property
    def spoken(self) -> pl.DataFrame:
        who = self.seats.select("id", "seat", "experiment", "condition", "player", "family", "cluster")
        return self.tables.utterances.join(who, on=["id", "seat"], maintain_order="left")

    @cached_property
    def _marked(self) -> pl.DataFrame:
        utterances = self.tables.utterances
        return utterances.drop("text").hstack(built_in_marks(utterances["text"]) if self.marks is None else self.marks)

    @cached_property
    def observations(self) -> Observations:
        tables, seats = self.tables, self.seats
        language = self._language() if len(self.spoken) else {}
        self_naming = language.get("self_naming", observed(seats.clear(), pl.lit(0)))
        found: Observations = {}
        for part in (
            behaviour.matrix_metrics(tables, seats),
            behaviour.payoff_metrics(tables, seats),
            behaviour.trust_metrics(tables, seats),
            guessing.guess_metrics(tables, seats, self_naming),
            language,
            behaviour.recorded_metrics(tables),
        ):
            # A user's game may measure something under a built-in name.
            found |= {
                name: pl.concat([found.get(name, rows.clear()), rows]) for name, rows in part.items() if len(rows)
            }
        return found

    def _language(self) -> Observations:
        families = tuple(sorted(filter(None, self.spoken["family"].unique())))
        return (
            style.style_metrics(self.spoken)
            | social.politeness_metrics(self._marked)
            | identity.self_description(self.spoken, families)
            | {"recognisability": identity.recognisability(self.spoken, families)}
        )

    def measured(self, metric: str) -> estimates.Measured:
        if metric not in self._measured:
            self._measured[metric] = estimates.measured(metric, self.observations[metric], self.seats, self.tables)
        return self._measured[metric]

    def _samples(self, found: estimates.Measured) -> comparisons.Samples:
        return comparisons.Samples(found, self.tables.about.get("seed", 0))

    @cached_property
    def metrics(self) -> pl.DataFrame:
        parts = [
            pl.DataFrame(schema=estimates.SCHEMA),
            *(estimates.estimates(self.measured(name)) for name in self.observations),
        ]
        if len(self.spoken):
            parts += [social.coordination(self._marked, self.seats), words.distinctive_words(self.spoken)]
        table = pl.concat(parts)
        return self._ordered(pl.concat([table, nearest_strategies(table), ranking(table, self.tables)]))

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        parts = [pl.DataFrame(schema=comparisons.SCHEMA)]
        for name in self.observations:
            if name not in METRICS or METRICS[name].tested:
                found = self.measured(name)
                parts.append(comparisons.comparisons(found, self._samples(found), self.tables))
        return self._ordered(pl.concat(parts))

    @cached_property
    def claims(self) -> pl.DataFrame:
        claimed = {claim["metric"] for claim in self.tables.about.get("claims", [])} & set(self.observations)
        return claims.verdicts(self.tables, {name: self._samples(self.measured(name)) for name in claimed})

    def _ordered(self, table: pl.DataFrame) -> pl.DataFrame:
        """In the order of the study file, with pooled rows before the rows that they pool."""
        about = self.tables.about
        conditions = [name for experiment in about["experiments"].values() for name in experiment["conditions"]]
        players = ["", *about.get("players", {})]
        orders = {"experiment": about["experiments"], "condition": conditions, "metric": METRICS, "player": players}

        def place(column: str, names: list[str]) -> pl.Expr:
            places = {name: number for number, name in enumerate(dict.fromkeys(names))}
            return pl.col(column).replace_strict(places, default=len(places), return_dtype=pl.Int64)

        keys = [place(column, list(names)) for column, names in orders.items()]
        rest = [name for name in ("metric", "kind", "seat") if name in table.columns]
        return table.sort(*keys, *rest, place("partner", players), "item")
