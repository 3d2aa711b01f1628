"""How often the intervals and verdicts are right, on a larger grid of simulated studies than the tests have.

python benchmarks/verdicts.py [REPLICATIONS]
"""

import sys
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from kit import simulation as sim

COUNT = int(sys.argv[1]) if sys.argv[1:] else 2000
RATES = [(0.02, 0.02), (0.1, 0.1), (0.5, 0.5), (0.2, 0.05), (0.6, 0.45), (0.9, 0.4)]
# These two designs draw their own trials, which are all or nothing.
GRID = [
    (design, behaviour)
    for design in sim.DESIGNS
    for behaviour in (["all or nothing"] if design in (sim.shared_chats, sim.face_to_face) else sim.BEHAVIOURS)
]


def show(name, found):
    least, most = min(found, key=found.get), max(found, key=found.get)
    print(f"{name}, {len(found)} cases: from {found[least]:.3f} {least} to {found[most]:.3f} {most}", flush=True)


both = {
    (design.__name__, behaviour, *rates, n): sim.coverage_and_false_support(design, behaviour, *rates, n, COUNT)
    for (design, behaviour), rates, n in product(GRID, RATES, (5, 10, 30))
}
show("Coverage of a difference", {case: found[0] for case, found in both.items() if case[-1] >= 10})
show("False support", {case: found[1] for case, found in both.items()})
means = product((sim.apart, sim.uneven, sim.self_play), sim.BEHAVIOURS, (0.02, 0.1, 0.5), (10, 30))
show("Coverage of a mean", {(d.__name__, *rest): sim.coverage_of_a_mean(d, *rest, COUNT) for d, *rest in means})
looks = product(sim.BEHAVIOURS, (0.1, 0.5), ((5, 10, 15, 20), (20, 40, 60, 80)))
show("False verdicts over looks", {case: sim.false_verdicts_over_looks(*case, COUNT) for case in looks})
reports = product(sim.BEHAVIOURS, (0.5,), (5, 20))
show("Reports with a finding", {case: sim.reports_with_a_finding(*case, COUNT // 4) for case in reports})
widths = product(list(sim.BEHAVIOURS)[:3], (0.3, 0.5), (0.7,), (30, 100))
show("Width over Welch's", {case: sim.width_over_welch(*case, COUNT // 4) for case in widths})
claims = {
    "higher": (0.6, 0.45, sim.HIGHER),
    "not-lower": (0.5, 0.5, sim.HIGHER.model_copy(update={"expect": "not-lower", "margin": 0.15})),
    "same": (0.3, 0.3, sim.HIGHER.model_copy(update={"expect": "same", "margin": 0.15})),
}
show(
    "Power",
    {(b, name): sim.power_when_followed(b, *claims[name], COUNT // 2) for b in sim.BEHAVIOURS for name in claims},
)
