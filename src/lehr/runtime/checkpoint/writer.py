"""Rate limiting of snapshots and background writes, which bounds their overhead."""

import logging
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from time import perf_counter

from lehr.runtime.checkpoint import files

WRITE_INTERVAL_SECONDS = 3.0
# The time between snapshots, or writes, as a multiple of the duration of one.
_SNAPSHOT_INTERVAL_RATIO, _MIN_SNAPSHOT_INTERVAL_RATIO, _WRITE_INTERVAL_RATIO = 500, 50, 20
# The first fast snapshots are not rate-limited, so that a short run loses nothing to Ctrl-C.
_UNLIMITED_SNAPSHOT_COUNT, _FAST_SNAPSHOT_SECONDS = 300, 0.0005


class Writer:
    """Ctrl-C can interrupt any statement, so the final write uses the last snapshot in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.latest: files.Contents | None = None
        self._thread = Thread()
        self._snapshot_count, self._next_snapshot_time, self._next_write_time = 0, 0.0, 0.0
        self.failure: OSError | None = None  # of the last write

    def offer_snapshot(self, take_snapshot: Callable[[], files.Contents], force: bool) -> None:
        """Take a snapshot if one is due. A forced one is always taken, and left for `flush`."""
        start_time = perf_counter()
        if start_time < self._next_snapshot_time and not force:
            return
        self.latest = take_snapshot()
        self._snapshot_count, duration = self._snapshot_count + 1, perf_counter() - start_time
        if self._snapshot_count > _UNLIMITED_SNAPSHOT_COUNT or duration > _FAST_SNAPSHOT_SECONDS:
            interval = min(_SNAPSHOT_INTERVAL_RATIO * duration, WRITE_INTERVAL_SECONDS)
            self._next_snapshot_time = start_time + max(
                interval, _MIN_SNAPSHOT_INTERVAL_RATIO * duration
            )
        if start_time >= self._next_write_time and not self._thread.is_alive() and not force:
            self._thread = Thread(
                target=self._write_snapshot, args=(self.latest,), name="lehr checkpoint"
            )
            self._thread.start()

    def flush(self, **changes: object) -> None:
        """Write the latest snapshot, with `changes` to its document."""
        if self._thread.is_alive():
            self._thread.join()
        if self.latest is not None:
            self._write_snapshot(self.latest._replace(document=self.latest.document | changes))

    def _write_snapshot(self, contents: files.Contents) -> None:
        start_time = perf_counter()
        try:
            files.write_checkpoint(self._path, contents)
            self.failure = None
        except OSError as error:
            if self.failure is None:
                logging.getLogger("lehr").warning("%s was not saved: %s", self._path, error)
            self.failure = error
        self._next_write_time = start_time + max(
            WRITE_INTERVAL_SECONDS, _WRITE_INTERVAL_RATIO * (perf_counter() - start_time)
        )
