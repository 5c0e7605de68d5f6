"""The formula parser and interpreter, compared with Python's arithmetic."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from lehr.formats.formula.parser import MAX_CHARACTERS, UNARY_OPCODES, parse_formula


def evaluate_formula(text, x=0.7, y=-1.3):
    return parse_formula(text, ["x", "y"])(np.array([x, y]))


def extend_terms(terms):
    return st.one_of(
        st.builds("{} {} {}".format, terms, st.sampled_from("+-*/"), terms),
        st.builds("{}({})".format, st.sampled_from(["sin", "abs", "atan", "-", ""]), terms),
        st.builds("({})**2".format, terms),
    )


@given(st.recursive(st.sampled_from(["x", "y", "2", "0.5", "1e-2", "pi"]), extend_terms))
def test_random_formulas_agree_with_python(text):
    try:
        expected = eval(text, {**vars(math), "x": 0.7, "y": -1.3})
    except ZeroDivisionError:
        assume(False)
    assert evaluate_formula(text.replace("**", "^")) == pytest.approx(expected)


@pytest.mark.parametrize("name", sorted(UNARY_OPCODES))
def test_unary_function_matches_reference(name):
    other_functions = {"ln": math.log, "abs": abs, "round": round, "sign": np.sign}
    x = 1.7 if name == "acosh" else 0.7
    assert evaluate_formula(f"{name}(x)", x) == pytest.approx(
        (vars(math) | other_functions)[name](x)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -0.49),
        ("2^3^2", 512),
        ("2*x^2 + 1", 1.98),
        ("x² \N{MINUS SIGN} 3·y", 4.39),
        ("np.arctan2(y, x)", math.atan2(-1.3, 0.7)),
        ("max(x, y, 0.9) + min(x, y)", -0.4),
        ("log(8, 2) + y % 1 + y // 1", 1.7),
        ("1/(x - x)", math.inf),
        ("9^9^9^9", math.inf),
        ("+".join(["x"] * 1000), 700),
    ],
    ids=lambda case: str(case)[:20],
)
def test_notation_variants_are_evaluated(text, expected):
    assert evaluate_formula(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("2x", r"type 2\*x"),
        ("xy", r"type x\*y"),
        ("2(x + 1)", r"2\*\(x \+ 1\)"),
        ("sin x", r"type sin\(x\)"),
        ("Sin(x)", "type sin"),
        ("x + z", "add --var z=LOW:HIGH"),
        ("(x + 1", "brackets"),
        ("y = x^2", "only the expression"),
        ("x[0]", "no index"),
        ("1,5*x", "decimals"),
        ("atan2(x)", r"atan2\(x, y\)"),
        ("", "empty"),
        ("(" * 500 + "x" + ")" * 500, "cannot parse|nested"),
        ("x" * (MAX_CHARACTERS + 1), "at most"),
    ],
    ids=lambda case: case[:20],
)
def test_syntax_error_includes_hint(text, hint):
    with pytest.raises(ValueError, match=hint):
        evaluate_formula(text)


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "x.real", "(lambda: 1)()", "[x for x in y]", "exit()", "x if y else 1"],
)
def test_non_arithmetic_syntax_is_rejected(text):
    with pytest.raises(ValueError, match=r"formula|unknown function"):
        evaluate_formula(text)
