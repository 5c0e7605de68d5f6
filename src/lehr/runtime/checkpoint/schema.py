"""Checkpoint format 2: every stored name, with its type and range.

A stored name never changes within a version. Where the code's name differs it comes first in a
pair, so a rename in the code edits that string alone. Any other edit needs a new `VERSION` and an
entry in `migrations`.
"""

from collections.abc import Collection
from math import inf

from lehr.core.chain import has_reached_target
from lehr.core.options import MAX_CHAINS
from lehr.core.states import count_slots
from lehr.runtime.checkpoint.fields import (
    Array,
    FieldType,
    Integer,
    ListOf,
    MapOf,
    Nullable,
    Real,
    Record,
    Scalar,
    Selection,
    TupleOf,
)
from lehr.runtime.checkpoint.state_fields import (
    GeneratorField,
    SolutionField,
    StateBuffer,
    StreamField,
)

FORMAT, VERSION = "lehr checkpoint", 2

_COUNT, _SIGNED, _BIT = Integer(), Integer(-(2**62)), Integer(0, 1)
_REAL, _NON_NEGATIVE, _FRACTION = Real(), Real(0), Real(0, 1)
_FINITE, _POSITIVE = Real(0, 1e300), Real(5e-324, 1e308)
_BOOLEAN, _STRING = Scalar(bool), Scalar(str)
_ARRAY, _STACK = Array(), Array(free_axes=1)
_SOLUTION, _GENERATOR = SolutionField(), GeneratorField()
_RANK = TupleOf(_REAL, _REAL)  # violation, then cost
_TEMPERATURE_RANGE = Nullable(TupleOf(_NON_NEGATIVE, _NON_NEGATIVE))  # hot, then cold

# What identifies the run. It is read before anything is set up.
HEADER = Record(
    problem=_STRING,
    fingerprint=Record(algorithm=Integer(1, 2), digests=MapOf(_STRING)),
    settings=Record(
        method=_STRING,
        keep=_COUNT,
        time_limit=Nullable(_NON_NEGATIVE),
        max_evals=Nullable(Integer(1, inf)),
        target=Nullable(_REAL),
        patience=Nullable(Integer(1, inf)),
        chains=Nullable(_COUNT),
        jit=_BOOLEAN,
    ),
    seed=Integer(0, inf),
    has_x0=_BOOLEAN,
    chain_count=Integer(1, MAX_CHAINS),
    nfev=_COUNT,
    elapsed=_FINITE,
)

# The first start, then the best solutions of up to four chains, the best of all first.
PROBES = ListOf(
    Record(x=("state", _SOLUTION), cost=_REAL, violation=_NON_NEGATIVE), is_resizable=True
)

# The arrays of a compiled state. `SearchSpace.restore_state` checks their contents.
_STATE_FORMATS = {
    "tour": Record(order=_STACK, positions=_STACK, unexamined=_STACK),
    "spins": Record(values=_STACK, fields=Array(free_axes=2)),
    "mixture": Record(counts=_STACK, total=_STACK, gram_product=_STACK),
    "assignment": Record(
        values=Array(free_axes=2),
        move_statistics=Array(0, 1e300, free_axes=1),
        countdown=Array(0, 2**16, free_axes=1),
    ),
}


def _declare_archive(is_resizable: bool) -> Record:
    scores = Array(free_axes=int(is_resizable))
    return Record(
        {
            "each slot has a score": lambda a: (
                len(a.costs) == len(a.violations) == count_slots(a.state_buffer)
            ),
            "worst_index is a slot": lambda a: a.worst_index[0] < len(a.costs),
        },
        states=("state_buffer", StateBuffer(_STATE_FORMATS, is_resizable)),
        costs=scores,
        violations=scores,
        worst_index=Array(0),
    )


_ISLAND = Record(
    {
        "member_count is that of the population": lambda i: (
            i.offspring["member_count"] == len(i.population.costs)
        )
    },
    population=_declare_archive(is_resizable=True),
    offspring=Record(
        {
            "indices are members": lambda n: (
                n["parent_index"] < n["member_count"] >= n["initialized_count"]
            )
        },
        member_count=Integer(1),
        initialized_count=_COUNT,
        is_restarted=_BIT,
        parent_index=Integer(-1),
        forced_moves=_COUNT,
        optional_moves=_COUNT,
        stall_count=_COUNT,
        best_cost=_REAL,
        best_violation=_REAL,
    ),
)

_REPLICA_BATCH = Record(
    {"row is a spin": lambda batch: batch.cursor["row"] < len(batch.words)},
    words=_ARRAY,
    cursor=Record(flips=_COUNT, row=_COUNT, sweeps=_COUNT, measure_interval=Integer(1)),
)

