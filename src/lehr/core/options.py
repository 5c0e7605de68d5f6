"""The options of `solve`, validated before the run starts."""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from numbers import Real
from typing import Any

from lehr.core.result import Status

MAX_CHAINS = 100_000
MAX_KEEP = 10_000
DEFAULT_FRAMES, MAX_FRAMES = 60, 1000


def validate_real_option(
    name: str, value: object, expected: str, is_valid: Callable[[float], bool]
) -> float:
    """Return `value` as a float, or raise an error that quotes `name` and `expected`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be {expected}, not {value!r}")
    if not is_valid(float(value)):
        raise ValueError(f"{name} must be {expected}, not {value!r}")
    return float(value)


def validate_positive_option(name: str, value: object) -> float:
    return validate_real_option(
        name, value, "a positive, finite number", lambda v: 0 < v < math.inf
    )


def validate_integer_option(
    name: str, value: Any, minimum: int = 1, maximum: float = math.inf
) -> int:
    """Return `value` as an int. Integral floats such as `1e6` are accepted."""
    bounds = f"of {minimum} or more" if maximum == math.inf else f"from {minimum} to {maximum:,}"
    validate_real_option(
        name, value, f"an integer {bounds}", lambda v: minimum <= v <= maximum and v.is_integer()
    )
    return int(value)


def validate_names_option(name: str, value: object) -> tuple[str, ...]:
    """Return a string, or an iterable of strings, as a tuple."""
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(item, str) for item in names):
        raise TypeError(f"{name} must list names, not {value!r}")
    return names


def generate_seed() -> int:
    """A random 32-bit seed, which is short enough to retype."""
    return int.from_bytes(os.urandom(4))


@dataclass(kw_only=True)
class Options:
    time_limit: float | None = None
    max_evals: int | None = None
    target: float | None = None
    patience: int | None = None
    seed: int | None = None
    x0: object = None
    chains: int | None = None
    workers: int | None = None
    jit: bool = False
    keep: int | None = None
    callback: Callable[[Status], object] | None = None
    progress: bool | None = None
    record: int | None = None
    checkpoint: str | os.PathLike[str] | None = None
    checkpoint_ignore: tuple[str, ...] = ()
    executor: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.record, bool):
            self.record = DEFAULT_FRAMES if self.record else None
        if self.time_limit is not None:
            self.time_limit = validate_positive_option("time_limit", self.time_limit)
        if self.target is not None:
            self.target = validate_real_option(
                "target", self.target, "a finite number", math.isfinite
            )
        for name, minimum, maximum in [
            ("max_evals", 1, math.inf),
            ("patience", 1, math.inf),
            ("seed", 0, math.inf),
            ("chains", 1, MAX_CHAINS),
            ("workers", 1, math.inf),
            ("keep", 1, MAX_KEEP),
            ("record", 2, MAX_FRAMES),
        ]:
            if getattr(self, name) is not None:
                setattr(
                    self, name, validate_integer_option(name, getattr(self, name), minimum, maximum)
                )
        if self.checkpoint is not None and not isinstance(self.checkpoint, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path, not {self.checkpoint!r}")
        if isinstance(self.jit, str):
            raise TypeError(f"jit must be True or False, not {self.jit!r}")
        if self.executor is not None and not (
            isinstance(self.executor, Executor) or hasattr(self.executor, "scatter")
        ):
            raise TypeError(
                "executor must be a concurrent.futures.Executor or a Dask Client, "
                f"not {self.executor!r}"
            )
        if self.callback is not None and not callable(self.callback):
            raise TypeError(
                f"callback must be a callable that takes a Status, not {self.callback!r}"
            )
