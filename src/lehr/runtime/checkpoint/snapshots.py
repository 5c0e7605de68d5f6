"""A run in progress, or its result, to and from its section of the document."""

from collections.abc import Iterable

import numpy as np

from lehr.core.archive import Archive
from lehr.core.chain import BEST, CURRENT, DISABLED, Chain
from lehr.core.history import Frame, Row, build_history
from lehr.core.protocols import Space
from lehr.core.result import Result
from lehr.core.states import get_state
from lehr.core.types import FloatArray
from lehr.runtime.checkpoint import schema
from lehr.runtime.checkpoint.fields import Context, Json, check_field, locate_errors
from lehr.runtime.driver import Driver


def encode_running(driver: Driver, context: Context) -> Json:
    search = driver.search
    for index, chain in enumerate(search.chains):
        search.stage.flush_log(index, chain)  # a log is not stored, since its moves may be anything
        chain.stats["log_length"] = DISABLED
    return {
        "stage": search.stage_name,
        "chains": schema.declare_chains(search.stage_name, search.components).encode(
            search.chains, context
        ),
        "components": schema.COMPONENTS.encode(search.components, context),
        **schema.RUNNING.encode(_gather_running(driver), context),
    }


def _gather_running(driver: Driver) -> dict[str, object]:
    return {
        "max_evals": driver.setup.budget.max_evals,
        "generators": driver.setup.generators,
        "position": driver.position,
        "history": driver.history,
        "path": driver.path,
        "frames": driver.frame_recorder,
    }


def restore_running(data: Json, nfev: int, driver: Driver, context: Context) -> None:
    """Validate `data`, and load it into a newly created driver and its search."""
    setup, search = driver.setup, driver.search
    with locate_errors("stage"):
        check_field(data["stage"] in search.stages, data["stage"], f"one of {list(search.stages)}")
    search.skip_to_stage(data["stage"])
    with locate_errors("chains"):
        if search.adds_chains:
            del search.chains[max(1, len(data["chains"])) :]
        chain_type = schema.declare_chains(search.stage_name, search.components)
        search.chains[:] = chain_type.decode(data["chains"], search.chains, context)
    with locate_errors("components"):
        schema.COMPONENTS.decode(data["components"], search.components, context)
    running = schema.RUNNING.decode(data, _gather_running(driver), context)
    with locate_errors("history"):
        driver.history.entries = _convert_rows(np.asarray(driver.history.entries))
    driver.path.entries = list(driver.path.entries)
    driver.frame_recorder.entries = _convert_frames(driver.frame_recorder.entries)
    with locate_errors("chains"):
        evals = driver.position.setup_evals + sum(int(c.stats["evals"]) for c in search.chains)
        check_field(evals == nfev, evals, f"evaluations that add up to nfev={nfev}")
        quota = max(int(chain.stats["quota"]) for chain in search.chains)
        check_field(quota <= running["max_evals"], quota, "a quota within max_evals")
    setup.budget.spent_evals, setup.budget.max_evals = nfev, running["max_evals"]
    for chain in search.chains if context.is_migrated else ():
        _rescore_chain(chain, setup.space)


def _rescore_chain(chain: Chain, space: Space) -> None:
    """Another release may have scaled costs or evaluated constraints differently."""
    stats = chain.stats
    current, best = (space.score(get_state(chain.state_buffer, slot)) for slot in (CURRENT, BEST))
    stats["cost"], stats["violation"] = current.cost, current.violation
    stats["best_cost"], stats["best_violation"] = best.cost, best.violation
    parts = chain.archive, *(chain.extension if isinstance(chain.extension, tuple) else ())
    for archive in (part for part in parts if isinstance(part, Archive)):
        for slot in np.flatnonzero(archive.costs < np.inf).tolist():
            _, archive.costs[slot], archive.violations[slot] = space.score(
                get_state(archive.state_buffer, slot)
            )
        archive.worst_index[0] = np.lexsort((archive.costs, archive.violations))[-1]


def encode_result(result: Result, context: Context) -> Json:
    history = np.column_stack([getattr(result.history, name) for name in Row._fields])
    return schema.RESULT.encode(vars(result) | {"history": history.astype(float)}, context)


def decode_result(data: Json, context: Context, **other_fields: object) -> Result:
    fields = schema.RESULT.decode(data, None, context)
    with locate_errors("history"):
        *rows, last = _convert_rows(fields["history"])
    fields |= other_fields | {
        "history": build_history(rows, last),
        "path": list(fields["path"]),
        "frames": _convert_frames(fields["frames"]),
    }
    return Result(**fields)


def _convert_rows(table: FloatArray) -> list[Row]:
    return [Row(int(nfev), *rest) for nfev, *rest in table.tolist()]


def _convert_frames(frames: Iterable[Frame]) -> list[Frame]:
    return [Frame(Row(*row), x, best_x) for row, x, best_x in frames]
