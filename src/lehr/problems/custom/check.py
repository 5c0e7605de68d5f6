"""`lehr.check`: a consistency test of a problem's methods."""

import numpy as np

from lehr.core.options import validate_integer_option
from lehr.core.stream import create_stream
from lehr.problems.custom.consistency import ConsistencyChecker
from lehr.problems.custom.problem import Problem
from lehr.problems.custom.space import CustomSpace

_START_COUNT = 4


def check(problem: Problem, *, moves: int = 2000, seed: int = 0) -> None:
    """Test a problem's methods against each other on random moves.

    Parameters
    ----------
    problem : Problem
        An instance of a `Problem` subclass. Its methods run interpreted.
    moves : int, default 2000
        Number of moves to test, divided among four initial states.
    seed : int, default 0
        Seed of the initial states and the moves.

    Raises
    ------
    InconsistentProblem
        If `delta` disagrees with `cost`, `undo` does not revert `apply`, `cost` or `violation` is
        not deterministic, or a method other than `apply` and `undo` modifies the state.
    TypeError
        If `problem` is not a `Problem`, or its states are immutable.
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be an instance of a lehr.Problem subclass, not {problem!r}")
    moves = validate_integer_option("moves", moves)
    generator = np.random.default_rng(seed)
    space = CustomSpace(problem, jit=False)
    for _ in range(_START_COUNT):
        start = space.create_state(generator)
        checker = ConsistencyChecker(space.problem, space.copier, use_delta=True)
        checker.check_each_move(
            start, -(-moves // _START_COUNT), create_stream(generator, compiled=False)
        )
