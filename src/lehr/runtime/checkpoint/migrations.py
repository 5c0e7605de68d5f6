"""Upgrading the document of an older format, one version at a time.

A migration works on stored names alone, so that it stays valid as the code changes. It may leave
out a field, which a resumed run then recomputes.
"""

import hashlib
import math
from collections.abc import Callable

import numpy as np

from lehr.runtime.checkpoint.fields import Context, Json
from lehr.runtime.checkpoint.schema import VERSION

# Format 1 names of fields at any depth of a chain, where format 2 has another.
_CHAIN_NAMES = {
    "tally": "stats", "shelf": "states", "rng": "stream", "worst": "worst_index",
    "sampled": "sample_count", "places": "positions", "unswept": "unexamined",
    "pull": "gram_product", "odds": "move_statistics", "nursery": "offspring",
    "members": "member_count",
    "founded": "initialized_count", "scrambled": "is_restarted", "parent": "parent_index",
    "forced": "forced_moves", "optional": "optional_moves", "stale": "stall_count",
    "record_cost": "best_cost", "record_violation": "best_violation",
    "sweeps_a_measure": "measure_interval", "scored": "evaluated_count",
    "booked": "recorded_count", "leaders": "best_units", "made": "jump_count",
    "ends": "jump_limit", "first": "first_row", "promise": "predicted_cost",
    "separate": "separability", "shortest": "min_lengths", "parents": "effective_size",
    "path_share": "rank_one_rate", "members_share": "rank_mu_rate", "record": "best",
    "record_at": "best_generation", "flat": "flat_count", "most_iterations": "max_iterations",
    "gap": "difference_step", "taken": "best_length", "milestone": "reference_merit",
    "bent": "has_active_constraints", "accounts": "strategies", "working": "active_part",
    "polished": "polished_rank", "jumped": "jumped_rank", "room": "remaining_evals",
}  # fmt: skip
# For each component, its fields and their format 1 names among the attributes of a search.
_COMPONENT_NAMES = {
    "calibration": {"temperature_range": "ends", "is_sampling": "sampling", "descent": "descent"},
    "cooling": {
        "budget_fraction": "portion", "round_count": "rounds", "span": "span", "progress": "share",
    },
    "penalty": {"evals_before": "evals_before"},
    "ladder": {"order": "rungs", "gaps": "gaps"},
    "climb": {"climbs": "climbs", "restarts_left": "restarts"},
    "merge": {"merge_count": "merges", "last_merge_evals": "merged_at"},
    "focus": {"pilot": "pilot", "focus": "focus", "depth": "depth"},
    "replicas": {
        "span": "span", "cycle_count": "cycles", "quench_from": "quench_from",
        "uses_crossover": "patching",
    },
}  # fmt: skip


def migrate_document(document: Json, context: Context) -> Json:
    """`document` in the present format. New arrays are added to `context`."""
    for version in range(document["version"], VERSION):
        document, context.is_migrated = _MIGRATIONS[version](document, context), True
    return document


def _migrate_from_1(old: Json, context: Context) -> Json:
    new = {
        **{name: old[name] for name in ("problem", "seed", "nfev", "elapsed")},
        "fingerprint": {"algorithm": 1, "digests": old["fingerprint"]},
        "settings": old["settings"] | {"jit": bool(old["settings"]["jit"])},
        "has_x0": old["x0"] is not None,
        "chain_count": old["chains"],
        "probes": [
            {name: v if name == "x" else _untag_value(v, context) for name, v in probe.items()}
            for probe in (old["start"], *old["best"])
        ],
    }
    if "result" in old:
        return new | {"result": _migrate_result(old["result"], context)}
    return new | {"running": _migrate_running(old["running"], old["problem"], context)}


def _migrate_result(old: Json, context: Context) -> Json:
    new = {k: v if k in ("top", "frames") else _untag_value(v, context) for k, v in old.items()}
    columns = [context.get_array(column) for column in new["history"].values()]
    history = context.add_array(np.column_stack(columns).astype(float))
    return new | {"history": history, "frames": _migrate_frames(old["frames"], context)}


def _migrate_frames(frames: Json, context: Context) -> Json:
    return [[list(_untag_value(row, context).values()), *solutions] for row, *solutions in frames]


