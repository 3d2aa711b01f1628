"""Check the published figures that a study shows beside its results."""

from comity.core.description import Reference
from comity.core.errors import ComityError, suggest
from comity.study.experiments import Experiment, experiment_named
from comity.study.schema import ReferenceTable


def read_reference(table: ReferenceTable, experiments: dict[str, Experiment]) -> Reference:
    experiment = experiment_named(table.experiment, experiments)
    name, conditions = experiment.name, [condition.name for condition in experiment.conditions]
    if table.condition and table.condition not in conditions:
        raise ComityError(
            f'"{name}" has no condition called "{table.condition}". {suggest(table.condition, conditions)}'
        )
    given = {"experiment": name, "condition": table.condition or "", "item": table.item or ""}
    return Reference.model_validate(table.model_dump() | given)
