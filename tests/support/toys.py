"""Small problems with known optima, and helpers that several test files share."""

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

import lehr

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
requires_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public benchmark data is absent")


def waves(x):
    return 10 * np.sin(5 * x[0]) + 7 * np.cos(4 * x[0])


def rastrigin(x):
    return np.sum(x * x - 10 * np.cos(2 * np.pi * x) + 10)


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


class RecordingFunction:
    """A function that records its arguments, and raises `error` after `max_calls`."""

    def __init__(self, function, max_calls=None, error=None):
        self.function, self.points, self.max_calls, self.error = function, [], max_calls, error

    def __call__(self, x):
        if len(self.points) == self.max_calls:
            raise self.error
        self.points.append(x.copy())
        return self.function(x)


@dataclass
class Ones(lehr.Problem):
    bits: int = 12

    def start(self, rng):
        return rng.integers(0, 2, self.bits)

    def cost(self, state):
        return state.sum()

    def propose(self, state, rng):
        return rng.integers(len(state))

    def apply(self, state, move):
        state[move] = 1 - state[move]


class OnesByDelta(Ones):
    def delta(self, state, move):
        return 1 - 2 * state[move]


@dataclass
class Order(lehr.Problem):
    """Minimises the sum of index times weight. The optimum, in descending order, is 28."""

    weights: np.ndarray = field(default_factory=lambda: np.array([4, 7, 1, 9, 3]))

    def start(self, rng):
        return rng.permutation(len(self.weights))

    def cost(self, state):
        return (np.arange(len(state)) * self.weights[state]).sum()

    def propose(self, state, rng):
        return rng.integers(len(state)), rng.integers(len(state))

    def apply(self, state, move):
        first, second = move
        state[first], state[second] = state[second], state[first]


class OrderByUndo(Order):
    undo = Order.apply


class OrderByDelta(Order):
    def delta(self, state, move):
        first, second = move
        return (first - second) * (self.weights[state[second]] - self.weights[state[first]])


def run_python(script, **options):
    """Run `script` in a new interpreter, and return its standard output."""
    process = subprocess.run(
        [sys.executable, "-"], input=script, capture_output=True, text=True, cwd=ROOT, **options
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()
