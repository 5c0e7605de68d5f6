"""What guided moves know about a model, and what they remember during a run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lehr.core.types import Array, FloatArray, IndexArray, IntArray, Record
from lehr.problems.model.inputs import Inputs, build_inputs
from lehr.problems.model.lowering import Lowering
from lehr.problems.model.nodes import Node
from lehr.problems.model.plateau_search import PLATEAU_STATUS, UNLIMITED, PlateauTerm
from lehr.problems.model.plateaus import Plateau
from lehr.problems.model.proposals import (
    RESAMPLE,
    REVERSE,
    STEP,
    SWAP,
    SWAP_ON_AXIS,
    TRANSFER,
    TRANSPOSE,
    Layout,
)
from lehr.problems.model.selection import create_statistics

# The move types in addition to those of `proposals`. All apply to integers and booleans.
RECALL, COPY, SWAP_FOR_VALUE, FILL_RUN, SWAP_SEGMENTS, SWAP_BLOCKS, MOVE_BIN = range(
    REVERSE + 1, REVERSE + 8
)
# How a variable is traced from a violation, as in `Inputs.draw_variable`.
NOT_TRACED, EXCESS, SHORTFALL = range(3)
MAX_EJECTIONS = 2

_RECALLED_VALUE_COUNT, _MAX_AXES = 4, 3
_CLOSED_BIN_FLOOR = 10  # or the many closed bins would draw members by entropy alone

_OPERATOR = np.dtype([(name, np.int64) for name in ("move_type", "axis", "focus", "ejection")])
# For each move type, its (focus, ejection) variants besides the plain one.
_VARIANTS = {
    RESAMPLE: [
        (NOT_TRACED, EXCESS),
        (NOT_TRACED, SHORTFALL),
        (EXCESS, EXCESS),
        (SHORTFALL, NOT_TRACED),
    ],
    STEP: [(EXCESS, NOT_TRACED)],
    TRANSFER: [(EXCESS, NOT_TRACED)],
    SWAP: [(EXCESS, NOT_TRACED)],
    TRANSPOSE: [(EXCESS, NOT_TRACED)],
    RECALL: [(NOT_TRACED, EXCESS), (EXCESS, NOT_TRACED)],
    COPY: [(EXCESS, NOT_TRACED)],
    SWAP_FOR_VALUE: [(EXCESS, NOT_TRACED)],
    FILL_RUN: [(NOT_TRACED, EXCESS), (EXCESS, NOT_TRACED)],
    SWAP_BLOCKS: [(EXCESS, NOT_TRACED)],
}


class Elements(NamedTuple):
    """The initial data of the multipliers."""

    floors: FloatArray
    limits: FloatArray
    groups: IndexArray  # one for each constraint name


class Guide(NamedTuple):
    operators: Array  # a move type, with how its first variable and its ejections are chosen
    inputs: Inputs
    first_element: int  # a cell
    elements: Elements
    plateau: PlateauTerm
    has_objective: bool
    variable_cell_count: int  # including the reserved cells


class MoveMemory(NamedTuple):
    statistics: FloatArray  # of each operator
    countdown: IntArray
    recent_values: FloatArray  # a row for each variable cell
    plateau: Record  # of dtype PLATEAU_STATUS


def build_guide(
    layout: Layout,
    lowering: Lowering,
    values: FloatArray,
    elements: Elements,
    plateau: Plateau | None,
    has_objective: bool,
) -> Guide:
    cells, has_bins = lowering.element_cells, plateau is not None and not plateau.margin
    factors = plateau.factors if plateau else np.zeros(0)
    term = PlateauTerm(
        cells.stop - cells.start - len(factors),
        factors,
        plateau.margin if plateau else 0.0,
        plateau is not None and bool(plateau.is_whole_objective),
    )
    operators, inputs = _list_operators(layout, has_bins), build_inputs(lowering, values)
    return Guide(
        operators, inputs, cells.start, elements, term, has_objective, len(layout.domain_indices)
    )


def describe_elements(
    violations: Sequence[tuple[Node, float]], names: Sequence[str], plateau: Plateau | None
) -> Elements:
    """At their floors, the multipliers give one step of any element the same penalty."""
    steps = [weight * (node.step_size or 1.0) for node, weight in violations]
    sizes, limits = [node.size for node, _ in violations], [0.0] * len(steps)
    unit, groups = max(steps, default=1.0), np.unique(names, return_inverse=True)[1].tolist()
    if plateau:
        steps.append(
            (plateau.amounts.step_size or 1.0) / (1 if plateau.margin else _CLOSED_BIN_FLOOR)
        )
        sizes.append(plateau.amounts.size)
        limits.append(UNLIMITED)
        groups.append(0)
    floors = np.repeat(unit / np.array(steps), sizes)
    return Elements(floors, np.repeat(limits, sizes), np.repeat(groups, sizes).astype(np.uint32))


def _list_operators(layout: Layout, has_bins: bool) -> Array:
    move_types = [(move_type, 0) for move_type in layout.move_types.tolist()]
    axes = range(min(layout.axis_lengths.shape[1], _MAX_AXES))
    if TRANSFER in layout.move_types:  # so an array has more than two values
        move_types += [(RECALL, 0), (COPY, 0)] + [(MOVE_BIN, 0)] * has_bins
    if SWAP in layout.move_types:
        move_types += [(SWAP_FOR_VALUE, axis) for axis in axes]
    if SWAP_ON_AXIS in layout.move_types:
        move_types += [(t, axis) for t in (FILL_RUN, SWAP_SEGMENTS, SWAP_BLOCKS) for axis in axes]
    rows = [
        (move_type, axis, *variant)
        for move_type, axis in move_types
        for variant in [(NOT_TRACED, NOT_TRACED), *_VARIANTS.get(move_type, ())]
    ]
    return np.array(rows, _OPERATOR)


def create_memory(guide: Guide, values: FloatArray) -> MoveMemory:
    recent_values = np.repeat(
        values[: guide.variable_cell_count, None], _RECALLED_VALUE_COUNT, axis=1
    )
    status = np.zeros(1, PLATEAU_STATUS)[0]
    status["bound"], status["mean_amount"] = np.inf, 1.0
    return MoveMemory(*create_statistics(len(guide.operators)), recent_values, status)