_BATCH = Record(
    {
        "the cursor is within the rows": lambda b: (
            b.cursor["recorded_count"]
            <= b.cursor["evaluated_count"]
            <= b.cursor["size"]
            <= len(b.costs)
        )
    },
    cursor=Record(
        size=_COUNT,
        evaluated_count=_COUNT,
        recorded_count=_COUNT,
        turn_cost=_REAL,
        turn_violation=_REAL,
        turn_max_cost=_REAL,
        zoom=Integer(-1, 2),
        is_frame_movable=_BIT,
        needs_fine_frame=_BIT,
    ),
    units=_ARRAY,
    points=_ARRAY,
    values=_ARRAY,
    costs=_ARRAY,
    violations=_ARRAY,
    best_units=_ARRAY,
)

_JUMPS = Record(
    state=Record(
        jump_count=_COUNT,
        jump_limit=_COUNT,
        first_row=_BIT,
        cost=_REAL,
        violation=_REAL,
        predicted_cost=_REAL,
        separability=_SIGNED,
    ),
    base=_ARRAY,
    phases=_ARRAY,
    min_lengths=_ARRAY,
    gains=_ARRAY,
)

_CMA = Record(
    {"ranks are members": lambda p: p.order.max() < len(p.order) >= p.state["member_count"]},
    state=Record(
        member_count=_COUNT,
        generation=_COUNT,
        sigma=_REAL,
        effective_size=_REAL,
        sigma_rate=_REAL,
        damping=_REAL,
        path_rate=_REAL,
        rank_one_rate=_REAL,
        rank_mu_rate=_REAL,
        scale_rate=_REAL,
        best_median=_REAL,
        best_generation=_COUNT,
        flat_count=_COUNT,
    ),
    vectors=_ARRAY,
    covariance=_ARRAY,
    factor=_ARRAY,
    weights=_ARRAY,
    order=Array(0),
    draws=_ARRAY,
    steps=_ARRAY,
)

_POLISH = Record(
    state=Record(
        phase=Integer(0, 2),
        iterations=_COUNT,
        max_iterations=_COUNT,
        central=_BIT,
        difference_step=_REAL,
        updates=Integer(-1),
        trials=_COUNT,
        length=_REAL,
        best_length=_REAL,
        slope=_REAL,
        merit=_REAL,
        best_merit=_REAL,
        reference_merit=_REAL,
        has_active_constraints=_BIT,
        stalls=_COUNT,
        goal=Integer(0, 2),
        min_difference_step=_REAL,
        is_interior=_BIT,
    ),
    start=_ARRAY,
    inverse=_ARRAY,
    slopes=_ARRAY,
    vectors=_ARRAY,
    rows=_ARRAY,
)

_STRATEGY = Record(evals=_SIGNED, turns=_COUNT, best=_RANK, latest=_RANK)

_EXPLORER = Record(
    {
        "active_part exists": lambda e: e.active_part in ("", *e.parts),
        "strategy exists": lambda e: e.strategy in ("", *e.strategies),
        "frame has two rows": lambda e: (
            e.frame is None or e.frame.shape == e.batch.best_units.shape
        ),
        "kick is on an axis": lambda e: e.kick is None or e.kick[0] < e.batch.units.shape[1],
    },
    batch=_BATCH,
    parts=Selection(jumps=_JUMPS, population=_CMA, polish=_POLISH),
    generator=_GENERATOR,
    strategies=Selection(jumps=_STRATEGY, population=_STRATEGY, restarts=_STRATEGY),
    active_part=_STRING,
    strategy=_STRING,
    evals_before=_COUNT,
    best_before=_RANK,
    polished_rank=_RANK,
    jumped_rank=_RANK,
    kick=Nullable(TupleOf(_COUNT, _REAL)),
    remaining_evals=_REAL,
    frame=Nullable(_ARRAY),
)

_STATS = Record(
    # The driver would wait forever for a chain that is past its quota.
    {"evals is within quota": lambda s: s["evals"] <= s["quota"] or has_reached_target(s)},
    evals=_COUNT,
    quota=_COUNT,
    accepted=_COUNT,
    violation_sum=_NON_NEGATIVE,
    heat=_NON_NEGATIVE,
    uphill_count=_COUNT,
    cost=_REAL,
    violation=_NON_NEGATIVE,
    best_cost=_REAL,
    best_violation=_NON_NEGATIVE,
    best_at=("evals_at_best", _COUNT),
    target=_REAL,
    temperature=_NON_NEGATIVE,
    weight=("penalty_weight", _NON_NEGATIVE),
    sample_count=Integer(-1),
    phase=Integer(0, 3),
)

_MULTIPLIERS = Record(
    {
        "listed has each flagged element once": lambda m: (
            sorted(m.listed[: m.status["listed_count"]]) == m.is_listed.nonzero()[0].tolist()
            and m.status["listed_count"] <= len(m.listed)
        )
    },
    status=Record(
        growth=_FINITE,
        decay=_FRACTION,
        focus=_FRACTION,
        smoothing=_FRACTION,
        interval=Integer(1),
        countdown=_COUNT,
        listed_count=_COUNT,
        violated_count=_COUNT,
    ),
    weights=Array(0),
    floors=Array(0),
    group_levels=_ARRAY,
    limits=_ARRAY,
    listed=_ARRAY,
    is_listed=_ARRAY,
)

