"""`plot` and `animate`. A missing glyph makes Matplotlib warn, which fails the test."""

import pickle
from pkgutil import resolve_name

import numpy as np
import pytest
from PIL import Image

import lehr
from lehr.plots.registry import PROBLEM_TRAITS, get_traits
from tests.problems.custom.test_problem import TeamsByCopy
from tests.support.cases import CASES
from tests.support.toys import rastrigin, run_python, waves


def get_last_line_data(figure):
    return figure.axes[0].lines[-1].get_xydata()


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.jit])
def test_every_problem_is_drawn_with_labelled_axes(name):
    figure = lehr.plot(lehr.solve(CASES[name].problem, max_evals=300))
    assert figure.axes[0].get_xlabel()
    assert all(axes.get_ylabel() for axes in figure.axes)


def test_registered_scenes_resolve_and_apply_to_subclasses():
    assert all(callable(resolve_name(traits.scene)) for traits in PROBLEM_TRAITS.values())
    subclass = type("Subclass", (lehr.MaxCut,), {})
    assert get_traits(subclass(np.eye(3, k=1))) is PROBLEM_TRAITS[lehr.MaxCut]


def test_optimum_is_marked_on_curve_and_contours():
    maximum = lehr.maximize(waves, [(0, 10)])
    assert get_last_line_data(lehr.plot(maximum)).tolist() == [[maximum.x[0], maximum.fun]]
    minimum = lehr.minimize(rastrigin, [(-5, 4), (1, 1), (-5, 4)], method="anneal")
    path, marker = lehr.plot(minimum).axes[0].lines
    assert marker.get_xydata().tolist() == [minimum.x[::2].tolist()]
    assert 50 < len(path.get_xdata()) <= 201


def test_route_is_drawn_in_visit_order():
    points = np.random.default_rng(0).random((9, 2))
    result = lehr.solve(lehr.TSP(points))
    assert np.array_equal(get_last_line_data(lehr.plot(result)), points[[*result.x, result.x[0]]])


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
@pytest.mark.parametrize("name", ["北京", r"$5 \frac{ $", "\U0010fffd"])
def test_names_render_literally_or_fall_back_to_indices(name, suffix, tmp_path):
    problem = lehr.TSP([(0, 0), (1, 1)], names=[name, "B"])
    texts = [text.get_text() for text in lehr.plot(problem, tmp_path / f"a.{suffix}").axes[0].texts]
    assert texts in ([name, "B"], ["0", "1"])
    assert name in texts or not name.isascii()


def test_history_is_drawn_without_scene_or_problem():
    assert len(lehr.plot(lehr.solve(TeamsByCopy(), max_evals=99)).axes) == 3
    result = pickle.loads(pickle.dumps(lehr.minimize(lambda x: x[0], [(0, 1)], max_evals=1)))
    assert lehr.plot(result).axes[-1].get_xlabel() == "evaluations"


def test_frames_are_bounded_and_require_record(tmp_path):
    problem = lehr.TSP(np.random.default_rng(0).random((30, 2)), moves="2-opt")
    with pytest.raises(ValueError, match="record=True"):
        lehr.animate(lehr.solve(problem), tmp_path / "a.gif")
    result = lehr.solve(problem, record=7)
    lehr.animate(result, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == len(result.frames) == 7
    assert np.array_equal(result.frames[-1].best_x, result.x)


def test_command_writes_figures_and_validates_paths_before_search(lehr_command, tmp_path):
    command = "minimize a^2+b --var a=-1:1 --var b=0:1"
    assert lehr_command(f"{command} --plot {tmp_path}/a.svg --animate {tmp_path}/a.gif")[0] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.gif", "a.svg"]
    for flag in (f"--plot {tmp_path}/no/a.png", "--plot a.doc", "--animate a.mp4"):
        assert lehr_command(f"{command} --time 600 {flag}")[:2] == (2, "")


def test_import_does_not_load_matplotlib():
    script = "import sys, lehr.cli; print('matplotlib' in sys.modules)"
    assert run_python(script) == "False"
