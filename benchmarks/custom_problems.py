"""Three problems with a constant-time delta, each for lehr, for `simanneal` and by hand in Numba.

The lehr classes index as `a[i][j]`, so that they run on lists too, as `simanneal`'s do.
"""

import math
from dataclasses import dataclass, fields
from random import random

import numba
import numpy as np
import simanneal

import lehr
from examples import colouring

inline = numba.njit(inline="always")


class Peer(simanneal.Annealer):
    copy_strategy, updates = "slice", 0

    def __init__(self, problem, steps):
        self.problem, self.steps = problem, steps
        self.Tmax, self.Tmin = problem.temperatures
        self.state = problem.start(np.random.default_rng(0))
        vars(self).update(vars(problem))

    def energy(self):
        return self.problem.cost(self.state)


class ColouringPeer(Peer):
    def move(self):
        state = self.state
        node, colour = int(random() * len(state)), int(random() * self.colours)
        change = 0
        for other in self.neighbours[node]:
            change += int(state[other] == colour) - int(state[other] == state[node])
        state[node] = colour
        return change


@inline
def step_colouring(state, counter, temperature, neighbours, colours):
    node, colour = int(draw_uniform(counter) * len(state)), int(draw_uniform(counter) * colours)
    change = 0
    for k in range(neighbours.shape[1]):
        other = state[neighbours[node, k]]
        change += int(other == colour) - int(other == state[node])
    if is_accepted(change, counter, temperature):
        state[node] = colour


class Colouring(colouring.Colouring):
    temperatures, peer, numba_step = (0.6, 0.1), ColouringPeer, step_colouring

    @classmethod
    def create_random(cls, size):
        return cls(colouring.create_random_graph(size), 4)

    def cost(self, state):
        state = np.asarray(state)
        return int((state[self.neighbours] == state[:, None]).sum() // 2)


class SpinGlassPeer(Peer):
    def move(self):
        state = self.state
        spin = int(random() * len(state))
        others, couplings = self.neighbours[spin], self.couplings[spin]
        field = 0.0
        for k in range(len(others)):
            field += couplings[k] * state[others[k]]
        state[spin] = -state[spin]
        return 2 * field * state[spin]


@inline
def step_spin_glass(state, counter, temperature, neighbours, couplings):
    spin = int(draw_uniform(counter) * len(state))
    field = 0.0
    for k in range(neighbours.shape[1]):
        field += couplings[spin, k] * state[neighbours[spin, k]]
    if is_accepted(-2 * field * state[spin], counter, temperature):
        state[spin] = -state[spin]


@dataclass
class SpinGlass(lehr.Problem):
    neighbours: np.ndarray
    couplings: np.ndarray
    temperatures, peer, numba_step = (2.0, 0.1), SpinGlassPeer, step_spin_glass

    @classmethod
    def create_random(cls, size):
        neighbours = colouring.create_random_graph(size, degree=6)
        return cls(neighbours, np.sin(1.0 + neighbours * np.arange(size)[:, None]))

    def start(self, rng):
        return 2 * rng.integers(0, 2, len(self.neighbours)) - 1

    def cost(self, state):
        state = np.asarray(state)
        return float((self.couplings * state[self.neighbours] * state[:, None]).sum() / 2)

    def propose(self, state, rng):
        return rng.integers(len(state))

    def apply(self, state, move):
        state[move] = -state[move]

    def delta(self, state, move):
        others, couplings = self.neighbours[move], self.couplings[move]
        field = 0.0
        for k in range(len(others)):
            field += couplings[k] * state[others[k]]
        return -2 * field * state[move]


class LayoutPeer(Peer):
    def move(self):
        state = self.state
        first, second = int(random() * len(state)), int(random() * len(state))
        change = 0
        for node, partner in ((first, second), (second, first)):
            for other in self.neighbours[node]:
                if other != partner:
                    change += abs(state[partner] - state[other]) - abs(state[node] - state[other])
        state[first], state[second] = state[second], state[first]
        return change


@inline
def step_layout(state, counter, temperature, neighbours, _):
    first, second = int(draw_uniform(counter) * len(state)), int(draw_uniform(counter) * len(state))
    change = 0
    for node, partner in ((first, second), (second, first)):
        for k in range(neighbours.shape[1]):
            other = neighbours[node, k]
            if other != partner:
                change += abs(state[partner] - state[other]) - abs(state[node] - state[other])
    if is_accepted(change, counter, temperature):
        state[first], state[second] = state[second], state[first]


@dataclass
class Layout(lehr.Problem):
    """Minimum linear arrangement of a graph."""

    neighbours: np.ndarray
    endpoint_count: int = 2  # each edge is counted from both
    temperatures, peer, numba_step = (300.0, 1.0), LayoutPeer, step_layout

    @classmethod
    def create_random(cls, size):
        return cls(colouring.create_random_graph(size, degree=6))

    def start(self, rng):
        return rng.permutation(len(self.neighbours))

    def cost(self, state):
        state = np.asarray(state)
        return int(np.abs(state[self.neighbours] - state[:, None]).sum() // self.endpoint_count)

    def propose(self, state, rng):
        return rng.integers(len(state)), rng.integers(len(state))

    def apply(self, state, move):
        state[move[0]], state[move[1]] = state[move[1]], state[move[0]]

    def delta(self, state, move):
        first, second = move
        change = 0
        for node, partner in ((first, second), (second, first)):
            for other in self.neighbours[node]:
                if other != partner:
                    change += abs(state[partner] - state[other]) - abs(state[node] - state[other])
        return change


def get_field_values(problem):
    return [getattr(problem, field.name) for field in fields(problem)]


def convert_to_lists(problem):
    """The same problem with lists for arrays, which the interpreter indexes faster."""

    class ListProblem(type(problem)):
        def start(self, rng):
            return problem.start(rng).tolist()

        def cost(self, state):
            return problem.cost(state)

    return ListProblem(*(np.asarray(value).tolist() for value in get_field_values(problem)))


@inline
def draw_uniform(counter):
    """xorshift64*"""
    bits = counter[0]
    bits ^= bits >> np.uint64(12)
    bits ^= bits << np.uint64(25)
    counter[0] = bits = bits ^ (bits >> np.uint64(27))
    return np.int64((bits * np.uint64(0x2545F4914F6CDD1D)) >> np.uint64(11)) * 2.0**-53


@inline
def is_accepted(change, counter, temperature):
    return change <= 0 or draw_uniform(counter) < math.exp(-change / temperature)


def create_numba_loop(problem, steps):
    """A bare loop: no bounds checks, no reference counts, and no best state."""
    step, (t_start, t_end) = type(problem).numba_step, problem.temperatures

    @numba.njit(_nrt=False, error_model="numpy")
    def loop(state, counter, first, second):
        temperature, cooling = t_start, (t_end / t_start) ** (1 / steps)
        for _ in range(steps):
            step(state, counter, temperature, first, second)
            temperature *= cooling

    start = problem.start(np.random.default_rng(0))
    return lambda: loop(
        start.copy(), np.full(1, 88172645463325252, np.uint64), *get_field_values(problem)
    )
