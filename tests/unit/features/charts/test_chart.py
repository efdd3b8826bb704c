import json

import pytest

from lockstitch.approvals.arguments import BadArguments
from lockstitch.features.charts.chart import Chart
from lockstitch.features.charts.tools import DRAW_CHART


def chart(kind, labels, *series):
    asked = {"kind": kind, "title": "T", "labels": labels, "series": [{"values": each} for each in series]}
    return DRAW_CHART.arguments.read(json.dumps(asked))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("bar", [], []), "The chart is empty"),
        (("bar", ["a"]), "The chart is empty"),
        (("bar", ["a", "b"], [1, 2], [1]), "Series 2 has 1 values for 2 labels"),
        *[
            (("line", ["a", "b"], [1, value]), "Value 2 is not a finite number")
            for value in ("many", "1,5", True, [1], float("nan"), float("inf"), 10**400)
        ],
        (("line", ["a"], [1e300]), "Value 1 is too large"),
        (("line", ["a"], [None]), "Every value is null"),
        (("line", ["a"] * 201, [1] * 201), "There are 201 values; the limit is 200"),
        (("line", ["a"], *[[1]] * 9), "There are 9 series; the limit is 8"),
        (("bar", ["a"] * 101, *[[1] * 101] * 2), "That is 202 bars; the limit is 200"),
        (("pie", ["a"], [1], [2]), "A pie shows one series"),
        (("pie", ["a", "b"], [1, -1]), "A pie cannot show negative"),
        (("pie", ["a", "b"], [0, None]), "A pie needs a value above zero"),
    ],
)
def test_bad_data_gets_one_plain_message(arguments, message):
    with pytest.raises(BadArguments) as raised:
        chart(*arguments)
    (problem,) = raised.value.problems.values()
    assert problem.startswith(message)


def test_years_are_labels_and_quoted_numbers_are_numbers():
    made = chart("line", [2025, 2026], ["1.5", None])
    assert (made.labels, made.series[0].values) == (["2025", "2026"], [1.5, None])


def test_the_schema_is_small():
    assert len(json.dumps(Chart.model_json_schema(), separators=(",", ":"))) < 750
