"""Check a study's claims against its experiments, and fill in their defaults."""

from comity.core.description import Claim, Reference
from comity.core.errors import ComityError, suggest
from comity.core.fields import slug
from comity.study.experiments import Experiment, seated
from comity.study.roster import RESERVED, Roster
from comity.study.schema import ClaimTable, ReferenceTable


def read_claim(table: ClaimTable, experiments: dict[str, Experiment], roster: Roster) -> Claim:
    name = table.experiment or (next(iter(experiments)) if len(experiments) == 1 else None)
    if name not in experiments:
        problem = f'no experiment is called "{name}".' if name else "say which `experiment` this is about."
        raise ComityError(f"{problem} {suggest(name or '', experiments)}")
    experiment = experiments[name]
    present = list(experiment.players)
    conditions = [condition.name for condition in experiment.conditions] or [""]
    against_condition = table.versus if table.versus not in present and "=" in str(table.versus) else None
    for named in filter(None, (table.condition, against_condition)):
        if named not in conditions:
            raise ComityError(f'"{name}" has no condition called "{named}". {suggest(named, filter(None, conditions))}')
    if (table.margin is None) != (table.expect in ("higher", "lower")):
        needs = "needs a" if table.margin is None else "takes no"
        raise ComityError(f'expect = "{table.expect}" {needs} `margin`.')
    player = seated(table.player, roster, present)
    condition = table.condition or conditions[0]
    if table.versus in conditions or (table.versus is None and condition != conditions[0]):
        kind, versus = "condition", table.versus or conditions[0]
    else:
        own_model = experiment.players[player].model if player in present else None
        if not (against := table.versus or experiment.baseline or own_model):
            raise ComityError("say whom the player is compared with, in `versus`.")
        kind, versus = "player", seated(against, roster, present)
    if versus == (player if kind == "player" else condition):
        raise ComityError(f'this compares "{versus}" with itself. Name another in `versus`.')
    partner = table.partner and (table.partner if table.partner in RESERVED else seated(table.partner, roster, present))
    return Claim.model_validate(
        {
            "experiment": name,
            "condition": condition,
            "kind": kind,
            "metric": _metric(table.metric, experiment),
            "player": player,
            "versus": versus,
            "expect": table.expect,
            "margin": table.margin,
            "partner": partner or "",
            "seat": table.seat or "",
            "item": table.item or "",
            "note": table.note,
        }
    )


def read_reference(table: ReferenceTable, experiments: dict[str, Experiment]) -> Reference:
    name = table.experiment or (next(iter(experiments)) if len(experiments) == 1 else "")
    if name not in experiments:
        raise ComityError(f"say which `experiment` this is about. {suggest(name, experiments)}")
    conditions = [condition.name for condition in experiments[name].conditions]
    if table.condition and table.condition not in conditions:
        raise ComityError(
            f'"{name}" has no condition called "{table.condition}". {suggest(table.condition, conditions)}'
        )
    given = {"experiment": name, "condition": table.condition or "", "item": table.item or ""}
    return Reference.model_validate(table.model_dump() | given)


def _metric(name: str, experiment: Experiment) -> str:
    if not experiment.conditions or any(condition.code for condition in experiment.conditions):
        # A user's game makes its own metrics as it plays.
        return name
    known = {metric for condition in experiment.conditions for metric in condition.game.metrics_for(condition.settings)}
    metric = slug(name).replace("-", "_")
    if metric not in known:
        raise ComityError(f'"{experiment.name}" does not measure "{name}". {suggest(metric, sorted(known))}')
    return metric