def _migrate_running(old: Json, problem: str, context: Context) -> Json:
    search = {k: _untag_value(v, context) for k, v in old["search"].items() if k != "chains"}
    for climb in search.get("climbs", ()):
        climb |= {"started_at": climb["began"], "improved_at": climb["improved"]}
    chains = [_migrate_chain(chain, problem, context) for chain in old["search"]["chains"]]
    components = {
        component: {new: search[name] for new, name in names.items() if name in search}
        for component, names in _COMPONENT_NAMES.items()
    }
    if search.get("constrained"):
        components["calibration"]["scale"] = {"weight": chains[0]["stats"]["weight"]}
    position = _untag_value(old["position"], context)
    position |= {"setup_evals": position["spent_before"], "is_in_round": position["under_way"]}
    recordings = {
        "history": old["rows"],
        "path": old["path"],
        "frames": [_migrate_frames(old["frames"][0], context), *old["frames"][1:]],
    }
    return {
        "max_evals": old["max_evals"],
        "generators": _untag_value(old["generators"], context),
        "position": position,
        "stage": _infer_stage(search, chains[0]),
        "chains": chains,
        "components": components,
        **{
            name: dict(zip(("entries", "stride", "count"), recording, strict=True))
            for name, recording in recordings.items()
        },
    }


def _infer_stage(search: Json, chain: Json) -> str:
    markers = {"offspring": "evolution", "words": "replicas", "batch": "exploration"}
    if stages := [stage for field, stage in markers.items() if field in chain["extension"]]:
        return stages[0]
    if "climbs" in search:
        return "climb"
    if search["ends"] is None:
        return "calibration"
    is_sampling = chain["stats"]["phase"] and "merges" not in search
    return "neighbour_sampling" if is_sampling else "cooling"


def _migrate_chain(old: Json, problem: str, context: Context) -> Json:
    """Format 1 had four types of chain record, one of which nested another."""
    fields = dict(old["fields"])
    fields |= fields.pop("chain", {"fields": {}})["fields"]
    chain = _untag_value({"fields": fields}, context, _CHAIN_NAMES)
    if isinstance(chain["stream"], dict):
        chain["stream"] = int(context.get_array(chain["stream"]["counter"])[0])
    del chain["stats"]["target"]  # its units may have changed
    if cma := chain.get("parts", {}).get("population"):
        cma["state"]["best_median"] = cma["state"]["best"]
    has_named_arrays = problem in ("TSP", "QUBO", "Ising", "MaxCut", "Unmix", "Model")
    # Each part of the chain that holds states, in its new form and in its old one.
    parts = [(chain[n], fields[n]["fields"]) for n in ("archive", "population") if fields.get(n)]
    for owner, tagged in [(chain, fields), *parts]:
        ((tag, content),) = tagged["shelf"].items()
        if tag == "states":
            owner["states"] = content
        elif tag == "array":
            owner["states"] = [tagged["shelf"]]
        elif tag == "tuple" or not has_named_arrays:
            owner["states"] = content if tag == "tuple" else list(content.values())
    common = ("stats", "states", "stream", "samples", "archive")
    return {name: chain.pop(name) for name in common if name in chain} | {"extension": chain}


def _untag_value(data: Json, context: Context, names: dict[str, str] | None = None) -> Json:
    """Format 1 tagged lehr's own values as format 2 tags only the user's."""
    if isinstance(data, list):
        return [_untag_value(item, context, names) for item in data]
    if not isinstance(data, dict) or data.keys() & {"array", "states"}:
        return data
    ((tag, content),) = data.items()
    if tag == "record":
        record = context.get_array({"array": content})[0]
        values = [v if math.isfinite(v) else str(v) for v in record.tolist()]
        tag, content = "fields", dict(zip(record.dtype.names, values, strict=True))
    if tag == "fields":
        return {
            (names or {}).get(k, k): _untag_value(v, context, names) for k, v in content.items()
        }
    content = _untag_value(content, context, names)
    if tag == "dict":
        return dict(zip(*content, strict=True))
    return content[1] if tag == "scalar" else content


_MIGRATIONS: dict[int, Callable[[Json, Context], Json]] = {1: _migrate_from_1}


def compute_format_1_digest(value: object) -> str:
    """Fingerprint algorithm 1. A digest cannot be migrated, only computed again and compared."""
    digest = hashlib.sha256()

    def add_item(item: object, ancestors: tuple[int, ...]) -> None:
        if isinstance(item, np.ndarray | np.generic) and not item.dtype.hasobject:
            digest.update(f"{item.dtype.descr}{item.shape}".encode())
            digest.update(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
        elif type(item) is list and {int, float}.issuperset(map(type, item)):
            digest.update(repr(item).encode())
        elif isinstance(item, list | tuple | dict) and id(item) not in ancestors:
            digest.update(f"[{len(item)}".encode())
            for part in item.items() if isinstance(item, dict) else item:
                add_item(part, (*ancestors, id(item)))
        elif isinstance(item, bool | int | float | str):
            digest.update(f"{item!a},".encode())

    add_item(value, ())
    return digest.hexdigest()
