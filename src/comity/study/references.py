"""Check the published figures that a study shows beside its results."""

from comity.analysis.declared import OF_WORDS
from comity.core.declarations import Metric
from comity.core.description import Reference
from comity.core.errors import ComityError, suggest
from comity.core.fields import slug
from comity.study.conditions import Condition
from comity.study.experiments import Experiment, experiment_named
from comity.study.schema import ReferenceTable

_FITTED = dict.fromkeys(["strategy_share", "strategy_error", "evolved_share"], Metric(low=0, high=1))


def read_reference(table: ReferenceTable, experiments: dict[str, Experiment]) -> Reference:
    experiment = experiment_named(table.experiment, experiments)
    name, conditions = experiment.name, [condition.name for condition in experiment.conditions]
    if table.condition and table.condition not in conditions:
        raise ComityError(
            f'"{name}" has no condition called "{table.condition}". {suggest(table.condition, conditions)}'
        )
    given = {"experiment": name, "condition": table.condition or "", "item": table.item or ""}
    shown = [one for one in experiment.conditions if table.condition in (None, one.name)]
    return Reference.model_validate(table.model_dump() | given | {"metric": _metric(table, shown)})


def _metric(table: ReferenceTable, conditions: list[Condition]) -> str:
    """A figure that would be drawn nowhere, or on another scale than the results, is a mistake."""
    known = (
        OF_WORDS | _FITTED | {name: it for one in conditions for name, it in one.game.metrics_for(one.settings).items()}
    )
    # A user's game may measure what it does not declare.
    own = not conditions or any(one.code for one in conditions)
    name = table.metric if own else slug(table.metric).replace("-", "_")
    if name not in known and not own:
        raise ComityError(f'this experiment does not measure "{table.metric}". {suggest(name, sorted(known))}')
    metric = known.get(name, Metric())
    if metric.low is not None and metric.high is not None and not metric.low <= table.value <= metric.high:
        raise ComityError(f"{name} runs from {metric.low:g} to {metric.high:g}. Give {table.value:g} on that scale.")
    return name
