import math
from itertools import combinations

from comity.report.charts import heatmap, scatter


def test_the_numbers_of_points_that_coincide_are_moved_apart_and_stay_in_the_plot():
    point = {"x": 1.0, "estimate": 1.0, "low": None, "high": None, "label": "p", "role": "plain"}
    alone, *crowd = scatter([point | {"x": 0.2}, *[point] * 30], "x", "y", y_share=True)["data"]["values"]
    assert (alone["number_x"], alone["number_y"]) == (0.2, 1.0)
    assert all((datum["x"], datum["estimate"]) == (1, 1) for datum in crowd)
    places = [(360 * datum["number_x"], 300 * datum["number_y"]) for datum in crowd]
    assert min(math.dist(*pair) for pair in combinations(places, 2)) > 16
    assert all(0 <= x <= 360 and 0 <= y <= 300 for x, y in places)


def test_a_heatmap_keeps_the_place_of_a_player_with_no_result():
    data = [{"x": "c", "y": "a", "estimate": 1.0}, {"x": "a", "y": "c", "estimate": 2.0}]
    axes = heatmap(data, "", "", expected=(["a", "b", "c"], ["a", "b", "c"]))["encoding"]
    assert axes["x"]["scale"]["domain"] == axes["y"]["scale"]["domain"] == ["a", "b", "c"]
