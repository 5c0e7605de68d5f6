"""`compare` and `--compare`."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest

import lehr
from tests.support.toys import OnesByDelta, waves

WAVES = lehr.Function(waves, [(0, 10)], maximize=True, step=0.5)


def test_rows_match_statistics_of_seeded_solve_calls():
    comparison = lehr.compare(
        WAVES, ["auto", "hill-climb"], runs=12, seed=5, max_evals=400, target=14
    )
    for row in comparison.rows:
        options = {"method": row.method, "max_evals": 400, "target": 14}
        values = np.array([lehr.solve(WAVES, seed=5 + k, **options).fun for k in range(12)])
        assert (row.best, row.median, row.worst) == (values.max(), np.median(values), values.min())
        assert row.reached == np.mean(values >= 14)
        wilson = binomtest(int(np.sum(values >= 14)), 12).proportion_ci(method="wilson")
        assert row.interval == pytest.approx(tuple(wilson), abs=1e-4)
    assert comparison.rows[0].reached == 1 > comparison.rows[1].reached


def test_default_budget_is_evaluations_for_functions_and_time_otherwise():
    by_evals = lehr.compare(WAVES, ["auto", "genetic"], runs=2)
    assert [row.nfev for row in by_evals.rows] == [2000, 2000]
    assert by_evals.rows[0].reached == 1
    by_time = lehr.compare(OnesByDelta(), "anneal", runs=1)
    assert by_time.best.stop == "time_limit"
    assert by_time.plot().axes[0].get_xlabel() == "seconds"


def test_labels_are_escaped_and_infeasible_runs_are_marked():
    infeasible_problem = lehr.Function(
        waves, [(0, 10)], constraints={"type": "ineq", "fun": lambda x: -1.0}
    )
    comparison = lehr.compare(infeasible_problem, {"<b>$\\x$": "anneal"}, runs=2, max_evals=30)
    assert "&lt;b&gt;" in comparison._repr_html_()
    assert "infeasible" in str(comparison)
    assert comparison.rows[0].reached == 0
    assert comparison.plot()._repr_png_().startswith(b"\x89PNG")


def test_method_label_lists_non_default_settings():
    comparison = lehr.compare(WAVES, [lehr.HillClimb(restarts=2)], runs=1, max_evals=9)
    assert comparison.rows[0].method == "HillClimb(restarts=2)"


def test_unknown_method_is_rejected_before_any_run():
    with pytest.raises(ValueError, match="quench"):
        lehr.compare(lehr.Function(lambda x: 1 / 0, [(0, 1)]), ["auto", "quench"])


def test_compare_flag_reports_each_method(lehr_command):
    command = "minimize (x-1)^2 --var x=0:3 --compare --runs 3"
    assert "hill-climb" in lehr_command(command)[1]
    report = json.loads(lehr_command(f"{command} --json --method auto,genetic")[1])
    assert [row["method"] for row in report["comparison"]] == ["auto", "genetic"]
    assert report["x"] == pytest.approx([1])


def test_distinct_schedule_functions_get_distinct_labels():
    methods = [
        lehr.Anneal(schedule=lambda fraction: 1 - fraction),
        lehr.Anneal(schedule=lambda fraction: 0),
    ]
    problem = lehr.Function(lambda x: x @ x, [(-1, 1)])
    assert len(lehr.compare(problem, methods, runs=1, max_evals=20).rows) == 2
