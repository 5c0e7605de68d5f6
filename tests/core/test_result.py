"""`Result.message`, and the docstring of `solve`."""

import inspect
import re
from dataclasses import replace
from typing import get_args

import pytest

import lehr
from lehr.core.result import Stop
from tests.support.toys import OnesByDelta


@pytest.fixture(scope="module")
def result():
    return lehr.solve(OnesByDelta(), max_evals=13, seed=0)


@pytest.mark.parametrize("stop", get_args(Stop))
def test_message_states_evaluation_count(result, stop):
    assert "13 evaluations" in replace(result, stop=stop).message


def test_message_lists_five_violations_and_note(result):
    violations = dict.fromkeys("abcdefg", 2.0)
    assert replace(result, nfev=1, violation=14.0, violations=violations, note="Note.").message == (
        "Reached max_evals after 1 evaluation. "
        "No feasible solution was found: the minimum violation is 14. "
        "Violated constraints: a by 2, b by 2, c by 2, d by 2, e by 2, and 2 more. Note."
    )


def test_solve_docstring_lists_every_parameter():
    documented = re.findall(r"^(\w+) : ", inspect.getdoc(lehr.solve), re.MULTILINE)
    assert documented == list(inspect.signature(lehr.solve).parameters)
