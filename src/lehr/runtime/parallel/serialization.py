"""Pickling jobs for other processes, lambdas included, and running them there.

A payload is what all jobs of a run share, such as the problem. Each worker process caches it.
"""

import io
import operator
from collections.abc import Callable
from threading import Lock
from typing import TypeVar

import cloudpickle
import numpy as np

ReturnT = TypeVar("ReturnT")

_MAX_CACHED_PAYLOADS = 4  # since a worker may never be notified that a run has ended

_payloads: dict[str, object] = {}  # in least recently used order
_payloads_lock = Lock()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> object:
        # A record that NumPy unpickles ignores writes, whereas a view into an array accepts them.
        if type(value) is np.void:
            return operator.getitem, (np.array([value]), 0)
        return super().reducer_override(value)


def serialize_value(value: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def serialize_payload(payload: object) -> bytes:
    try:
        return serialize_value(payload)
    except Exception as error:
        raise TypeError(
            f"the problem cannot be pickled for worker processes ({error}); pass workers=1"
        ) from error


deserialize_value = cloudpickle.loads


def run_job(key: str, pickled: bytes | None, task: Callable[..., object], job: bytes) -> bytes:
    """The pickled result; empty if the payload is neither cached under `key` nor `pickled`."""
    with _payloads_lock:
        if key not in _payloads and pickled is None:
            return b""
        payload = _payloads.pop(key) if key in _payloads else deserialize_value(pickled)
        _payloads[key] = payload
        while len(_payloads) > _MAX_CACHED_PAYLOADS:
            del _payloads[next(iter(_payloads))]
    return serialize_value(task(payload, *deserialize_value(job)))


def evict_payload(key: str) -> None:
    with _payloads_lock:
        _payloads.pop(key, None)