_MOVE_MEMORY = Record(
    statistics=Array(0, 1e300),
    countdown=Array(0, 2**16),
    recent_values=_ARRAY,
    plateau=Record(bound=_REAL, mean_amount=_POSITIVE, countdown=_SIGNED),
)

_FEEDBACK = Record(
    control=Record(
        round_evals=_COUNT,
        round_progress=_REAL,
        progress_per_eval=_FINITE,
        update_evals=_COUNT,
        update_progress=_FINITE,
        next_update_evals=_COUNT,
        cycle_start=_FINITE,
        cycle_span=_FINITE,
        max_temperature=_NON_NEGATIVE,
        final_temperature=_NON_NEGATIVE,
        base_weight=_NON_NEGATIVE,
        violation_step=_NON_NEGATIVE,
        hot_temperature=_NON_NEGATIVE,
        hot_weight=_NON_NEGATIVE,
        improved_at=_FINITE,
        best_violation=_NON_NEGATIVE,
        best_cost=_REAL,
    ),
    multipliers=Nullable(_MULTIPLIERS, follows_template=True),
    memory=Nullable(_MOVE_MEMORY, follows_template=True),
)

# A chain's extension, by the name of the stage that the search is in.
_EXTENSIONS = {"evolution": _ISLAND, "replicas": _REPLICA_BATCH, "exploration": _EXPLORER}


def declare_chains(stage_name: str, components: Collection[str]) -> ListOf:
    record = _FEEDBACK if "feedback" in components else _EXTENSIONS.get(stage_name)
    extension = {"extension": record} if record else {}
    chain = Record(
        {"sampling has a buffer": lambda c: c.stats["sample_count"] < 0 or len(c.samples)},
        stats=_STATS,
        states=("state_buffer", StateBuffer(_STATE_FORMATS)),
        stream=("rng", StreamField()),
        # The length of a calibration's samples may depend on timing.
        samples=_ARRAY if stage_name == "climb" else _STACK,
        archive=Nullable(_declare_archive(is_resizable=False), follows_template=True),
        **extension,
    )
    return ListOf(chain)


_ROUND = Record(evals=_COUNT, seconds=_NON_NEGATIVE, recorded=_BOOLEAN)

# What a search holds besides its chains.
COMPONENTS = Selection(
    calibration=Record(
        temperature_range=_TEMPERATURE_RANGE,
        is_sampling=_BOOLEAN,
        descent=_ROUND,
        scale=Record(weight=_POSITIVE, violation_step=_POSITIVE, cost_resolution=Real(5e-324)),
    ),
    cooling=Record(budget_fraction=Real(1e-9, 1), round_count=_COUNT, span=_FINITE, progress=_REAL),
    penalty=Record(evals_before=ListOf(_COUNT)),
    ladder=Record(
        {"order is a permutation": lambda r: sorted(r.order) == list(range(len(r.order)))},
        order=_ARRAY,
        gaps=Array(0),
    ),
    climb=Record(
        climbs=ListOf(Record(started_at=_COUNT, improved_at=_COUNT, accepted=_COUNT)),
        restarts_left=_NON_NEGATIVE,
    ),
    merge=Record(merge_count=_COUNT, last_merge_evals=_COUNT),
    focus=Record(
        pilot=ListOf(TupleOf(_REAL, _REAL), is_resizable=True),
        focus=Nullable(TupleOf(_REAL, _REAL, Integer(1))),
        depth=_REAL,
    ),
    feedback=Record(span=_FINITE),
    replicas=Record(
        span=_REAL,
        cycle_count=Integer(1),
        quench_from=_FRACTION,
        uses_crossover=_BOOLEAN,
        ejection_temperature=Nullable(_FINITE),
    ),
)

_FRAMES = ListOf(
    TupleOf(TupleOf(_COUNT, _REAL, _REAL, _REAL, _REAL, _REAL), _SOLUTION, _SOLUTION),
    is_resizable=True,
)


def _declare_recording(entries: FieldType) -> Record:
    return Record(entries=entries, stride=Integer(1), count=_COUNT)


# A run in progress. `stage` is read first, since it decides the form of `chains`.
RUNNING = Record(
    max_evals=_COUNT,
    generators=ListOf(_GENERATOR),
    position=Record(
        setup_evals=_COUNT,
        is_in_round=_BOOLEAN,
        plan=_ROUND,
        unassigned=("unassigned_evals", _COUNT),
        evals=("start_evals", _COUNT),
        accepted=("start_accepted", _COUNT),
    ),
    history=_declare_recording(_STACK),
    path=_declare_recording(_STACK),
    frames=_declare_recording(_FRAMES),
)

_STOPS = ("finished", "time_limit", "max_evals", "target", "patience")

RESULT = Record(
    {"history has a row": lambda result: len(result["history"])},
    fun=_REAL,
    violation=_NON_NEGATIVE,
    violations=MapOf(_NON_NEGATIVE),
    stop=Scalar(str, _STOPS),
    compile_time=_FINITE,
    note=_STRING,
    history=_STACK,
    top=ListOf(TupleOf(_SOLUTION, _REAL), is_resizable=True),
    path=_STACK,
    frames=_FRAMES,
)
